package launcher

import (
	"context"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/run/denials"
	"agentflow/launcher/internal/session"
	"agentflow/preflight"
)

// remediesWithin limits the search for remedies, each of which runs preflight again.
const remediesWithin = 15 * time.Second

// findRemedies gives each denial in the result its fixes, or the reason why it has none. Call it
// after the workspace is swept, since preflight runs the host's tools there.
func findRemedies(ctx context.Context, s *session.Session, request preflight.Request, task *preflight.Task) {
	var open []*Denied
	var tried []preflight.Tried
	first := len(s.Result.Denied) - len(s.Unexplained)
	for i, f := range s.Unexplained {
		if d := &s.Result.Denied[first+i]; f.Ask != "" {
			d.Unfixable = "to see what would allow it, run: agentflow doctor --can " + d.Action + " " + ui.Word(f.Ask)
			open, tried = append(open, d), append(tried, preflight.Tried{Action: d.Action, Target: f.Ask, NotInWorktree: f.NotInWorktree, NotInHome: f.NotInHome})
		}
	}
	s.Unexplained = nil
	if len(open) == 0 || s.SweepPending || ctx.Err() != nil {
		return
	}
	project, err := preflight.Open(request)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, remediesWithin)
	defer cancel()
	for answer, err := range project.Remedies(ctx, task, tried) {
		if err == nil {
			setRemedy(open[0], answer)
		}
		open = open[1:]
	}
}

// narrowing returns what the task adds to a launch. t may be nil.
func (t *selectedTask) narrowing() *preflight.Task {
	if t == nil {
		return nil
	}
	return &preflight.Task{Stage: t.Stage, Owns: t.Owns, Inputs: t.Inputs, ReadOnly: string(t.Flow.Role)}
}

func setRemedy(d *Denied, answer *preflight.Answer) {
	d.Unfixable = ""
	for _, fix := range answer.Fixes {
		d.Fixes = append(d.Fixes, denials.Fix(fix))
	}
	switch {
	case len(d.Fixes) > 0:
	case answer.Unfixable != "":
		d.Unfixable = "nothing can allow it: " + answer.Unfixable
	default:
		// For example, a task's worktree protects more than the checkout does.
		d.Unfixable = "nothing can allow it: no setting denies it, but this run's own rules did"
	}
}
