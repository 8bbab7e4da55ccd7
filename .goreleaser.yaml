version: 2
project_name: agentflow

before:
  hooks:
    - packaging/generate

builds:
  - main: ./cmd/agentflow
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    # Go itself records the commit and its date, which --version reports.
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
    # Without a remote, goreleaser knows no date.
    mod_timestamp: "{{ if not .IsSnapshot }}{{ .CommitTimestamp }}{{ end }}"

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - SECURITY.md
      - docs/*.md
      - docs/reference/*.md
      - examples/skills/**/*
      - packaging/apparmor/agentflow
      - {src: packaging/generated/THIRD-PARTY-LICENSES, strip_parent: true}
      - {src: packaging/generated/man/*, dst: man/man1}
      - {src: packaging/generated/completions/*, dst: completions}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .PackageName }}_{{ .Version }}_{{ .Arch }}"
    maintainer: The agentflow authors
    description: |-
      Run coding agents unattended: checked, confined and recorded
      agentflow checks what a coding agent is about to load, confines it, proves the
      confinement before every run, and records the outcome in the Beads task graph.
    license: Apache-2.0
    section: devel
    recommends: [git]
    umask: 0o022
    scripts:
      postinstall: packaging/deb/postinst
      preremove: packaging/deb/prerm
    contents:
      # postinst copies it to /etc, if this machine's AppArmor can read it.
      - {src: packaging/apparmor/agentflow, dst: /usr/share/agentflow/apparmor/agentflow}
      - {src: packaging/generated/man/*, dst: /usr/share/man/man1/}
      - {src: packaging/generated/completions/agentflow.bash, dst: /usr/share/bash-completion/completions/agentflow}
      - {src: packaging/generated/completions/_agentflow, dst: /usr/share/zsh/vendor-completions/_agentflow}
      - {src: packaging/generated/completions/agentflow.fish, dst: /usr/share/fish/vendor_completions.d/agentflow.fish}
      - {src: LICENSE, dst: /usr/share/doc/agentflow/copyright}
      - {src: packaging/generated/THIRD-PARTY-LICENSES, dst: /usr/share/doc/agentflow/THIRD-PARTY-LICENSES}
      - {src: docs/*.md, dst: /usr/share/doc/agentflow/}
      - {src: docs/reference/*.md, dst: /usr/share/doc/agentflow/reference/}

# A formula, although goreleaser prefers casks: Homebrew quarantines what a cask
# downloads, and Gatekeeper then blocks a program that is not notarised.
# packaging/check-formula checks the result.
brews:
  - description: "Run coding agents unattended: checked, confined and recorded"
    homepage: '{{ trimsuffix .ReleaseURL (print "/releases/tag/" .Tag) }}'
    license: Apache-2.0
    # The formula is attached to the release, so no tap or token is needed.
    # goreleaser writes none unless a repository is named.
    skip_upload: true
    repository: {name: unused}
    custom_block: |
      on_macos do
        depends_on macos: :sonoma
      end
    install: |
      bin.install "agentflow"
      man1.install Dir["man/man1/*.1.gz"]
      bash_completion.install "completions/agentflow.bash" => "agentflow"
      zsh_completion.install "completions/_agentflow"
      fish_completion.install "completions/agentflow.fish"
      doc.install "THIRD-PARTY-LICENSES"
      doc.install Dir["docs/*"]
    test: |
      assert_match version.to_s, shell_output("#{bin}/agentflow --version")

checksum:
  name_template: checksums.txt

release:
  # A person reads it over, and publishes it.
  draft: true
  prerelease: auto
  extra_files:
    - glob: dist/homebrew/agentflow.rb
