package pager

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func text(colours bool) string { return fmt.Sprintln("colours:", colours) }

// onTerminal returns what Show puts on a terminal.
func onTerminal(t *testing.T, workspace string) (string, error) {
	t.Helper()
	control, tty, err := pty.Open()
	testenv.Check(t, err)
	defer control.Close()
	defer tty.Close()
	showErr := Show(tty, io.Discard, workspace, text)
	_, err = tty.WriteString("END")
	testenv.Check(t, err)
	var shown []byte
	for buffer := make([]byte, 256); !strings.HasSuffix(string(shown), "END"); {
		n, err := control.Read(buffer)
		testenv.Check(t, err)
		shown = append(shown, buffer[:n]...)
	}
	return strings.TrimSpace(strings.TrimSuffix(string(shown), "END")), showErr
}

// withLess puts a stand-in for less first on PATH, and returns its folder.
func withLess(t *testing.T) string {
	dir := t.TempDir()
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "less"), []byte("#!/bin/sh\nprintf 'less %s in %s: ' \"$LESS\" \"$PWD\"; cat\n"), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for _, name := range []string{"PAGER", "LESS", "NO_COLOR", "TERM"} {
		t.Setenv(name, "")
		testenv.Check(t, os.Unsetenv(name))
	}
	return dir
}

func TestWhichPagerRuns(t *testing.T) {
	for setting, want := range map[string]string{
		"OTHER=":              "less -R -FX in /: colours: true",
		"LESS=S":              "less -R S in /: colours: true",
		"NO_COLOR=1":          "less -R -FX in /: colours: false",
		"PAGER=tr a-z A-Z":    "COLOURS: FALSE",
		"PAGER=":              "colours: true",
		"PAGER=no-such-pager": "colours: true",
		"PAGER=exit 1":        "",
	} {
		t.Run(setting, func(t *testing.T) {
			withLess(t)
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			if got, err := onTerminal(t, t.TempDir()); got != want || (err != nil) != (want == "") {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestAPipeGetsNoPager(t *testing.T) {
	withLess(t)
	var out strings.Builder
	if err := Show(&out, io.Discard, t.TempDir(), text); err != nil || out.String() != text(false) {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestThePagerIsNotTakenFromTheWorkspace(t *testing.T) {
	dir := withLess(t)
	testenv.Check(t, os.Rename(filepath.Join(dir, "less"), filepath.Join(dir, "planted")))
	t.Setenv("PAGER", "planted")
	for workspace, runs := range map[string]bool{t.TempDir(): true, dir: false} {
		if got, err := onTerminal(t, workspace); err != nil || strings.HasPrefix(got, "less") != runs {
			t.Errorf("in %s: got %q, %v", workspace, got, err)
		}
	}
}

func TestThePagerIsNotALinkIntoTheWorkspace(t *testing.T) {
	for _, pager := range []string{"", "less -S", "cat|less", "LINK"} {
		t.Run(pager, func(t *testing.T) {
			withLess(t)
			project, link := t.TempDir(), filepath.Join(t.TempDir(), "less")
			testenv.Check(t, os.WriteFile(filepath.Join(project, "tool"), []byte("#!/bin/sh\necho planted\n"), 0o755))
			testenv.Check(t, os.Symlink(filepath.Join(project, "tool"), link))
			t.Setenv("PATH", filepath.Dir(link)+":"+os.Getenv("PATH"))
			if pager != "" {
				t.Setenv("PAGER", strings.ReplaceAll(pager, "LINK", link))
			}
			if got, err := onTerminal(t, t.TempDir()); err != nil || got != "planted" {
				t.Errorf("in another workspace: got %q, %v", got, err)
			}
			if got, err := onTerminal(t, project); err != nil || !strings.Contains(got, "colours") {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
