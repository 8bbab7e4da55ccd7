package gitview

import (
	"os"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestABranchThatChangesWithheldFiles(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"merge -q -m merge side", "checkout -q side", "rebase -q side", "cherry-pick side", "reset -q --hard side"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			r := newRepo(t)
			r.commit("my/app/a", "a", "my/app/.env", secret, "my/app/old/.env", secret+"0", "my/app/own", "1", "my/app/far/c", "c", "my/b", "b", "gone", "g")
			r.git("switch", "-qc", "side")
			r.git("rm", "-q", "gone", "my/app/old/.env")
			r.commit("my/app/a", "side", "my/app/.env", secret+"2", "my/app/new/.env", secret+"3", "my/b", "side", "added", "side")
			r.git("switch", "-q", "main")
			r.commit("my/app/main", "main")
			r.git("update-index", "--skip-worktree", "my/app/own", "my/app/far/c")
			testenv.Check(t, os.RemoveAll(r.top+"/my/app/far"))
			// Git still tries to remove a file that the branch deletes, and only warns if a sandbox refuses.
			kept := map[string]string{"my/app/.env": "mask", "my/app/new/.env": "mask", "my/app/own": "2", "my/b": "b"}
			for name, text := range kept {
				r.write(name, text)
			}
			kept["added"], kept["my/app/far/c"] = "", ""
			r.change = func(s *Source) {
				s.Prefix, s.Hidden = "my/app", []string{"my/app/.env", "my/app/old/.env", "my/app/new/.env"}
			}
			v := r.view()
			v.git(strings.Fields(command)...)
			if got := v.git("status", "--short") + v.git("diff", "--name-only", "side", "HEAD", "--", ":!my/app/main"); got != "" || readText(r.top+"/my/app/a") != "side" {
				t.Errorf("the command left %q", got)
			}

			r.write("my/app/a", "edited", "my/app/new/file", "new")
			for _, next := range []string{"stash -qu", "stash pop -q", "add my/app/new/file", "mv my/app/a my/app/new/a", "add -A", "add .", "commit -qm work"} {
				v.git(strings.Fields(next)...)
			}
			if got := v.git("show", "--name-only", "--no-renames", "--format="); got != "my/app/a\nmy/app/new/a\nmy/app/new/file" {
				t.Errorf("the commit changed %q", got)
			}
			for name, want := range kept {
				if got := readText(r.top + "/" + name); got != want {
					t.Errorf("%s holds %q, want %q", name, got, want)
				}
			}
		})
	}
}

func TestAViewIsSparseOnlyIfItMustBe(t *testing.T) {
	t.Parallel()
	for changed, sparse := range map[string]bool{"app/a": false, "app/.env": true, "beside": true} {
		r := newRepo(t)
		r.commit("app/a", "a", "app/.env", secret, "beside", "b")
		r.git("switch", "-qc", "side")
		r.commit(changed, "changed")
		r.git("switch", "-q", "main")
		r.change = func(s *Source) { s.Prefix, s.Hidden = "app", []string{"app/.env"} }
		if got := r.view().git("status"); strings.Contains(got, "sparse") != sparse {
			t.Errorf("with a branch that changes %s, the status is\n%s", changed, got)
		}
	}
}
