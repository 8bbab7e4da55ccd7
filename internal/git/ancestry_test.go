package git

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"agentflow/internal/base/fsutil"
)

func TestDescendsRunsNoGitOfTheWorkspace(t *testing.T) {
	p := newProject(t)
	first, second := p.commit("a", "1"), p.commit("a", "2")
	ran := t.TempDir() + "/ran"
	path := pathWithGit(t, "touch "+ran)
	outside, rest, _ := strings.Cut(path, ":")
	descends := func(commit, ancestor string) string {
		holds, known, err := Descends(t.Context(), p.top, commit, ancestor)
		check(t, err)
		return fmt.Sprint(holds, known)
	}
	t.Setenv("PATH", path)
	equal(t, descends(second, first), "true true")
	check(t, os.Remove(ran))

	check(t, os.Rename(outside, p.top+"/bin"))
	t.Setenv("PATH", p.top+"/bin:"+rest)
	equal(t, descends(first, second), "false true")
	equal(t, descends(strings.Repeat("0", 40), first), "false false")
	equal(t, fsutil.Exists(ran), false)
}
