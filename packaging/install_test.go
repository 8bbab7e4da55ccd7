// Package packaging holds the test of make install.
package packaging

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestInstallWarnsWhenItsFolderIsNotOnPath(t *testing.T) {
	// @ stands for the temporary folder. The prefix is "@/my tools".
	for name, c := range map[string]struct {
		path, destdir string
		warns         bool
	}{
		"not on PATH":         {path: "@/other", warns: true},
		"only a longer name":  {path: "@/my tools/bin2", warns: true},
		"only a pattern":      {path: "@/my*/bin", warns: true},
		"on PATH":             {path: "@/my tools/bin"},
		"with a final slash":  {path: "@/my tools/bin/"},
		"through a link":      {path: "@/link/bin"},
		"staged with DESTDIR": {path: "@/other", destdir: "@/stage"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			prefix, expand := dir+"/my tools", strings.NewReplacer("@", dir).Replace
			testenv.Check(t, errors.Join(os.Mkdir(dir+"/bin", 0o755), os.WriteFile(dir+"/bin/agentflow", []byte("built"), 0o755), os.Symlink(prefix, dir+"/link")))

			var stderr strings.Builder
			cmd := exec.Command(testenv.Tool(t, "make"), "--file", filepath.Join(testenv.ModuleRoot(), "Makefile"),
				"--assume-old=build", "install", "PREFIX="+prefix, "DESTDIR="+expand(c.destdir))
			cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"PATH=/usr/bin:" + expand(c.path) + ":/bin"}, &stderr
			if err := cmd.Run(); err != nil {
				t.Fatalf("%v\n%s", err, &stderr)
			}
			if program, err := os.ReadFile(expand(c.destdir) + prefix + "/bin/agentflow"); string(program) != "built" {
				t.Errorf("the program was not installed: %v", err)
			}
			warned := strings.Contains(stderr.String(), "is not on your PATH")
			if warned != c.warns || warned && !strings.Contains(stderr.String(), `export PATH="`+prefix+`/bin:$PATH"`) {
				t.Errorf("want a warning: %v; it said %q", c.warns, &stderr)
			}
		})
	}
}
