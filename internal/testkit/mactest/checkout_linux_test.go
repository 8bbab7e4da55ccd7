//go:build integration

package mactest

import "testing"

// litter is a worker that leaves much that is not work, also in a scratch folder that exists.
const litter = `echo true >src/run.sh; chmod 777 src/run.sh; mkdir src/empty src/out
echo worker | tee src/api.gen src/out/new src/mine.gen build/new build/kept
`

const nothingButWork = `test -x src/run.sh
for path in src/empty src/out src/api.gen build/new; do test ! -e $path; done
if grep -s worker src/mine.gen build/kept; then exit 1; fi
case $AGENTFLOW_TASK in
app-1) test "$(stat -c %a src/run.sh)" = 755; grep -q committed build/kept; test -z "$(git status --porcelain)" ;;
*) grep -q user src/mine.gen ;;
esac
`

func TestChecksSeeNothingButTheWork(t *testing.T) {
	t.Parallel()
	m := New(t, ".gitignore", ".beads\n*.gen\nout/\n", "src/mine.gen", "user\n", "build/kept", "committed\n", "work.sh", litter, "check.sh", nothingButWork,
		"agentflow.yaml", "command: [sh, -e, work.sh]\nwrite: [src/]\nscratch: [build/]\nchecks: [sh -ex check.sh]\n")
	m.AddTasks("app-1", "app-2")
	ends(t, m.Run("git config core.filemode false; agentflow launch app-1"), 0)
	ends(t, m.Run("agentflow launch app-2 --in-place"), 0, "ignored-changed")
	ends(t, m.Run("cat src/mine.gen src/api.gen"), 0, "worker\nworker")
}

func TestChecksOfAPrivateCopySeeTheUsersScratch(t *testing.T) {
	t.Parallel()
	m := New(t, "src/a", "", "build/kept", "user\n", "build/gone", "user\n", "agentflow.yaml", `
command: [sh, -ec, "echo worker | tee src/a build/new build/kept; rm build/gone"]
write: [src/]
scratch: [build/]
checks: [test ! -e build/new, grep -q user build/kept, grep -q user build/gone]
`)
	m.AddTasks("app-1")
	ends(t, m.Run("rm -rf .git; agentflow launch app-1"), 0)
}
