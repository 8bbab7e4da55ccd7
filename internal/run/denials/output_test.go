package denials

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func scanned(chunks ...string) (found []Message) {
	s := Scanner{Found: func(m Message) { found = append(found, m) }}
	for _, chunk := range chunks {
		_, _ = s.Write([]byte(chunk))
	}
	s.Flush()
	return found
}

func TestThePathIsFoundInEachToolsError(t *testing.T) {
	for _, c := range []struct {
		line    string
		failure Failure
		path    string
	}{
		{"cat: .env: Permission denied", Forbidden, ".env"},
		{"cat: 'my file': Permission denied", Forbidden, "my file"},
		{"head: cannot open ‘a/.env’ for reading: Permission denied", Forbidden, "a/.env"},
		{"sh: 1: cannot open /home/me/my notes: No such file", Missing, "/home/me/my notes"},
		{"open /a/b: no such file or directory", Missing, "/a/b"},
		{`error: open(".env"): Permission denied`, Forbidden, ".env"},
		{"rg: \x1b[1m./.env\x1b[0m: Permission denied (os error 13)", Forbidden, "./.env"},
		{"FileNotFoundError: [Errno 2] No such file or directory: '/a/b'", Missing, "/a/b"},
		{"Error: EROFS: read-only file system, mkdir '/a/b'\r", ReadOnly, "/a/b"},
		{"Permission denied @ rb_sysopen - /a/b (Errno::EACCES)", Forbidden, "/a/b"},
		{"java.io.FileNotFoundException: /a/b (No such file or directory)", Missing, "/a/b"},
		{"zsh: operation not permitted: a.md", NotPermitted, "a.md"},
	} {
		event, _ := json.Marshal(map[string]string{"content": c.line + "\nnext: line", "a": "b"})
		for how, chunks := range map[string][]string{
			"whole": {"before\n" + c.line + "\nafter\n"}, "byte by byte": strings.Split(c.line, ""), "in JSON": {string(event)},
			"in a long line": {strings.Repeat("x", maxLine) + `\n` + c.line[:9], c.line[9:]},
		} {
			found := scanned(chunks...)
			if len(found) != 1 || found[0].Failure != c.failure || !slices.Contains(found[0].Paths(), c.path) {
				t.Errorf("%q, %s: got %+v", c.line, how, found)
			}
		}
	}
}

func TestAFloodOfErrorsIsBounded(t *testing.T) {
	if n := len(scanned(strings.Repeat("a: Permission denied\n", 3000))); n > 2*maxPerScan {
		t.Errorf("got %d messages", n)
	}
}

func TestAnErrorIsFoundAfterAFloodOfOutput(t *testing.T) {
	flood := strings.Repeat("a line\n", maxPerSecond)
	if found := scanned(flood, flood+"cat: a: Permission denied\n"); len(found) != 1 {
		t.Errorf("got %+v", found)
	}
}

func FuzzScanner(f *testing.F) {
	f.Add("cat: 'a b': Permiss", "ion denied: \"c\"\n")
	f.Add("o such file", "\nermission denied")
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, m := range scanned(first, second) {
			m.MakesFolder()
			for _, path := range m.Paths() {
				if path == "" || len(path) > reach || strings.Contains(path, "\n") {
					t.Errorf("got the path %q", path)
				}
			}
		}
	})
}

func BenchmarkScanner(b *testing.B) {
	chunk := []byte(strings.Repeat("ok  \texample.com/project/internal/some/package\t0.012s, and more output of tests\n", 800))
	s := Scanner{Found: func(Message) {}}
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		_, _ = s.Write(chunk)
	}
}
