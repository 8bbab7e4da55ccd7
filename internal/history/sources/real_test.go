//go:build integration

package sources

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/historytest"
)

func stamps(t *testing.T, dir string) map[string]fsutil.Stamp {
	all := map[string]fsutil.Stamp{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			all[path] = fsutil.StampOf(info)
		}
		return err
	}))
	return all
}

func TestRealHistories(t *testing.T) {
	home := historytest.Home{Dir: t.TempDir(), Words: historytest.Words{Prompt: "zqprompt", Reply: "zqreply", ToolInput: "zqtool", Workspace: "zqplace"}}
	written := append(home.WriteAll(t, historytest.Endings()...), home.WriteVSCode(t, historytest.Endings()...)...)
	before, roots := stamps(t, home.Dir), rootsIn(home.Dir)
	files, gaps := roots.List()
	if len(gaps) > 0 {
		t.Errorf("passed over %v", gaps)
	}
	byWorkspace := map[string][]Session{}
	for _, f := range files {
		s := f.Scan()
		byWorkspace[s.Workspace] = append(byWorkspace[s.Workspace], s)
		checkStructureOnly(t, s)
		if found, ok := roots.locate(s.Locator); !ok || found != f {
			t.Errorf("%s leads to %+v, want %+v", s.Locator, found, f)
		}
	}
	if len(byWorkspace) != len(written) {
		t.Errorf("got the workspaces %q, want %d", slices.Sorted(maps.Keys(byWorkspace)), len(written))
	}
	for _, w := range written {
		checkWritten(t, w, byWorkspace[w.Workspace])
	}
	if !maps.Equal(before, stamps(t, home.Dir)) {
		t.Error("reading changed something in HOME")
	}
}

func checkStructureOnly(t *testing.T, s Session) {
	content, err := os.ReadFile(s.Path)
	check(t, err)
	if !strings.Contains(string(content), "zqtool") {
		t.Errorf("%s holds no marker, so its absence below would prove nothing", s.Path)
	}
	if want := fmt.Sprintf("%x", sha256.Sum256(content)); s.Fingerprint != want || s.Stamp.Size != int64(len(content)) {
		t.Errorf("%s: got %d bytes with %s, want %d with %s", s.Path, s.Stamp.Size, s.Fingerprint, len(content), want)
	}
	if len(s.Marks) > 0 {
		t.Errorf("%s is marked %q", s.Path, s.Marks)
	}
	s.Path, s.Workspace = "", ""
	if stored := fmt.Sprintf("%+v", s); strings.Contains(stored, "zq") {
		t.Errorf("a marker is in %s", stored)
	}
}

func checkWritten(t *testing.T, w historytest.Written, sessions []Session) {
	state := map[historytest.Ending]State{
		historytest.Complete: Complete, historytest.WithAgent: Complete, historytest.Failed: Failed, historytest.Killed: CutOff, historytest.Terminated: CutOff,
	}[w.Ending]
	slices.SortFunc(sessions, func(a, b Session) int { return strings.Compare(a.Parent, b.Parent) })
	want := []string{fmt.Sprint(w.Provider, " ", state, " from ")}
	if w.Ending == historytest.WithAgent && (w.Provider == Claude || w.Provider == Codex) && len(sessions) > 0 {
		want = append(want, want[0]+sessions[0].Locator)
	}
	var got []string
	for _, s := range sessions {
		got = append(got, fmt.Sprint(s.Provider, " ", s.State, " from ", s.Parent))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", filepath.Base(w.Workspace), got, want)
	}
}
