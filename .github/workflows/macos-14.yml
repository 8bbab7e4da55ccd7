# The smoke test on the oldest supported macOS. GitHub announced the end of this
# runner for November 2026 (https://github.com/actions/runner-images/issues/13518).
# The job is kept apart from CI, so that a missing runner cannot hold up the
# tests or a release.
name: macOS 14

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  smoke:
    uses: ./.github/workflows/smoke.yml
    with:
      os: macos-14
