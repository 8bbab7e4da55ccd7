package manifest

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

func TestWhatIsPlainlyMeantIsAccepted(t *testing.T) {
	for typed, meant := range map[string]string{
		"provider: Claude":                     "provider: claude",
		"provider: Claude Code":                "provider: claude",
		"provider: github-copilot":             "provider: copilot",
		"role: Reviewer":                       "role: reviewer",
		"toolchains: [golang, NPM, maven]":     "toolchains: [go, node, java]",
		`write: [src/**, "a/b/**/*", lib/*]`:   "write: [src/, a/b/, lib/]",
		`write: "**"`:                          "write: .",
		"env: {CI: true, EMPTY: ''}":           "env: [CI=true, EMPTY=]",
		"env: [A, {B: x=y}]":                   "env: [A, B=x=y]",
		"home: [.m2/, $HOME/.cache/a, ~/b/**]": "home: [~/.m2, ~/.cache/a, ~/b]",
	} {
		got, err := Parse(FileName, []byte(typed))
		want, wantErr := Parse(FileName, []byte(meant))
		if err != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v, want %+v, %v", typed, got, err, want, wantErr)
		}
	}
}

func TestVariablesWithValues(t *testing.T) {
	m, err := Parse(FileName, []byte("env:\n  - A=1\n  - B\n  - NODE_OPTIONS=--max-old-space-size=4096 --no-warnings\n"))
	if err != nil || !slices.Equal(m.Env, []string{"B"}) || len(m.Variables) != 2 || m.Variables[0] != "A=1" || m.Line("env", 0) != 3 {
		t.Fatalf("got %+v, %v", m, err)
	}
	for text, says := range map[string]string{
		"env: [ANTHROPIC_BASE_URL=http://a]":       "where it connects",
		"env: {https_proxy: http://a}":             "where it connects",
		"env: [NODE_OPTIONS=--no-warnings -r ./a]": "what an agent loads",
		"env: [BASH_ENV=a]":                        "what an agent loads",
		"env: [A, A=1]":                            "twice",
		"home: [/etc]":                             "inside HOME",
		"home: ['~']":                              "inside HOME",
		"home: [~/../other]":                       "inside HOME",
	} {
		if _, err := Parse(FileName, []byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestFindTakesEitherNameButNotBoth(t *testing.T) {
	dir := filepath.Join(t.TempDir(), ".github")
	for _, file := range []string{dir + "/agentflow.yml", dir + "/workflows/agentflow.yml"} {
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if file, err := Find(dir); file != dir+"/agentflow.yml" || err != nil {
		t.Errorf("got %q, %v", file, err)
	}
	if file, err := Find(dir + "/workflows"); file != "" || err != nil {
		t.Errorf("a workflow: got %q, %v", file, err)
	}
	if err := os.WriteFile(dir+"/agentflow.yaml", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Find(dir); !finding.Has(err, finding.ManifestInvalid) {
		t.Errorf("both: got %v", err)
	}
}
