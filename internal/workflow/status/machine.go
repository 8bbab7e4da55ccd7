package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/assets"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/wait"
	"agentflow/internal/workflow/scheduler/pause"
	"agentflow/internal/workflow/status/explain"
)

const thisMachine = "this machine"

// addRuns adds an entry for each of this machine's runs, unless its task's entry already covers it.
func (s *Status) addRuns(workspace string) {
	for _, r := range s.Runs {
		private := r.Workspace != workspace || r.Task == ""
		claimed := slices.IndexFunc(s.Running, func(a Active) bool { return a.Run == r.Run })
		recovering := func(e Entry) bool {
			return e.Kind == explain.DeadClaim && e.ID == r.Task && cmp.Or(e.Project, workspace) == r.Workspace
		}
		switch {
		case r.State == Running && claimed >= 0:
			s.Running[claimed].facts = [][2]string{{"last seen", LastSeen(&r.Wait)}}
		case r.State == Running:
			s.Running = append(s.Running, Active{ID: r.Run, Title: s.titleOf(r, private), Owner: thisMachine, Run: r.Run, Here: true, facts: r.facts(), private: true})
		case !slices.ContainsFunc(s.Needs, recovering):
			s.need(Entry{
				Kind: deadRun, ID: r.Run, Title: s.titleOf(r, private), Owner: thisMachine, facts: r.facts(), private: private,
				Reason: r.State + ", and not yet recovered",
			}, explain.Request{Advice: "run", Command: "agentflow runs recover " + r.Run})
		}
	}
	for _, r := range s.Inherited {
		owner, private := cmp.Or(r.Wait.Cleanup, "an unknown owner"), r.Workspace != workspace || r.Task == ""
		s.need(Entry{
			Kind: cleanup, ID: r.Run, Title: s.titleOf(r, private), Owner: owner, Reason: r.State + ", left to " + owner, private: private,
			facts: append(r.facts(), [][2]string{{"changed", ui.Some(r.Changed, 10)}, {"worktree", r.Worktree}, {"record", r.Record}}...),
		}, explain.Request{Advice: "clean up, and run", Command: "agentflow status --clear " + r.Run})
	}
}

// titleOf returns the title of a run's entry. It uses the run's command only for a private entry, so
// that no command reaches the Markdown file.
func (s *Status) titleOf(r Run, private bool) string {
	if !private {
		return cmp.Or(s.titles[r.Task], "A run of "+r.Task)
	}
	return cmp.Or(strings.Join(r.Command, " "), "A run")
}

func (r Run) facts() [][2]string {
	return [][2]string{{"task", r.Task}, {"workspace", r.Workspace}, {"last seen", LastSeen(&r.Wait)}}
}

// LastSeen describes the last predicate that held, if any did.
func LastSeen(r *wait.Record) string {
	if r == nil || r.Last == nil {
		return ""
	}
	return fmt.Sprintf("%s `%s` at %s", r.Last.Role, r.Last.Predicate, r.Last.At.Local().Format(time.DateTime))
}

func (s *Status) addPauses(pauses []pause.Pause) {
	for _, p := range pauses {
		f := p.Finding()
		s.need(Entry{Kind: paused, Title: p.Provider, Owner: thisMachine, Reason: f.Problem}, explain.Request(p.Remedy()))
	}
}

func (s *Status) addAsset(a assets.Asset) {
	s.need(Entry{Kind: quarantined, Title: fmt.Sprintf("%s, the %s at %s", a.Name, a.Kind, a.Path), Owner: thisMachine, Reason: a.Findings[0].Problem},
		explain.Request{Advice: "restore it, or look at it with", Command: "agentflow assets review " + ui.Word("./"+a.Path)})
}
