package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
)

// named never gives an id without its title, unless the task is unknown.
func (g graph) named(id string) string {
	if n, ok := g.nodes[id]; ok {
		return n.String()
	}
	return id
}

// decision is the standing of a finding or a proposal that is not yet settled.
func (g graph) decision(d Detail) (Standing, bool) {
	link, decide := d.Item.Link, "agentflow review decide "+ui.Word(d.ID)+" "
	origin := g.nodes[link.Origin]
	stored, err := d.Item.Decision()
	s := Standing{State: d.Status, Need: Decision, despiteWaits: true}
	switch {
	case triage.Unfinished(g.flow, d.Item):
		s.Reason = fmt.Sprintf("%s decided to %s it, but not all that follows from that is done", stored.By, stored.Choice)
		s.Next = Request{"finish it with", decide + ui.Word(string(stored.Choice)) + " --reason again"}
	case !d.Item.Undecided() || err != nil:
		if err == nil || d.Status == task.Closed {
			return s, false
		}
		f := finding.From(err)[0]
		s.Need, s.Reason, s.Next = Blocked, f.Problem, Remedy(f)
	case g.flow.BeingFiled(d.Item):
		s.Need, s.Reason = "", fmt.Sprintf("the run of %v that reported it has not ended", origin)
		s.Next = Request{"see how that stands with", "agentflow beads explain " + ui.Word(origin.ID)}
	default:
		s.Reason = fmt.Sprintf("%s proposed it in %s, and nobody has decided it", link.By, g.named(link.Origin))
		if link.Kind == task.Finding {
			s.Reason = fmt.Sprintf("%s found this in %s, and nobody has decided it", link.By, g.named(cmp.Or(link.Line, link.Origin)))
		}
		if first, _, _ := strings.Cut(d.Item.Description, "\n"); link.Kind == task.Finding && strings.HasPrefix(first, "Location: ") {
			s.Reason += " (at " + strings.TrimPrefix(first, "Location: ") + ")"
		}
		s.Next = Request{"read it in `agentflow review list`, which shows how to reject or defer it; to accept it, run", decide + "accept"}
	}
	return s, true
}

// reviewed is the standing of a review that is blocked by its own findings, which
// are what needs a person.
func (g graph) reviewed(d Detail) (Standing, bool) {
	all := g.flow.Findings(d.ID)
	open := slices.DeleteFunc(slices.Clone(all), func(f task.Task) bool { return f.Status == task.Closed && !triage.Unfinished(g.flow, f) })
	if len(open) == 0 {
		return Standing{}, false
	}
	first := g.nodes[open[0].ID]
	reason := fmt.Sprintf("it stays open until its findings are decided: %d of %d are not", len(open), len(all))
	return needs("", d.Status, reason, g.standing(Detail{Node: first}).Next.about(first)), true
}

func (g graph) gate(d Detail) Standing {
	s := needs("", task.Blocked, "it is a gate that nobody has resolved", Request{"once its condition holds, run", "bd gate resolve " + ui.Word(d.ID)})
	if d.Await == "" || d.Await == "human" {
		s.Need = Decision
	}
	if _, why, ok := strings.Cut(d.Item.Description, "Reason: "); ok {
		s.Reason += fmt.Sprintf(" (%q)", why)
	}
	var held []string
	for _, i := range g.flow.Dependents(d.ID) {
		held = append(held, g.named(i.ID))
	}
	if len(held) > 0 {
		s.Reason += "; it holds up " + ui.Some(held, 3)
	}
	return s
}

// Watch is the command that looks once more at what a CI task last saw.
func Watch(id string, ci task.CI) string {
	words := []string{fmt.Sprintf("agentflow ci watch --bead %s --pr %d --repo %s --writer %s", ui.Word(id), ci.PR, ui.Word(ci.Repo), ui.Word(ci.Line))}
	for _, name := range ci.Require {
		words = append(words, "--require", ui.Word(name))
	}
	return strings.Join(words, " ")
}

func (g graph) ci(d Detail) Standing {
	ci, err := d.Item.CI()
	if err != nil {
		f := finding.From(err)[0]
		return needs(Blocked, task.Blocked, f.Problem, Remedy(f))
	}
	if ci.State == "" {
		branch := "the work"
		if subjects := g.flow.Subjects(d.Item); len(subjects) == 1 {
			branch = cmp.Or(subjects[0].Work.Branch, branch)
		}
		return needs(CI, Ready, "it is a CI task, and no watcher has looked at a pull request for it", Request{
			Advice: "push " + branch + ", open a pull request, and name that in `agentflow ci watch --bead " + ui.Word(d.ID) + " --pr NUMBER --repo OWNER/NAME`",
		})
	}
	s := Standing{
		State: task.Blocked, Need: CI, despiteWaits: true, Next: Request{"to look again, run", Watch(d.ID, ci)},
		Reason: fmt.Sprintf("CI %s for %s#%d: %s", ci.State, ci.Repo, ci.PR, ci.Reason),
	}
	switch {
	case ci.State == task.CIFailed:
		s.Next = g.afterFailure(d, ci)
	case ci.State != task.CIBlocked:
		s.State, s.Need, s.despiteWaits = Ready, "", false
	case ci.Next != "":
		s.Next.Advice = ci.Next + "; " + s.Next.Advice
	}
	return s
}

// afterFailure does not repeat the watcher's request, which the graph may have overtaken.
func (g graph) afterFailure(d Detail, ci task.CI) Request {
	line := g.flow.Subject(ci.Line)
	diagnosis, _ := g.flow.Get(ci.Diagnosis)
	recheck, _ := g.flow.Get(task.DerivedID(ci.Diagnosis, task.Recheck))
	for _, i := range slices.Concat([]task.Task{diagnosis}, line.Tasks, []task.Task{recheck}) {
		switch n := g.nodes[i.ID]; {
		case i.ID == "", i.Status == task.Closed:
		case i.Status == task.Open && len(g.waits(n)) == 0:
			return Request{"let a pull take it, or run", g.launch(n)}.about(n)
		default:
			return Request{"see how it stands with", "agentflow beads explain " + ui.Word(n.ID)}.about(n)
		}
	}
	if line.Work.Commit != ci.Head && line.Latest.Link.Kind == task.Fix {
		return Request{"push " + line.Work.Branch + ", which has a fix; then run", Watch(d.ID, ci)}
	}
	return Request{"the diagnosis " + g.named(ci.Diagnosis) + " led to no change; read it, and run the checks again or push a fix; then run", Watch(d.ID, ci)}
}
