package gitview

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestTheWrapperPicksAViewByFolder(t *testing.T) {
	t.Parallel()
	dir := tempDir(t) + "/it's $a *"
	files := &repo{t: t, top: dir}
	files.write("real/git", "#!/bin/sh\necho \"$@\"\n", "ws/src/a", "", "ws/lib/src/a", "", "ws/made/.git/HEAD", "", "ws/bare.git/a", "",
		"clone"+dir+"/ws/a", "", "elsewhere/a", "")
	testenv.Check(t, os.Chmod(dir+"/real/git", 0o700))
	env, err := WriteWrapper(dir+"/bin", dir+"/real:/usr/bin:/bin", []Route{
		{Top: dir + "/ws", GitDir: "/main"}, {Top: dir + "/ws/lib", GitDir: "/lib"}, {Top: dir + "/ws/bare.git", GitDir: "/bare", Bare: true},
	})
	testenv.Check(t, err)
	for script, want := range map[string]string{
		"cd ws/src; git log init":            "--git-dir=/main --work-tree=DIR/ws log init",
		"cd ws/lib/src; git status":          "--git-dir=/lib --work-tree=DIR/ws/lib status",
		"git -c a=b -C ws -C '' -C lib diff": "--git-dir=/lib --work-tree=DIR/ws/lib -c a=b -C ws -C  -C lib diff",
		"cd ws/bare.git; git log":            "--git-dir=/bare log",
		`cd "clone$PWD/ws"; git log`:         "--git-dir=/main --work-tree=DIR/cloneDIR/ws log",
		"cd ws/made; git log":                "log",
		"cd ws; git -C ../elsewhere log":     "-C ../elsewhere log",
		"cd ws; git -C missing log":          "-C missing log",
		"cd ws; git init new":                "init new",
		"cd ws; git --git-dir=x log":         "--git-dir=x log",
		"cd ws; GIT_DIR=x git log":           "log",
		// A login shell has put another git first.
		`cd ws; PATH=$PWD/../real:$PATH; . "$BASH_ENV"; git log`: "--git-dir=/main --work-tree=DIR/ws log",
	} {
		cmd := exec.Command("/bin/sh", "-c", script)
		cmd.Dir, cmd.Env = dir, env
		out, err := cmd.CombinedOutput()
		if got := strings.ReplaceAll(strings.TrimSpace(string(out)), dir, "DIR"); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", script, got, err, want)
		}
	}
}
