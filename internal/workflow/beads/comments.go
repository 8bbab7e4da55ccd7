package beads

import (
	"context"
	"slices"
	"strings"

	"agentflow/internal/run/report"
	"agentflow/launcher"
)

// A remark is one comment. bd lists them oldest first.
type remark struct{ Author, Text string }

func (i issue) hasRemark(text string) bool {
	return slices.ContainsFunc(i.Comments, func(r remark) bool { return r.Text == text })
}

// addRemark looks for the comment before it repeats a write whose answer was lost.
func (t *Tracker) addRemark(ctx context.Context, id string, r remark) error {
	sent := false
	return t.persist(ctx, func() error {
		if sent {
			if i, err := t.read(ctx, id); err != nil || slices.Contains(i.Comments, r) {
				return err
			}
		}
		err := t.callOnce(ctx, new(struct{}), r.Text, "comments", "add", "--actor="+r.Author, "--file=/dev/stdin", "--", id)
		sent = err != nil && !unsent(err)
		return err
	})
}

// Checkpoint adds the comment, unless the task has it. bd cannot guard a
// comment, so the claim is read just before.
func (t *Tracker) Checkpoint(ctx context.Context, c launcher.Claim, comment string) error {
	i, err := t.read(ctx, c.Task.ID)
	comment = text(comment)
	switch {
	case isNotFound(err), err == nil && !i.heldBy(c):
		return launcher.ErrClaimLost
	case err != nil, i.hasRemark(comment):
		return err
	}
	return t.addRemark(ctx, c.Task.ID, remark{c.Actor, comment})
}

// checkpoints returns the comments that look like one. Those from before the
// task was last closed tell of work that is over.
func (i issue) checkpoints() (found []string) {
	for _, r := range i.Comments {
		if strings.HasPrefix(r.Text, report.Heading) {
			found = append(found, r.Text)
		} else if o, ok := r.outcome(); ok && o.state == string(launcher.Done) || strings.HasPrefix(r.Text, exceptionLead) {
			found = nil
		}
	}
	return found
}

// An outcome is a run's comment: a heading, and lines of "Name: text".
type outcome struct {
	run, actor, state string
	lines             map[string]string
}

// outcome reads a comment that a run wrote under its own name.
func (r remark) outcome() (o outcome, ok bool) {
	heading, rest, _ := strings.Cut(r.Text, "\n")
	heading, isOurs := strings.CutPrefix(heading, "agentflow run ")
	run, attempt, isAttempt := strings.Cut(heading, ", attempt ")
	if !isOurs || !isAttempt || !strings.HasSuffix(r.Author, "/"+run) {
		return o, false
	}
	o = outcome{run: run, actor: strings.TrimSuffix(r.Author, "/"+run), lines: map[string]string{}}
	_, o.state, _ = strings.Cut(attempt, ": ")
	for line := range strings.SplitSeq(rest, "\n") {
		name, text, _ := strings.Cut(line, ": ")
		o.lines[name] = text
	}
	return o, true
}

func (i issue) lastOutcome() (outcome, bool) {
	for _, r := range slices.Backward(i.Comments) {
		if o, ok := r.outcome(); ok {
			return o, true
		}
	}
	return outcome{}, false
}
