package runs

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/run"
)

// Print writes a table.
func (l List) Print(w io.Writer) {
	if len(l.Runs) == 0 {
		fmt.Fprintln(w, "no runs are kept here")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(run, task, started, state, workspace, reason string) {
		cells := []string{run, ui.Line(task), started, ui.Line(state), ui.Line(workspace), ui.Line(reason)}
		if !l.everywhere {
			cells = slices.Delete(cells, 4, 5)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("RUN", "TASK", "STARTED", "STATE", "WORKSPACE", "REASON")
	for _, e := range l.Runs {
		reason := fmt.Sprintf("%.100s", e.Reason)
		if e.Kept != "" {
			reason += " (kept: " + e.Kept + ")"
		}
		row(e.Run, cmp.Or(e.Task, "-"), e.Started.Local().Format(time.DateTime), e.State, e.Workspace, reason)
	}
	_ = table.Flush()
}

// Print writes how the run stands.
func (e Entry) Print(w io.Writer) {
	fmt.Fprintln(w, ui.Line(strings.TrimSuffix(fmt.Sprintf("run %s %s: %s", e.Run, e.State, e.Reason), ": ")))
	field(w, "task", e.Task)
	field(w, "next", e.Next)
}

// field writes each value that is not empty on a line of its own.
func field(w io.Writer, name string, values ...string) {
	name += ":"
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(w, "  %-10s %s\n", name, ui.Line(value))
			name = ""
		}
	}
}

func each[T any](items []T, text func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = text(item)
	}
	return lines
}

func words(list []string) string { return strings.Join(each(list, ui.Word), " ") }

// Print writes the account. It keeps what was measured apart from what the worker said.
func (a *Account) Print(w io.Writer) {
	a.Entry.Print(w)
	field(w, "workspace", a.Workspace)
	field(w, "started", a.Started.Local().Format(time.DateTime))
	field(w, "record", a.Record)
	field(w, "kept", a.Kept)
	a.printPlan(w)
	a.printMeasured(w)
	if a.Report != nil || a.Agent != nil || len(a.Reported) > 0 {
		fmt.Fprintln(w, "\nThe worker's own claims")
	}
	if r := a.Report; r != nil {
		field(w, "report", r.Kind, r.Summary)
		field(w, "risks", r.Risks)
		field(w, "next", r.Next)
	}
	for _, e := range a.Reported {
		field(w, e.Kind(), strings.TrimSpace(e.ID+" "+e.Title()))
	}
	if agent := a.Agent; agent != nil {
		field(w, "agent", fmt.Sprintf("%s %s, %s", agent.Provider, agent.Version, agent.Ending))
		field(w, "message", strings.Split(agent.Message, "\n")...)
	}
	a.printEvents(w)
	if a.Profile != "" {
		fmt.Fprintf(w, "\nSandbox\n%s", ui.Text(a.Profile))
	}
}

func (a *Account) printPlan(w io.Writer) {
	p := a.Plan
	if p == nil {
		return
	}
	fmt.Fprintln(w, "\nPlan")
	if p.Role == "wait" {
		field(w, "wait", "not confined")
		field(w, "command", words(p.Command))
		field(w, "limits", fmt.Sprintf("deadline %s, silence %s", p.Deadline, p.Silence))
		return
	}
	field(w, "worker", fmt.Sprintf("%s as %s, on the %s back end", p.Provider, p.Role, p.Backend))
	if p.Image != nil {
		field(w, "image", p.Image.String())
	}
	field(w, "manifest", cmp.Or(p.Manifest, "none"))
	field(w, "command", words(p.Command))
	field(w, "write", cmp.Or(words(p.Write), "nothing"))
	field(w, "network", cmp.Or(words(p.Network), "none"))
	field(w, "limits", fmt.Sprintf("deadline %s, silence %s, attempts %d", p.Deadline, p.Silence, p.Attempts))
	field(w, "digests", each(slices.Sorted(maps.Keys(p.Digests)), func(path string) string { return p.Digests[path] + " " + path })...)
}

func (a *Account) printMeasured(w io.Writer) {
	fmt.Fprintln(w, "\nMeasured")
	if p := a.Probe; p.Verdict == "" {
		field(w, "probe", "not reached")
	} else {
		field(w, "probe", fmt.Sprintf("%s (network %s, read %s, write %s)", p.Verdict, p.Network, p.Read, p.Write))
		if p.LocalPortsOpen {
			field(w, "servers", "allowed, so every TCP port of this Mac was open to the worker")
		}
	}
	field(w, "network", each(a.Network, Decision.text)...)
	result := run.Result{Denied: a.Denied, DeniedOmitted: a.DeniedOmitted, Denials: a.Denials, Findings: a.Findings}
	field(w, "denied", result.DeniedLines()...)
	field(w, "changed", a.Changed...)
	if c := a.Commit; c != nil {
		field(w, "commit", fmt.Sprintf("%.12s on %s, from %.12s, in %s", c.ID, c.Branch, c.Base, c.Worktree))
	}
	for _, c := range a.Checks {
		field(w, "check", c.Outcome()+": "+c.Command)
	}
	field(w, "entries", a.EntryPoints...)
	field(w, "tests", a.Tests.Lines(len(a.Tests.Files))...)
	if u := a.Usage; u != nil {
		field(w, "usage", u.Summary())
		if u.Host != "" {
			field(w, "model", u.Model+" at "+u.Host+", with "+u.Credential)
		}
	}
	for _, f := range result.OtherFindings() {
		field(w, "finding", fmt.Sprintf("%s [%s]", f.Error(), f.Code), "next: "+f.Next)
	}
}

func (d Decision) text() string {
	text := "denied"
	if d.Allowed {
		text = "allowed"
	}
	if d.Host != "" {
		text += fmt.Sprintf(" %s port %d", d.Host, d.Port)
	}
	text += " (" + d.Reason + ")"
	if d.Count > 1 {
		text += fmt.Sprintf(", %d times", d.Count)
	}
	return text
}

// printEvents lists the run's events, apart from network decisions. It includes an event's data only
// if no other section shows that data.
func (a *Account) printEvents(w io.Writer) {
	fmt.Fprintln(w, "\nEvents")
	for _, e := range a.Events {
		data := string(e.Data)
		switch e.Name {
		case string(run.Network):
			continue
		case string(run.Started), string(run.Planned), string(run.Confined), string(run.Proved), string(run.Working), string(run.Swept),
			string(run.WasDenied), string(run.Worked), string(run.Kept), string(run.CheckOutput), string(run.Checked),
			string(run.Ended), string(run.Recovered):
			data = ""
		}
		fmt.Fprintf(w, "  %s\n", ui.Line(strings.TrimSpace(e.Time.Local().Format(time.TimeOnly)+" "+e.Name+" "+data)))
	}
}
