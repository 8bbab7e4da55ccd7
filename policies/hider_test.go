package policies

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// wantHidden takes paths separated by spaces. A trailing slash marks a folder.
func wantHidden(t *testing.T, patterns []string, hidden, shown string) {
	t.Helper()
	h, err := NewHider(patterns)
	check(t, err)
	for paths, want := range map[string]bool{hidden: true, shown: false} {
		for path := range strings.FieldsSeq(paths) {
			if h.Hides(strings.CutSuffix(path, "/")) != want {
				t.Errorf("%q: %s should be hidden: %v", patterns, path, want)
			}
		}
	}
}

func TestHides(t *testing.T) {
	for _, c := range [][3]string{
		{"a", "a a/ x/y/a A", "ab a/b"},
		{"*.pem", "a.pem .pem x/A.PEM a.b.pem", "pem a.pem.txt a.pem/b"},
		{"*.tar.gz", "a.tar.gz", "a.gz"},
		{"a/", "a/ x/a/", "a"},
		{"/a", "a", "x/a"},
		{"./a", "a", "x/a"},
		{"a/*.db", "a/x.db A/X.db", "x/a/x.db a/b/x.db"},
		{"a/**", "a/b a/b/c/", "a/ b/a/c"},
		{"**/a/**/b", "a/b x/a/y/z/b", "a/xb"},
		{"*.key !pub.key", "a.key", "pub.key"},
		{"!pub.key *.key", "pub.key", "a"},
		{"a* !*.md ab.md", "ax ab.md", "ac.md"},
		{"a !a/", "a", "a/"},
		{`\!a \[b\] \{c\}`, "!a [b] {c}", "a b c"},
		{"caf\u00e9 .ssh", "cafe\u0301 CAF\u00c9 .\u017fsh", "cafe"},
		{"*", "a .a x/a/", "./"},
	} {
		wantHidden(t, strings.Fields(c[0]), c[1], c[2])
	}
}

func TestBuiltinPatterns(t *testing.T) {
	const secrets = ".env app/.env.local .envrc tls/a.pem a.key id_ed25519 .netrc .git-credentials .pypirc .ssh/ x/.aws/ a.tfstate x/.docker/config.json "
	const ordinary, doubtful = "main.go id_ed25519.pub env.go keys/ ", ".env.example .env.sample .env.template .npmrc"
	wantHidden(t, mustLoad(t, "default", "linux").Hide, secrets, ordinary+doubtful)
	wantHidden(t, mustLoad(t, "strict", "linux").Hide, secrets+doubtful, ordinary)
}

func TestBadPatterns(t *testing.T) {
	for pattern, says := range map[string]string{
		"": "names nothing", "!": "names nothing", "/": "names nothing", "./": "names nothing",
		"../a": "inside the workspace", "~/.ssh": "inside the workspace", "a//b": "inside the workspace",
		"a  ": "space around", "a\nb": "control character", "*.{a,b}": "braces", "[[:alpha:]]": "character class",
		`conf\secret`: "backslash", `a\`: "backslash", "a[": "close it",
	} {
		_, err := NewHider([]string{"fine", pattern})
		wantFinding(t, err, "hide-invalid", 0, says)
	}
}

// Git is the reference for random sets of patterns over one tree.
func TestHiderAgreesWithGit(t *testing.T) {
	repo := t.TempDir()
	testenv.Git(t, repo, "init", "-q")
	for _, folder := range []string{".", "a", "b", "a/a", "a/b", "b/a", "a/b/a", "a/a/b", "b/a/a/b", "c.k/a"} {
		check(t, os.MkdirAll(filepath.Join(repo, folder), 0o700))
		for _, name := range []string{"ab", "a.k", "bb.k"} {
			check(t, os.WriteFile(filepath.Join(repo, folder, name), nil, 0o600))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	part := func() string { return pick("a", "b", "ab", "*", "**", "*.k", "a*", "?", "*b*", "[ab].k", "[!a]*") }
	exclude := filepath.Join(t.TempDir(), "exclude")
	for range 400 {
		var patterns []string
		for range 1 + random.IntN(3) {
			glob := part()
			for range random.IntN(4) {
				glob += "/" + part()
			}
			patterns = append(patterns, pick("", "", "!")+pick("", "", "/")+glob+pick("", "", "/"))
		}
		check(t, os.WriteFile(exclude, []byte(strings.Join(patterns, "\n")), 0o600))
		want := strings.Fields(testenv.Git(t, repo, "ls-files", "--others", "--exclude-from", exclude))
		if got := visible(t, repo, patterns); !slices.Equal(got, want) {
			t.Fatalf("%q leaves\n%q; Git leaves\n%q", patterns, got, want)
		}
	}
}

func visible(t *testing.T, dir string, patterns []string) (files []string) {
	h, err := NewHider(patterns)
	check(t, err)
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		switch hidden := path == ".git" || h.Hides(path, d.IsDir()); {
		case hidden && d.IsDir():
			return fs.SkipDir
		case !hidden && !d.IsDir():
			files = append(files, path)
		}
		return err
	}))
	slices.Sort(files)
	return files
}

func FuzzHider(f *testing.F) {
	f.Add("*.pem", "a/b.pem")
	f.Add(`/a/**/[b-c]\*/`, "a/x/b*")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		h, err := NewHider([]string{pattern})
		if err != nil || !fs.ValidPath(path) {
			return
		}
		// Without the fast paths, the answer must be the same.
		slow := &Hider{rules: slices.Clone(h.rules)}
		slow.rules[0].literal, slow.folders.globs[2*256] = "", []int{1}
		if h.Hides(path, true) != slow.Hides(path, true) {
			t.Errorf("%q and %q: the fast path differs", pattern, path)
		}
	})
}

func BenchmarkHides50000(b *testing.B) {
	h, err := NewHider(mustLoad(b, "default", "linux").Hide)
	check(b, err)
	paths := make([]string, 50_000)
	for i := range paths {
		paths[i] = fmt.Sprintf("src/pkg%d/%s%d.go", i/50, []string{"handler", "model", "util", "View"}[i%4], i)
	}
	for b.Loop() {
		for _, path := range paths {
			h.Hides(path, false)
		}
	}
}
