package agent

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

const script = "#!/bin/sh\n"

func TestFindLayouts(t *testing.T) {
	const (
		global = "lib/node_modules/@openai/codex/"
		nested = global + "node_modules/@openai/codex-" + runtime.GOOS + "-arm64/vendor/target"
		github = "node_modules/@github/copilot"
		musl   = github + "-" + runtime.GOOS + "musl-x64/copilot"
	)
	for name, c := range map[string]struct {
		provider, link, file string
		read                 []string
		files                vars
	}{
		"native": {"claude", "share/claude/versions/2", "share/claude/versions/2", []string{"share/claude/versions/2"}, nil},
		"Homebrew cask": {
			"codex", "Caskroom/codex/1/codex-target", "Caskroom/codex/1/codex-target",
			[]string{"Caskroom/codex/1/codex-target", "Caskroom/codex/1/codex-code-mode-host"},
			vars{"Caskroom/codex/1/codex-code-mode-host": script},
		},
		"global npm": {
			"codex", global + "bin/codex.js", nested + "/bin/codex", []string{nested},
			vars{nested + "/bin/codex": script, nested + "/codex-package.json": "{}"},
		},
		"npm, one build without its loader": {
			"copilot", github + "/npm-loader.js", musl, []string{musl},
			vars{github + "-" + runtime.GOOS + "-x64/copilot": "#!/no/such/loader\n", musl: script},
		},
		"npm with no platform package": {"copilot", github + "/npm-loader.js", github + "/npm-loader.js", []string{github}, nil},
	} {
		root := plant(t, plant(t, tempDir(t), c.files), vars{c.link: script, "bin/other": script})
		check(t, os.Symlink("../"+c.link, filepath.Join(root, "bin", c.provider)))
		got, err := adapter(t, c.provider).Find(root+"/bin", tempDir(t))
		check(t, err)
		for i := range c.read {
			c.read[i] = filepath.Join(root, c.read[i])
		}
		if got.File != filepath.Join(root, c.file) || !slices.Equal(got.Read, c.read) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestFindPassesOverTheWorkspace(t *testing.T) {
	workspace, outside := plant(t, tempDir(t), vars{"bin/claude": script}), plant(t, tempDir(t), vars{"claude": script})
	linkIn, linkOut := tempDir(t), filepath.Join(workspace, "links")
	check(t, os.Mkdir(linkOut, 0o755))
	check(t, os.Symlink(workspace+"/bin/claude", linkIn+"/claude"))
	check(t, os.Symlink(outside+"/claude", linkOut+"/claude"))
	for _, folder := range []string{workspace + "/bin", linkIn, linkOut} {
		_, err := claude().Find(folder, tempDir(t))
		check(t, err)
		_, err = claude().Find(folder, workspace)
		wantCode(t, err, "provider-in-workspace")
		if got, err := claude().Find(folder+":"+outside, workspace); got.File != outside+"/claude" {
			t.Errorf("found %+v, %v", got, err)
		}
	}
	t.Chdir(outside)
	_, err := claude().Find(".::"+workspace, workspace)
	wantCode(t, err, "provider-missing")
}

func TestCheckVersion(t *testing.T) {
	for _, c := range []struct{ provider, output, version, code string }{
		{"claude", "2.10.0 (Claude Code)\n", "2.10.0", ""},
		{"claude", "2.1.99 (Claude Code)\n", "2.1.99", "provider-too-old"},
		{"codex", "WARNING: 1.2.3\ncodex-cli 1.0.0-alpha.2\r\n", "1.0.0-alpha.2", ""},
		{"copilot", "GitHub Copilot CLI 0.0.400.\nRun it\n", "0.0.400", "provider-too-old"},
		{"copilot", "copilot version: v1.34.0\n", "", "provider-version-unknown"},
		{"claude", "2026.1.1\n", "", "provider-version-unknown"},
		{"codex", "", "", "provider-version-unknown"},
	} {
		version, err := adapter(t, c.provider).CheckVersion(c.output)
		if c.code != "" {
			wantCode(t, err, c.code)
		}
		if version != c.version || c.code == "" && err != nil {
			t.Errorf("%q: %q, %v", c.output, version, err)
		}
	}
}
