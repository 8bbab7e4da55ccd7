package doctor

import (
	"errors"
	"os"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
	"agentflow/sandbox"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAProbeThatDidNotPassIsNeverOK(t *testing.T) {
	cause := errors.New("cause")
	for _, c := range []struct {
		verdict        string
		err            error
		backend, probe string
	}{
		{"blocked", nil, OK, OK}, {"blocked", cause, Failed, OK}, {"", cause, Failed, Failed}, {"connected", cause, OK, Failed},
	} {
		if rows := sandboxRows("linux", sandbox.Proof{Verdict: c.verdict}, c.err); rows[0].Status != c.backend || rows[1].Status != c.probe {
			t.Errorf("%q, %v: got %+v", c.verdict, c.err, rows)
		}
	}
}

func TestGitVersions(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	for script, code := range map[string]string{
		"echo 'git version 2.39.5 (Apple Git-154)'": "", "echo git version 2.30.9": "git-too-old", "echo hello": "git-too-old", "exit 1": "git-failed",
	} {
		if err := os.WriteFile(bin+"/git", []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
		if _, err := gitVersion(t.Context(), t.TempDir()); (err == nil) != (code == "") || err != nil && !finding.Has(err, code) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestKindsOfInstallation(t *testing.T) {
	for path, want := range map[string]string{
		"/Applications/Xcode-beta.app/Contents/Developer/":                  "Xcode",
		"/Library/Developer/CommandLineTools/usr/bin/git":                   "Command Line Tools",
		"/Library/Frameworks/Python.framework/Versions/3.13/bin/python3.13": "python.org",
		"/usr/local/Cellar/git/2.50.1/bin/git":                              "Homebrew",
		"/opt/homebrew/Caskroom/miniconda/base/bin/python3":                 "conda",
		"/Users/me/.pyenv/shims/python3":                                    "pyenv",
		"/usr/bin/git":                                                      "system",
		"/Users/me/bin/git":                                                 "other",

		"/opt/homebrew/Cellar/python@3.13/3.13.1/Frameworks/Python.framework/Versions/3.13/bin/python3.13": "Homebrew",
	} {
		if got := kindOf(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
