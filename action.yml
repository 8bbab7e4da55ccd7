name: agentflow preflight
description: Check a project's agent manifest, skills, plugins and MCP servers against what its base branch grants
branding:
  icon: shield
  color: blue

inputs:
  base:
    description: The Git revision to take trust from. By default, the branch that a pull request or merge queue targets.
    default: ""
  working-directory:
    description: The project's folder in the checkout
    default: .
  manifest:
    description: The manifest, if it is not the nearest agentflow.yaml
    default: ""
  sarif-file:
    description: Where to write the findings as SARIF too, from the project's folder
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        # go.mod would give exactly its first release, without the security fixes since.
        go-version: "1.26"
        check-latest: true
        cache: false
    - shell: bash
      # Inputs reach the script as variables only, so none can become code.
      env:
        BASE: ${{ inputs.base }}
        TARGET: ${{ github.base_ref || github.event.merge_group.base_ref }}
        FOLDER: ${{ inputs.working-directory }}
        MANIFEST: ${{ inputs.manifest }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        source=$(cd "$GITHUB_ACTION_PATH" && pwd -P)
        checkout=$(cd "$GITHUB_WORKSPACE" && pwd -P)
        case "$source/" in "$checkout"/*)
          echo "::error::The action lies in the checkout that it would judge. Name it by repository and commit, not by path."
          exit 1
        esac
        program=$(mktemp -d "$RUNNER_TEMP/agentflow.XXXXXX")/agentflow
        CGO_ENABLED=0 GOWORK=off GOFLAGS=-mod=readonly go build -C "$source" -buildvcs=false -o "$program" ./cmd/agentflow

        args=(preflight --ci)
        if [ -n "$BASE" ]; then
          args+=("--base=$BASE")
        elif [ -n "$TARGET" ]; then
          args+=("--base=refs/remotes/origin/${TARGET#refs/heads/}")
        fi
        if [ -n "$MANIFEST" ]; then
          args+=("--file=$MANIFEST")
        fi
        cd "$checkout"
        cd -- "$FOLDER"
        status=0
        "$program" "${args[@]}" --format=github || status=$?
        if [ -n "$SARIF_FILE" ]; then
          "$program" "${args[@]}" --format=sarif >"$program.sarif" || status=$?
          # The branch may have left a link under that name.
          rm -f -- "$SARIF_FILE"
          cp -- "$program.sarif" "$SARIF_FILE"
        fi
        exit "$status"
