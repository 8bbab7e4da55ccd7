package policies

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func wantUngranted(t *testing.T, config, workspace string, asked, want []Request) {
	t.Helper()
	if got, err := Ungranted(config, workspace, asked); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func onlyTrustFile(t *testing.T, config string) string {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(config, "trust"))
	if err != nil || len(entries) != 1 {
		t.Fatalf("got %v, %v; want one file", entries, err)
	}
	return filepath.Join(config, "trust", entries[0].Name())
}

func TestConsent(t *testing.T) {
	config, workspace := filepath.Join(t.TempDir(), "agentflow"), t.TempDir()
	granted := []Request{{"read", "/opt/sdk"}, {"env", "CI"}, {"reveal", "!.env"}, {"limit", "processes=9000"}}
	covered := append([]Request{{"read", "/opt/sdk/bin/"}, {"limit", "processes=5000"}}, granted...)
	wider := []Request{
		{"read", "/opt"}, {"read", "/opt/sdk2"}, {"read", "/opt/sdk/../x"}, {"read", "sdk"}, {"env", "CI2"}, {"env", "!.env"},
		{"reveal", "!.env*"}, {"limit", "processes=9001"}, {"limit", "log_bytes=1"}, {"limit", "processes=many"},
	}
	wantUngranted(t, config, workspace, covered, covered)
	check(t, Grant(config, workspace, granted[:2]))
	check(t, Grant(config, workspace, granted[2:]))
	wantUngranted(t, config, workspace, slices.Concat(covered, wider), wider)
	wantUngranted(t, config, t.TempDir(), covered, covered)

	for path, want := range map[string]fs.FileMode{config: 0o700, config + "/trust": 0o700, onlyTrustFile(t, config): 0o600} {
		info, err := os.Stat(path)
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestConsentDoesNotFollowARepointedLink(t *testing.T) {
	config, link, asked := t.TempDir(), filepath.Join(t.TempDir(), "link"), []Request{{"env", "CI"}}
	first := t.TempDir()
	check(t, os.Symlink(first, link))
	check(t, Grant(config, link, asked))
	wantUngranted(t, config, first, asked, nil)
	check(t, os.Remove(link))
	check(t, os.Symlink(t.TempDir(), link))
	wantUngranted(t, config, link, asked, asked)
}

func TestConcurrentGrantsAllLand(t *testing.T) {
	config, workspace := t.TempDir(), t.TempDir()
	var all []Request
	var wg sync.WaitGroup
	for i := range 16 {
		r := Request{"env", fmt.Sprint("V", i)}
		all = append(all, r)
		wg.Go(func() {
			if err := Grant(config, workspace, []Request{r}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	wantUngranted(t, config, workspace, all, nil)
	onlyTrustFile(t, config)
}

func TestDamagedConsentIsAnError(t *testing.T) {
	config, workspace, asked := t.TempDir(), t.TempDir(), []Request{{"read", "/opt"}}
	check(t, Grant(config, workspace, asked))
	wantUngranted(t, config, workspace, asked, nil)
	path := onlyTrustFile(t, config)
	data, err := os.ReadFile(path)
	check(t, err)
	edit := func(from, to string) string { return strings.Replace(string(data), from, to, 1) }
	for text, code := range map[string]string{
		"": "damaged", "null": "damaged", "{}": "damaged", string(data[:len(data)/2]): "damaged", string(data) + "x": "damaged",
		edit(`"/opt"`, `"."`):                     "damaged",
		edit(`"grants"`, `"grunts"`):              "damaged",
		edit(`"workspace": "`, `"workspace": "x`): "damaged",
		edit(`"version": 1`, `"version": 2`):      "unsupported",
	} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Ungranted(config, workspace, asked)
		wantFinding(t, err, "trust-"+code, 0, "agentflow")
		wantFinding(t, Grant(config, workspace, asked), "trust-"+code, 0, "agentflow")
		if after, _ := os.ReadFile(path); string(after) != text {
			t.Errorf("Grant overwrote %q", text)
		}
	}
}

func TestGrantRefusesWhatItCannotRecord(t *testing.T) {
	config, workspace := t.TempDir(), t.TempDir()
	for _, r := range []Request{{"read", "."}, {"read", "/a/../b"}, {"read", "/\xff"}, {"limit", "processes"}, {"env", ""}} {
		wantFinding(t, Grant(config, workspace, []Request{r}), "trust-request-invalid", 0, "cannot record")
	}
	asked := []Request{{"env", "CI"}}
	if _, err := Ungranted("relative", workspace, asked); err == nil || !strings.Contains(err.Error(), "absolute") {
		t.Errorf("a relative configuration folder: %v", err)
	}
	check(t, os.WriteFile(filepath.Join(config, "trust"), nil, 0o600))
	wantFinding(t, Grant(config, workspace, asked), "trust-unwritable", 0, "XDG_CONFIG_HOME")
}
