package sandbox

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// watched returns spec with a Watch on ws and lib, which hides .env files and the folder .aws.
func watched(spec Spec, root string) Spec {
	patterns := []string{".env", "*.env", "!example.env", ".aws/"}
	spec.Watch = &Watch{
		Roots: []Root{{Path: root + "/ws", Patterns: patterns, Shown: []string{root + "/ws/deps"}}, {Path: root + "/lib", Patterns: patterns}},
		Since: time.Now(),
		Hides: func(p string, _ bool) bool {
			return strings.HasSuffix(p, ".env") && filepath.Base(p) != "example.env" || strings.Contains(p+"/", "/.aws/")
		},
		Skips: func(folder string) bool { return filepath.Base(folder) == "deps" },
	}
	return spec
}

// A session is a shell that keeps running in a sandbox, while the test acts as the user.
type session struct {
	t       *testing.T
	process *Process
	feed    *os.File
	answers *bufio.Scanner
}

func startSession(t *testing.T, box *Box) *session {
	in, feed := pipe()
	out, drain := pipe()
	defer in.Close()
	defer drain.Close()
	p := must(box.Start(Command{Argv: []string{"sh"}, Env: testEnv, Stdin: in, Stdout: drain, Stderr: drain, Limit: time.Minute}))
	t.Cleanup(func() { _, _ = feed.Close(), out.Close() })
	return &session{t, p, feed, bufio.NewScanner(out)}
}

// ask runs a script, and returns its output as one line, or "denied" if it fails.
func (s *session) ask(script string) string {
	_, _ = fmt.Fprintf(s.feed, "out=$({ %s; } 2>/dev/null) && echo $out || echo denied\n", script)
	s.answers.Scan()
	return s.answers.Text()
}

// await asks until it gets the answer.
func (s *session) await(script, answer string) {
	s.t.Helper()
	got := s.ask(script)
	for deadline := time.Now().Add(10 * time.Second); got != answer && time.Now().Before(deadline); got = s.ask(script) {
		time.Sleep(5 * time.Millisecond)
	}
	want(s.t, script, got, answer)
}

// save replaces or creates a file as an editor does.
func save(p, text string) {
	check(os.MkdirAll(filepath.Dir(p), 0o755))
	temporary := filepath.Join(filepath.Dir(p), "sed123456")
	check(os.WriteFile(temporary, []byte(text), 0o644))
	check(os.Rename(temporary, p))
}

func TestSecretsSavedDuringARunAreHidden(t *testing.T) {
	secrets := []string{"ws/.env", "ws/new.env", "ws/docs/.env", "ws/a/b/.env", "ws/.aws/config", "lib/.env"}
	ordinary := []string{"ws/notes", "ws/new", "ws/example.env", "ws/docs/page", "ws/a/b/c", "ws/deps/.env", "lib/code"}
	for _, watch := range []bool{false, true} {
		root := tree(t, map[string]string{"ws/.env": "old", "ws/notes": "old", "ws/docs/": "", "ws/deps/": "", "lib/": ""})
		spec := specFor(t, root, Rule{Path: "ws/.env", Access: Hidden}, Rule{Path: "lib", Access: Read})
		if watch {
			spec = watched(spec, root)
		}
		s := startSession(t, openBox(t, spec))
		s.await("cat .env", "denied")
		for _, file := range append(secrets, ordinary...) {
			save(root+"/"+file, "saved")
		}
		for _, file := range ordinary {
			s.await("cat ../"+file, "saved")
		}
		for _, file := range secrets {
			// Seatbelt's rule for a name outlasts the file.
			if watch || file == "ws/.env" && !spec.Backend.Mounts() {
				s.await("cat ../"+file, "denied")
			} else {
				s.await("cat ../"+file, "saved")
			}
		}
		want(t, "the limit", must(s.process.Stop()).Limit, "")
	}
}

func TestAHiddenFileInAReadOnlyFolderNeverShows(t *testing.T) {
	root := tree(t, map[string]string{"ws/.env": "secret", "ws/stop": ""})
	s := startSession(t, openBox(t, watched(specFor(t, root, Rule{Path: "ws/.env", Access: Hidden}), root)))
	go func() {
		for range 100 {
			save(root+"/ws/.env", "secret")
			time.Sleep(time.Millisecond)
		}
		save(root+"/ws/stop", "now")
	}()
	want(t, "what it read", s.ask(`until [ -s stop ]; do line=; read line <.env; printf %s "$line"; done; echo end`), "end")
}
