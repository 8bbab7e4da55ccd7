package policies

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
)

var check = testenv.Check

func wantFinding(t *testing.T, err error, code string, line int, says string) {
	t.Helper()
	found := finding.From(err)
	if len(found) != 1 || found[0].Code != code || found[0].Line != line || !strings.Contains(found[0].Problem+found[0].Next, says) {
		t.Errorf("got %#v\nwant %s on line %d, saying %q", found, code, line, says)
	}
}

func mustLoad(tb testing.TB, name, goos string) *Policy {
	tb.Helper()
	p, err := Load(name, "", goos)
	check(tb, err)
	return p
}

func loadText(t *testing.T, text string) (*Policy, error) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "p.yaml"), []byte(text), 0o600))
	return Load("p.yaml", dir, "linux")
}

func TestBuiltins(t *testing.T) {
	for name, limits := range map[string]Limits{"default": {Processes: 4096, LogBytes: 16 << 20}, "strict": {Processes: 1024, LogBytes: 4 << 20}} {
		p := mustLoad(t, name, "linux")
		if p.Limits != limits || p.File != "" || !slices.Contains(p.Env, "LANG") || p.Requests() != nil {
			t.Errorf("%s: got %+v, which requests %v", name, p, p.Requests())
		}
	}
	mustLoad(t, "default", "linux").Hide[0] = "changed"
	if slices.Contains(mustLoad(t, "default", "linux").Hide, "changed") {
		t.Error("one caller's change reached another")
	}
	_, err := Load("default", "", "plan9")
	wantFinding(t, err, "policy-unsupported", 0, "plan9")
}

func TestSystemPathsHoldProgramsAndNoSecrets(t *testing.T) {
	for goos, paths := range map[string]map[string]bool{
		"linux": {
			"/usr/bin/git": true, "/etc/passwd": true, "/etc/ssl/certs/a.pem": true, "/etc/java-17-openjdk": true,
			"/etc/shadow": false, "/etc/ssl/private/a.key": false, "/etc/pki/tls/private/a.key": false,
			"/etc/ssh/ssh_host_rsa_key": false, "/etc/maven/settings.xml": false, "/etc/environment": false, "/root": false,
		},
		"darwin": {
			"/usr/bin/git": true, "/private/etc/ssl": true, "/opt/homebrew/Cellar/go": true, "/usr/local/bin/go": true,
			"/opt/homebrew/var/db": false, "/usr/local/var/db": false, "/usr/local/etc/my.cnf": false, "/Users": false,
		},
	} {
		system := mustLoad(t, "default", goos).System
		for _, entry := range system {
			if !filepath.IsAbs(entry) || filepath.Clean(entry) != entry ||
				goos == "darwin" && fsutil.WithinAny([]string{"/etc", "/var", "/tmp"}, entry) {
				t.Errorf("%s: %s is not canonical", goos, entry)
			}
		}
		for path, want := range paths {
			got := slices.ContainsFunc(system, func(entry string) bool {
				matched, _ := filepath.Match(entry, path)
				return matched || fsutil.Within(entry, path)
			})
			if got != want {
				t.Errorf("%s: %s is readable: %v", goos, path, got)
			}
		}
	}
}

func TestFileExtendsABuiltin(t *testing.T) {
	for base, head := range map[string]string{"default": "", "strict": "extends: strict\n"} {
		text := head + "read: ./sdk/\nhide: ['*.db']\nenv: CI\nlimits: {processes: 9}\n"
		got, err := loadText(t, text)
		check(t, err)
		want := mustLoad(t, base, "linux")
		want.Read, want.Hide, want.Env = []string{"sdk/"}, append(want.Hide, "*.db"), append(want.Env, "CI")
		want.Limits.Processes, want.File, want.FileHide = 9, got.File, []string{"*.db"}
		want.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
		if !reflect.DeepEqual(got, want) || filepath.Base(got.File) != "p.yaml" {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
		if again, err := Load(got.File, "/elsewhere", "linux"); err != nil || !reflect.DeepEqual(again, want) {
			t.Errorf("by its absolute path: %+v, %v", again, err)
		}
	}
}

func TestFileCannotStandInForABuiltin(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "default"), []byte("env: SECRET"), 0o600))
	for ref, want := range map[string]bool{"./default": true, "default": false} {
		p, err := Load(ref, dir, "linux")
		check(t, err)
		if slices.Contains(p.Env, "SECRET") != want {
			t.Errorf("%s: got %q", ref, p.Env)
		}
	}
}

