//go:build integration

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/history"
	"agentflow/internal/testkit/historytest"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

// bytesIn returns the names and the contents of all files beneath dir.
func bytesIn(t *testing.T, dir string) (all []byte) {
	for _, name := range filesIn(t, dir) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		all = append(append(all, name...), data...)
	}
	return all
}

func TestHistoryHoldsNoPrivateWord(t *testing.T) {
	t.Parallel()
	// No stemmer shortens these, and none shares its start with another word.
	// Nor do they share four letters with any text, which Beads' compression would refer back to.
	words := historytest.Words{Prompt: "zqprmxtq", Reply: "xqrplzyq", ToolInput: "jqtxlzvq", Workspace: "kqplxczq"}
	const content = "vqcntxzq"
	p := newProject(t)
	p.dir = filepath.Join(p.root, words.Workspace)
	p.write("agentflow.yaml", "provider: claude\nwrite: [a]\nchecks: test -s a\n")
	p.write("reports/audit.md", content)
	p.withTasks(true, `t-1 "title": "Grease the windlass"`)
	home := historytest.Home{Dir: p.root + "/home", Words: words}
	t.Cleanup(func() { _ = os.RemoveAll(home.Dir) })
	written := append(home.WriteAll(t, historytest.WithAgent), home.WriteVSCode(t, historytest.Complete)...)
	p.withModel("claude", modeltest.Shell("echo "+words.ToolInput+" | tee a && agentflow report done"), modeltest.Say("It was "+words.Reply))
	p.start("launch", "t-1").exits(0)
	p.start("launch", "--in-place", "--prompt", "Look into "+words.Prompt).exits(0)

	before := bytesIn(t, home.Dir+"/.claude")
	p.start("history", "register", "reports").exits(0)
	p.start("history", "refresh").exits(0)
	for _, w := range written {
		found := historyJSON[history.Found](p, "search", w.Provider, "--workspace", w.Workspace).Results
		want(t, w.Provider+"'s sources", len(found), map[string]int{"claude": 2, "codex": 2, "copilot": 1, "vscode": 1}[w.Provider])
		for i, r := range found {
			want(t, r.Locator, fmt.Sprint(r.State, " ", r.Freshness, " ", r.Privacy), "complete fresh structure")
			if len(found) == 2 && found[1-i].Parent == "" {
				want(t, "its parent", r.Parent, found[1-i].Locator)
			}
			d := historyJSON[history.Details](p, "show", r.Locator)
			want(t, "the workspace that show finds", d.Dir, w.Workspace)
			p.start("history", "summarize", d.Path, "--goal", "Oil the gearbox").exits(0)
		}
	}
	want(t, "a source was written to", bytes.Equal(before, bytesIn(t, home.Dir+"/.claude")), true)

	var sourced []byte
	for _, r := range historyJSON[history.Found](p, "search", "--limit", "99").Results {
		data, err := os.ReadFile(historyJSON[history.Details](p, "show", r.Locator).Path)
		check(t, err)
		sourced = append(sourced, data...)
	}
	index, exported := bytesIn(t, p.state+"/history"), []byte(testenv.BD(t, p.dir, "export"))
	store := bytesIn(t, p.dir+"/.beads/embeddeddolt")
	for _, word := range []string{words.Prompt, words.Reply, words.ToolInput, words.Workspace, content} {
		want(t, "the sources hold "+word, bytes.Contains(sourced, []byte(word)), true)
		want(t, "the history holds "+word, bytes.Contains(index, []byte(word)), false)
		want(t, "Beads holds "+word, bytes.Contains(exported, []byte(word)), false)
		want(t, "Beads' store holds "+word, bytes.Contains(store, []byte(word)), false)
	}
	// A word that is there would be seen.
	want(t, "the store holds the title", bytes.Contains(store, []byte("windlass")), true)
	want(t, "both hold the title", bytes.Contains(bytesIn(t, p.state+"/history"), []byte("windlass")) && bytes.Contains(exported, []byte("windlass")), true)
	want(t, "the run's summary is found", len(historyJSON[history.Found](p, "search", "windlass").Results), 1)
}

func TestARecoveredRunHasASummary(t *testing.T) {
	t.Parallel()
	p := waiter(t, false, `t-1 "title": "Grease the windlass"`)
	id := p.crash("t-1")
	want(t, "before recovery", historyJSON[history.Details](p, "show", id).Privacy, "structure")
	p.recover(0)
	run := historyJSON[history.Details](p, "show", id)
	want(t, "the run", fmt.Sprint(run.State, " ", run.Freshness, " ", run.SummarizedBy), "cut-off fresh agentflow")
	want(t, "its summary", fmt.Sprint(run.Summary.Goal, "|", run.Summary.Outcome, "|", run.Summary.Evidence),
		"t-1: Grease the windlass|recovered: task t-1 is blocked: its launcher died before the work was judged|[changed out/work]")
}
