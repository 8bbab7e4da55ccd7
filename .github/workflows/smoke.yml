# A first look at one release of macOS, meant to take about two minutes.
name: Smoke test

on:
  workflow_call:
    inputs:
      os:
        description: The runner's label.
        type: string
        required: true

permissions:
  contents: read

jobs:
  smoke:
    runs-on: ${{ inputs.os }}
    timeout-minutes: 25 # A run that finds no bd in the cache builds it.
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
      # The self-test starts each agent that it finds.
      - name: Build, and install the agents
        id: build
        run: |
          make -j2 build tool-agents
          printf '%s\n' "$PWD/bin" "$PWD/.tools/bin" >>"$GITHUB_PATH"

      - name: Launch with and without a terminal, and self-test
        timeout-minutes: 5
        run: .github/smoke-test "$RUNNER_TEMP/self-test.json" launch terminal self-test
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        with:
          name: self-test-${{ inputs.os }}
          path: ${{ runner.temp }}/self-test.json
          overwrite: true # A job can be run again.

      # bd takes five minutes to build. It is saved before the demo, because
      # actions/cache alone would save nothing after a failure.
      - uses: actions/cache/restore@v5
        id: cache
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        with:
          path: .tools/bin/bd
          key: bd-${{ inputs.os }}-go1.26-${{ hashFiles('tools/bd/go.*', 'tools/go-tool') }}
      - name: Build bd, unless it was cached
        id: bd
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        # These keep bd's gigabytes out of the cache that setup-go restores.
        run: GOCACHE="$RUNNER_TEMP/bd-build" GOMODCACHE="$RUNNER_TEMP/bd-modules" make tool-bd
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.bd.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' }}
        with:
          path: .tools/bin/bd
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - name: Demo
        if: ${{ !cancelled() && steps.bd.outcome == 'success' }}
        timeout-minutes: 5
        run: .github/smoke-test "$RUNNER_TEMP/self-test.json" demo