func TestRefusedFiles(t *testing.T) {
	for _, c := range [][3]string{
		{"", "invalid", "is empty"},
		{"extends: other.yaml", "invalid", "default or strict"},
		{"system: {linux: [/]}", "invalid", "only built-in"},
		{"hide:\n  - a\n  - ../b", "invalid", "inside the workspace"},
		{"read: /opt/a*", "invalid", "literal paths"},
		{"env: HOME", "invalid", "set by agentflow"},
		{"limits:\n  processes: 0", "invalid", "whole number"},
		{"limits:\n  log_bytes: none", "invalid", "not a size"},
		{"limits:\n  memory: 512", "invalid", "16MiB or more"},
		{"limits:\n  memory: 2G", "invalid", "such as 512MiB or 4GB"},
		{"limits:\n  memory: 9999999999999GiB", "invalid", "not a size"},
		{"limits:\n  file_size: 0", "invalid", "leave it out"},
		{"limits:\n  cpus: 0", "invalid", "number of processors"},
		{"limits:\n  cpus: 50%", "invalid", "such as 2 or 0.5"},
		{"limits:\n  cpus: 1,5", "invalid", "such as 2 or 0.5"},
		{"limits:\n  cpus: 1.000", "invalid", "two decimals"},
		{"limits:\n  cpus: NaN", "invalid", "number of processors"},
		{"limits:\n  cpus: 010", "invalid", "number of processors"},
		{"limits:\n  cpu: 2", "unknown-field", `"cpus"`},
		{"memory: 1GiB", "unknown-field", "limits"},
		{"hyde: a", "unknown-field", `"hide"`},
		{"version: 2", "unsupported", "upgrade"},
	} {
		_, err := loadText(t, c[0])
		wantFinding(t, err, "policy-"+c[1], 1+strings.Count(c[0], "\n"), c[2])
	}
	_, err := Load("strcit", t.TempDir(), "linux")
	wantFinding(t, err, "policy-missing", 0, "default or strict")
}

func TestFurtherLimitsNeedNoConsent(t *testing.T) {
	for text, want := range map[string]Limits{
		"limits: {memory: 900GiB, cpus: 4096, file_size: 1KB}":                    {4096, 16 << 20, 900 << 30, 4096, 1000},
		"\ufeffextends: strict\r\nlimits:\r\n  memory: 2 gb\r\n  cpus: '.25'\r\n": {1024, 4 << 20, 2e9, 0.25, 0},
	} {
		p, err := loadText(t, text)
		check(t, err)
		if p.Limits != want || p.Requests() != nil {
			t.Errorf("%q: got %+v, which requests %v", text, p.Limits, p.Requests())
		}
	}
}

func TestRequests(t *testing.T) {
	for text, want := range map[string][]Request{
		"env: [LANG]\nhide: [a, '!.env.example']\nlimits: {processes: 4096, log_bytes: 16MiB}": nil,
		"env: [CI, CI]\nhide: ['!.env']\nlimits: {processes: 4097, log_bytes: 17MB}": {
			{"env", "CI"}, {"reveal", "!.env"}, {"limit", "processes=4097"}, {"limit", "log_bytes=17000000"},
		},
	} {
		p, err := loadText(t, text)
		check(t, err)
		if got := p.Requests(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// BenchmarkLoadDefault measures the first load in a process, which parses.
func BenchmarkLoadDefault(b *testing.B) {
	for b.Loop() {
		new(Policy).add(mustDecode("default", defaultYAML), "linux")
	}
}
