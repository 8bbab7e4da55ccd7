name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  # macos-14.yml runs the same job on macOS 14.
  smoke:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26]
    uses: ./.github/workflows/smoke.yml
    with:
      os: ${{ matrix.os }}

  test:
    needs: smoke
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - uses: actions/setup-node@v6
        with:
          node-version: "22"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - uses: actions/cache@v5
        with:
          path: .tools/bin
          key: tools-${{ matrix.os }}-${{ runner.arch }}-${{ hashFiles('tools/**') }}

      # An AppArmor profile names one path, and the tests build many programs
      # that need user namespaces.
      - name: Allow user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: goreleaser/goreleaser-action@v7
        if: runner.os == 'Linux'
        with:
          version: v2.11.2
          install-only: true
      - name: Lint, build, test, demo and benchmarks
        if: runner.os == 'Linux'
        run: .ci/run

      - name: Install pytest
        if: runner.os == 'macOS'
        run: python3 -m pip install pytest
      - name: Test and demo
        if: runner.os == 'macOS'
        run: make --keep-going test-all test-stress demo
