package program

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// The kernel is the judge: Walk must pass exactly what starts.
func TestWalkAgreesWithTheKernel(t *testing.T) {
	for script, cause := range map[string]string{
		"#!/bin/sh\n":                     "",
		"#! \t/bin/sh -e \n":              "",
		"#!/usr/bin/env helper\n":         "",
		"#!/usr/bin/env -S A=1 helper -x": "",
		"#!/usr/bin/env helper -x\n":      `needs "helper -x"`, // macOS splits the line, and runs it.
		"#!/bin/sh\r\n":                   `needs "/bin/sh\r": not found`,
		"#!sh\n":                          `needs "./sh": not found`,
		"#!/usr/bin/env absent\n":         `needs "absent": not found`,
		"#!$ROOT/bin/plain\n":             "not an executable file",
		"#!$ROOT/bin/script\n":            "loop",
		"#!\n":                            "neither a binary nor a script",
	} {
		root := treetest.New(t, treetest.Tree{"bin/script": script, "bin/helper": "#!/bin/sh\n", "bin/plain": ""})
		path := root + "/bin:/usr/bin:/bin"
		err := Walk("script", root, path, func(string, string, int) {})
		cmd := exec.Command(root + "/bin/script")
		cmd.Dir, cmd.Env = root, []string{"PATH=" + path}
		ran := cmd.Run()
		if (err == nil) != (ran == nil) || err != nil && (errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), cause)) {
			t.Errorf("%q: Walk says %v, and running it %v; want the cause %q", script, err, ran, cause)
		}
	}
}

func TestFind(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"a/tool": "not executable", "b/tool": "#!/bin/sh", "c/tool/": ""})
	t.Chdir(root)
	for _, c := range [][3]string{
		{"tool", "$ROOT/a:$ROOT/c:$ROOT/b", "$ROOT/b/tool"},
		{"b/tool", "", "$ROOT/b/tool"},
		{"tool", "b", "not found"},
		{"", "$ROOT/b", "not found"},
		{"tool", "$ROOT/a", "$ROOT/a/tool is not an executable file"},
	} {
		got, err := Find(c[0], root, strings.ReplaceAll(c[1], "$ROOT", root))
		if err != nil {
			got = err.Error()
		}
		if want := strings.ReplaceAll(c[2], "$ROOT", root); got != want {
			t.Errorf("%q on %q: got %q, want %q", c[0], c[1], got, want)
		}
	}
}

func TestNeedsRefusesADamagedBinary(t *testing.T) {
	whole, err := os.Executable()
	treetest.Must(t, err)
	if _, err := Needs(whole); err != nil {
		t.Errorf("a whole binary: %v", err)
	}
	if _, err := Needs(treetest.New(t, treetest.Tree{"cut": "\x7fELF\x02"}) + "/cut"); err == nil {
		t.Error("a truncated binary passed")
	}
}

func TestInterpreters(t *testing.T) {
	for _, c := range [][3]string{
		{"linux", "#!/usr/bin/env python3 -u", `["/usr/bin/env" "python3 -u"]`},
		{"darwin", "#!/usr/bin/env python3 -u", `["/usr/bin/env" "python3"]`},
		{"linux", "#!/usr/bin/env -S 'node' --x", `["/usr/bin/env"]`},
		{"linux", "#!/usr/bin/env -S PATH=/opt/bin node", `["/usr/bin/env"]`},
		{"linux", "#!/usr/bin/env -S -u NAME node", `["/usr/bin/env"]`},
		{"linux", "#!/bin/sh\x00x", `["/bin/sh"]`},
		{"linux", " #!/bin/sh", `[]`},
	} {
		if got := fmt.Sprintf("%q", interpreters([]byte(c[1]), c[0])); got != c[2] {
			t.Errorf("%q on %s: got %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func FuzzInterpreters(f *testing.F) {
	for _, seed := range []string{"#!/bin/sh\n", "#! env -S A=b c d\r\n", "#!\t/usr/bin/env  a\tb ", "#!\x00", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, head string) {
		line, _, _ := strings.Cut(head, "\n")
		for _, goos := range []string{"linux", "darwin"} {
			got := interpreters([]byte(head), goos)
			if !slices.Equal(got, interpreters([]byte(line+"\nmore"), goos)) {
				t.Fatalf("%q depends on more than the first line", got)
			}
			if len(got) > 0 && (len(got) > 2 || !strings.HasPrefix(head, "#!") || !strings.Contains(got[0], "/")) {
				t.Fatalf("got %q", got)
			}
			for _, name := range got {
				if name == "" || strings.Contains(name, "\x00") || !strings.Contains(line, strings.TrimPrefix(name, "./")) {
					t.Fatalf("%q is not a name from the line", name)
				}
			}
		}
	})
}
