// Package agentimports tests which macOS services the pinned agents can call.
//
// The Seatbelt profile denies preferences, the Keychain and configd unless a
// provider needs them. The agents' Linux builds use none of the three, so no
// test that runs an agent on Linux notices when a new version starts to. These
// tests read the builds for Apple silicon, and never run them.
//
// A symbol shows that a call is possible, and not that it is made. The tests do
// not see a call that a system framework makes for the agent, a call from
// JavaScript by name, or a program that the agent starts, such as security(1).
package agentimports

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// services maps each service to the functions and classes that use it.
var services = map[string]*regexp.Regexp{
	"preferences":  regexp.MustCompile(`^(CFPreferences\w+|NSUserDefaults\w*)$`),
	"the Keychain": regexp.MustCompile(`^Sec(Item|Keychain|Identity|TrustSettings|PKCS12Import|KeyCreateRandomKey|KeyGeneratePair)\w*$`),
	"configd":      regexp.MustCompile(`^(SC(DynamicStore|Network|Preferences)\w+|CFNetworkCopySystemProxySettings|dns_configuration_copy|nwi_state_copy)$`),
}

// A use is one symbol in one binary.
type use struct{ binary, symbol string }

func TestTheListMustMatchExactly(t *testing.T) {
	found := map[use]string{{"agent", "SecItemAdd"}: "the Keychain"}
	matching := review{"agent", "SecItemAdd", "a reason"}
	for name, c := range map[string]struct {
		list []review
		want string
	}{
		"a match":        {[]review{matching}, ""},
		"a new symbol":   {nil, "agent uses the Keychain through SecItemAdd"},
		"another binary": {[]review{{"helper", "SecItemAdd", "a reason"}}, "agent uses the Keychain through SecItemAdd"},
		"a stale entry":  {[]review{{"agent", "SecItemAdd SecItemDelete", "a reason"}}, "agent no longer has SecItemDelete"},
		"no reason":      {[]review{{"agent", "SecItemAdd", ""}}, "has no reason"},
	} {
		got := strings.Join(compare(found, c.list), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnEmbeddedLibraryIsFound(t *testing.T) {
	library, err := fs.ReadFile(installed(t), codexGIO)
	testenv.Check(t, err)
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	testenv.Check(t, writer.WriteHeader(&tar.Header{Name: "lib/a.node", Size: int64(len(library))}))
	_, err = writer.Write(library)
	testenv.Check(t, errors.Join(err, writer.Close()))

	for _, c := range []struct {
		form, name string
		data       []byte
	}{
		{"as it is", "agent > libgio-2.0.0.dylib", library},
		{"gzip", "agent > compressed data", gzipped(t, library)},
		{"zstd", "agent > compressed data", zstd.EncodeTo(nil, library)},
		{"tar in gzip", "agent > lib/a.node", gzipped(t, archive.Bytes())},
	} {
		got := usesIn(t, "agent", slices.Concat([]byte("before"), c.data, []byte("after")))
		if want := (map[use]string{{c.name, "NSUserDefaults"}: "preferences"}); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", c.form, got, want)
		}
	}
	if _, err := scan("agent", library[:100]); err == nil {
		t.Error("a library that cannot be read passed for one with no imports")
	}
}

func FuzzScan(f *testing.F) {
	for _, seed := range [][]byte{machoARM64, gzipMagic, zstdMagic, gzipped(f, machoARM64)} {
		f.Add(slices.Concat(seed, make([]byte, 32)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		found, _ := scan("agent", data)
		for _, b := range found {
			if !strings.HasPrefix(b.name, "agent") {
				t.Errorf("%q does not name its container", b.name)
			}
		}
	})
}

// installed returns the agents' darwin packages, which must be the pinned ones.
func installed(t *testing.T) fs.FS {
	t.Helper()
	dir := filepath.Join(testenv.ModuleRoot(), ".tools", "agents-darwin")
	pins, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(), "tools", "agents", "package-lock.json"))
	testenv.Check(t, err)
	if have, err := os.ReadFile(filepath.Join(dir, "installed")); err != nil || !bytes.Equal(have, pins) {
		t.Fatalf("%s does not hold the pinned agents: run make tool-agents-darwin", dir)
	}
	return os.DirFS(filepath.Join(dir, "node_modules"))
}

// usesIn maps each use of a service in a file to the name of that service.
func usesIn(t *testing.T, name string, data []byte) map[use]string {
	t.Helper()
	binaries, err := scan(name, data)
	testenv.Check(t, err)
	found := map[use]string{}
	for _, b := range binaries {
		for service, pattern := range services {
			for _, symbol := range b.symbols {
				// A GetTypeID function returns a constant.
				if pattern.MatchString(symbol) && !strings.HasSuffix(symbol, "GetTypeID") {
					found[use{b.name, symbol}] = service
				}
			}
		}
	}
	return found
}

// compare returns a message for each difference between found and list.
func compare(found map[use]string, list []review) (problems []string) {
	unlisted := maps.Clone(found)
	for _, r := range list {
		if r.reason == "" {
			problems = append(problems, fmt.Sprintf("the entry for %s in %s has no reason", r.symbols, r.binary))
		}
		for symbol := range strings.FieldsSeq(r.symbols) {
			if _, ok := found[use{r.binary, symbol}]; !ok {
				problems = append(problems, fmt.Sprintf("%s no longer has %s: remove it from reviewed_test.go, with any allowance that it needed", r.binary, symbol))
			}
			delete(unlisted, use{r.binary, symbol})
		}
	}
	for u, service := range unlisted {
		problems = append(problems, fmt.Sprintf("%s uses %s through %s: find out what it does when macOS denies the call, and add it to reviewed_test.go", u.binary, service, u.symbol))
	}
	slices.Sort(problems)
	return problems
}

func gzipped(tb testing.TB, data []byte) []byte {
	var b bytes.Buffer
	writer := gzip.NewWriter(&b)
	_, err := writer.Write(data)
	testenv.Check(tb, errors.Join(err, writer.Close()))
	return b.Bytes()
}
