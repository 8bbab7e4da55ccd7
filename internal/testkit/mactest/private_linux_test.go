//go:build integration

package mactest

import "testing"

// whileWorking runs the manifest's worker, and a script on the host while that worker waits.
func whileWorking(m *Mac, meanwhile string) Result {
	return m.Run(`rm -f ~/input ~/said; mkfifo ~/input
		agentflow launch --read ../lib <~/input >~/said 2>&1 & launcher=$!
		exec 9>~/input
		until grep -q waiting ~/said; do kill -0 $launcher || { cat ~/said; exit 9; }; sleep 0.05; done
		` + meanwhile + `
		exec 9>&-
		status=0; wait $launcher || status=$?; cat ~/said; exit $status`)
}

func TestAWorkerWritesAPrivateCopy(t *testing.T) {
	t.Parallel()
	m := New(t, "src/a", "old\n", "src/.env", "KEY=made-up\n", "readme", "text\n", Home+"/lib/a", "library\n",
		"agentflow.yaml", "command: [sh, -e, work.sh]\nwrite: [src/, notes]\nchecks: [grep -q library src/a, test ! -e src/mine]\n", "work.sh", `
		if cat src/.env || touch readme || touch `+Project+`/src/a || touch ../lib/b; then exit 1; fi
		cat ../lib/a readme >src/a; echo new >notes; test ! -e src/plant || echo {} >src/.mcp.json; echo waiting; cat`)
	ends(t, whileWorking(m, "grep -q old src/a; echo mine >src/mine; echo rules >src/CLAUDE.md"), 0)
	if got := m.Must("cat src/a notes src/mine src/CLAUDE.md src/.env"); got != "library\ntext\nnew\nmine\nrules\nKEY=made-up" {
		t.Errorf("got %q", got)
	}
	ends(t, m.Run("agentflow runs restore; rm src/mine; grep old src/a"), 0, "1 restored, 1 removed, 0 left")

	m.Write("src/plant", "")
	ends(t, whileWorking(m, "test ! -e src/.mcp.json; echo user >src/a"), 3, "publish-conflict", "control-file-created")
	wantGone(t, m, "src/.mcp.json")
	if got := m.Must("cat src/a ~/.local/state/agentflow/runs/*/set-aside/src/a"); got != "user\nlibrary\ntext" {
		t.Errorf("got %q", got)
	}

	ends(t, whileWorking(m, "kill -9 $launcher; wait $launcher || true; grep user src/a; agentflow runs recover; grep library src/a; exit"), 0)
	if left := m.Must("find ~/.local/state/agentflow/runs -name copy"); left != "" {
		t.Errorf("left: %s", left)
	}
}

func TestAFileBesideAGrantedOneIsSetAside(t *testing.T) {
	t.Parallel()
	m := New(t, "docs/a.md", "old\n")
	ends(t, m.Run("agentflow launch --write docs/a.md -- sh -c 'echo draft >docs/a.md.tmp'"), 1, "write-discarded")
	wantGone(t, m, "docs/a.md.tmp")
	ends(t, m.Run("cat ~/.local/state/agentflow/runs/*/set-aside/docs/a.md.tmp"), 0, "draft")
}
