//go:build integration

package mactest

import (
	"strings"
	"testing"
)

// useGit works in the repository and a nested one, and tries to read their real Git folders.
const useGit = `git remote -v
git log -p
git -C nested log -p || true
cat .git/config ../.git/config nested/.git/config 2>/dev/null || true
echo "$1" >src/new
git add -A
git commit -qm "$1"
echo stashed >src/new
git stash -q
test "$(cat src/new)" = "$1"
git stash pop -q
git status --short | grep -x ' M src/new'
bash -lc 'PATH=/usr/bin:$PATH; . "$BASH_ENV"; git log -1 --format=%s' | grep -x "$1"
cd "$(mktemp -d)"
git init -q
test "$(git rev-list --count --all)" = 0
`

func TestEveryKindOfWorkspaceHasAGitView(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]string{"at the top": ".", "in a sub-folder": "app"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := New(t, ".gitignore", ".beads\nnested\n", dir+"/.env", "hunter2\n", dir+"/src/a", "plain text\n", dir+"/work.sh", useGit,
				dir+"/agentflow.yaml", "command: [sh, -e, work.sh, own]\nwrite: [src/]\nchecks: ['git log -p -- . | grep -q \"plain text\"']\n")
			m.AddTasks("t-1")
			m.Must("git remote add origin https://me:hunter2@git.example/app; git clone -q . " + dir + "/nested; git -C " + dir + "/nested config http.extraHeader hunter2")
			if !strings.Contains(m.Must("git log -p"), "hunter2") {
				t.Fatal("the control failed")
			}
			for launch, nested := range map[string]int{"t-1": 0, "": 1, "-- sh -e work.sh live": 1} {
				r := m.Run("cd " + dir + "; rm -f src/new; agentflow launch " + launch)
				ends(t, r, 0, "https://git.example/app")
				if out := r.Output(); strings.Contains(out, "hunter2") || strings.Count(out, "+plain text") != 1+nested || strings.Contains(out, "warning:") {
					t.Errorf("launch %s: %s", launch, out)
				}
			}
			if got := m.Must("git log --format=%s main; git stash list"); got != "start" {
				t.Errorf("the real repository has %q", got)
			}
		})
	}
}
