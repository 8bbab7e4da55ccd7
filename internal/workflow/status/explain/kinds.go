package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
	"agentflow/internal/workflow/holder"
)

// named returns the id and the title of a task, or only the id if the graph lacks the task.
func (b *Board) named(id string) string {
	if n, ok := b.graph.Get(id); ok {
		return n.String()
	}
	return id
}

// decision returns the standing of a finding or a proposal whose decision is missing or unfinished. It
// reports false for any other task.
func (b *Board) decision(t task.Task) (Standing, bool) {
	link, decide := t.Link, "agentflow review decide "+ui.Word(t.ID)+" "
	origin, _ := b.graph.Get(link.Origin)
	stored, err := t.Decision()
	s := Standing{State: t.Status, Need: Decision, despiteWaits: true}
	switch {
	case triage.Unfinished(b.graph, t):
		s.Reason = fmt.Sprintf("%s decided to %s it, but not all that follows from that is done", stored.By, stored.Choice)
		s.Next = Request{"finish it with", decide + ui.Word(string(stored.Choice)) + " --reason again"}
	case !t.Undecided() || err != nil:
		if err == nil || t.Status == task.Closed {
			return s, false
		}
		fault := unreadable(err)
		s.Need, s.Reason, s.Next = fault.Need, fault.Reason, fault.Next
	case b.graph.BeingFiled(t):
		s.Need, s.Reason = "", fmt.Sprintf("the run of %v that reported it has not ended", origin)
		s.Next = Request{"see how that stands with", "agentflow beads explain " + ui.Word(origin.ID)}
	default:
		s.Reason = fmt.Sprintf("%s proposed it in %s, and nobody has decided it", link.By, b.named(link.Origin))
		if link.Kind == task.Finding {
			s.Reason = fmt.Sprintf("%s found this in %s, and nobody has decided it", link.By, b.named(cmp.Or(link.Series, link.Origin)))
		}
		if location, ok := triage.Location(t); ok {
			s.Reason += " (at " + location + ")"
		}
		s.Next = Request{"read it in `agentflow review list`, which shows how to reject or defer it; to accept it, run", decide + "accept"}
	}
	return s, true
}

// reviewed returns the standing of a review that is blocked by its own findings. The review has no
// Need, because each finding has one.
func (b *Board) reviewed(t task.Task) (Standing, bool) {
	all := b.graph.Findings(t.ID)
	open := slices.DeleteFunc(slices.Clone(all), func(f task.Task) bool { return f.Status == task.Closed && !triage.Unfinished(b.graph, f) })
	if len(open) == 0 {
		return Standing{}, false
	}
	first := open[0]
	reason := fmt.Sprintf("it stays open until its findings are decided: %d of %d are not", len(open), len(all))
	return needs("", t.Status, reason, b.standing(first, holder.Run{}).Next.about(first)), true
}

func (b *Board) gate(t task.Task) Standing {
	s := needs("", task.Blocked, "it is a gate that nobody has resolved", Request{"once its condition holds, run", "bd gate resolve " + ui.Word(t.ID)})
	if t.Await == "" || t.Await == "human" {
		s.Need = Decision
	}
	// `bd gate create --reason` puts the reason into the description in this form.
	if _, why, ok := strings.Cut(t.Description, "Reason: "); ok {
		s.Reason += fmt.Sprintf(" (%q)", why)
	}
	var held []string
	for _, other := range b.graph.Dependents(t.ID) {
		held = append(held, b.named(other.ID))
	}
	if len(held) > 0 {
		s.Reason += "; it holds up " + ui.Some(held, 3)
	}
	return s
}

// Watch returns the `ci watch` command that watches the same pull request again.
func Watch(id string, ci task.CI) string {
	words := []string{fmt.Sprintf("agentflow ci watch --bead %s --pr %d --repo %s --writer %s", ui.Word(id), ci.PR, ui.Word(ci.Repo), ui.Word(ci.Series))}
	for _, name := range ci.Require {
		words = append(words, "--require", ui.Word(name))
	}
	return strings.Join(words, " ")
}

func (b *Board) ci(t task.Task) Standing {
	ci, err := t.CI()
	if err != nil {
		return unreadable(err)
	}
	if ci.State == "" {
		branch := "the work"
		if subjects := b.graph.Subjects(t); len(subjects) == 1 {
			branch = cmp.Or(subjects[0].Work.Branch, branch)
		}
		return needs(CI, Ready, "it is a CI task, and no watcher has looked at a pull request for it", Request{
			Advice: "push " + branch + ", open a pull request, and name that in `agentflow ci watch --bead " + ui.Word(t.ID) + " --pr NUMBER --repo OWNER/NAME`",
		})
	}
	s := Standing{
		State: task.Blocked, Need: CI, despiteWaits: true, Next: Request{"to look again, run", Watch(t.ID, ci)},
		Reason: fmt.Sprintf("CI %s for %s#%d: %s", ci.State, ci.Repo, ci.PR, ci.Reason),
	}
	switch {
	case ci.State == task.CIFailed:
		s.Next = b.afterFailure(t, ci)
	case ci.State != task.CIBlocked:
		s.State, s.Need, s.despiteWaits = Ready, "", false
	case ci.Next != "":
		s.Next.Advice = ci.Next + "; " + s.Next.Advice
	}
	return s
}

// afterFailure returns the next step for a CI task that failed. It works that out from
// the graph, because the request that the watcher stored may be out of date.
func (b *Board) afterFailure(t task.Task, ci task.CI) Request {
	series := b.graph.Series(ci.Series)
	diagnosis, _ := b.graph.Get(ci.Diagnosis)
	recheck, _ := b.graph.Get(b.graph.DerivedID(ci.Diagnosis, task.Recheck))
	for _, n := range slices.Concat([]task.Task{diagnosis}, series.Tasks, []task.Task{recheck}) {
		switch {
		case n.ID == "", n.Status == task.Closed:
		case n.Status == task.Open && len(b.waits(n.ID)) == 0:
			return Request{"let a pull take it, or run", b.launch(n)}.about(n)
		default:
			return Request{"see how it stands with", "agentflow beads explain " + ui.Word(n.ID)}.about(n)
		}
	}
	if !ci.HeadIs(series.Work.Commit) && series.Latest.Link.Kind == task.Fix {
		return Request{"push " + series.Work.Branch + ", which has a fix; then run", Watch(t.ID, ci)}
	}
	return Request{"the diagnosis " + b.named(ci.Diagnosis) + " led to no change; read it, and run the checks again or push a fix; then run", Watch(t.ID, ci)}
}
