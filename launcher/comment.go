package launcher

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/report"
	"agentflow/internal/task"
)

// launchComment returns the comment that a launch leaves on its task. It keeps what
// was measured apart from what the worker said.
func launchComment(p plan, c Claim, r Result, secrets redact.Filter) string {
	comment := task.RunComment{Run: r.Run, Attempt: fmt.Sprintf("%d of %d", c.Attempt, p.Job.Attempts), State: string(r.State)}
	comment.Add(task.LineReason, r.Reason)
	comment.Add(task.LineChanged, changedText(r))
	comment.Add(task.LineChecks, checksText(r))
	comment.Add(task.LineEntryPoints, ui.Summarize(r.EntryPoints))
	comment.Add(task.LineTests, strings.Join(r.Tests.Lines(ui.MaxNamed), ", "))
	for _, line := range sharedDenials(r, secrets) {
		comment.Add(task.LineDenied, line)
	}
	comment.Add(task.LineProbe, fmt.Sprintf("%s on %s (%s)", r.Probe.Verdict, p.Job.Backend, r.Probe.Network))
	comment.Add(task.LineImage, r.Image.String())
	if r.Usage != nil {
		comment.Add(task.LineUsage, r.Agent.Provider+", "+r.Usage.Summary())
	}
	if r.Report != nil {
		comment.Add(task.LineSays, r.Report.Summary)
	}
	addReported(&comment, r)
	comment.Add(task.LineRisks, risksText(r))
	comment.Add(task.LineNext, r.Next)
	return comment.Format()
}

// recoveryComment returns the comment that recovery leaves on the task of a dead run. next may be empty.
func recoveryComment(c Claim, r Result, reason, next string) string {
	comment := task.RunComment{Run: c.Run, Attempt: strconv.Itoa(c.Attempt), State: task.CommentRecovered}
	comment.Add(task.LineReason, reason)
	comment.Add(task.LineChanged, changedText(r))
	addReported(&comment, r)
	comment.Add(task.LineRisks, risksText(r))
	comment.Add(task.LineNext, next)
	return comment.Format()
}

// sharedDenials returns what a task may say of what the run was denied.
func sharedDenials(r Result, secrets redact.Filter) []string {
	lines := denials.Shared(r.Denied, r.DeniedOmitted, r.Run)
	for i, line := range lines {
		lines[i] = ui.Line(clipped(secrets.Redact(line)))
	}
	return lines
}

func addReported(comment *task.RunComment, r Result) {
	for _, e := range r.Reported {
		comment.Add(task.LineReported, fmt.Sprintf("%s %s %q", e.Kind(), e.ID, e.Title()))
	}
}

// closeReason filters the work and the risks separately, so that no filter can remove what divides them.
func closeReason(r Result, filter func(string) string) string {
	return task.CloseReason(filter(ui.Line("Changed: "+changedText(r)+"; Checks: "+checksText(r))), filter(ui.Line(risksText(r))))
}

func changedText(r Result) string {
	withDigests := make([]string, len(r.Files))
	for i, f := range r.Files {
		withDigests[i] = f.String()
	}
	text := cmp.Or(ui.Summarize(withDigests), ui.Summarize(r.Changed), "nothing")
	if c := r.Commit; c != nil {
		text += fmt.Sprintf(" (commit %s on %s, from %s)", c.ID, c.Branch, c.Base)
	}
	return text
}

func checksText(r Result) string {
	var parts []string
	for _, c := range r.Checks {
		parts = append(parts, "`"+c.Command+"` "+c.Outcome())
	}
	return cmp.Or(ui.Summarize(parts), task.NoChecksRun)
}

func risksText(r Result) string {
	var parts []string
	for _, f := range r.OtherFindings() {
		if f.Code != finding.LoginExpiring { // That is the operator's concern, and says nothing about the work.
			parts = append(parts, f.Error())
		}
	}
	if r.Report != nil && r.Report.Risks != "" {
		parts = append(parts, "the worker says: "+r.Report.Risks)
	}
	return cmp.Or(ui.Summarize(parts), task.NoRisks)
}

// outcomeFilter returns a function that removes secrets and pasted logs from text that goes to the task.
// A worker's reports were filtered when it sent them, but it also chooses the names of
// files and hosts, and an agent's error. detail is that of the verdict. The run's own
// record keeps the whole text.
func outcomeFilter(detail string, r Result, secrets redact.Filter) func(string) string {
	// Each part is judged alone, so that the evidence beside it is not withheld with it.
	parts := append([]string{detail}, r.Changed[:min(len(r.Changed), ui.MaxNamed)]...)
	parts = slices.Concat(parts, r.Tests.Lines(ui.MaxNamed), r.EntryPoints)
	for _, f := range r.Findings {
		parts = append(parts, f.Error())
	}
	var pairs []string
	for _, part := range parts {
		if kept := clipped(secrets.Withhold(part)); kept != part {
			pairs = append(pairs, ui.Line(part), ui.Line(kept))
		}
	}
	withhold := strings.NewReplacer(pairs...)
	return func(text string) string {
		lines := strings.Split(withhold.Replace(text), "\n")
		for i, line := range lines {
			lines[i] = secrets.Redact(line)
		}
		return strings.Join(lines, "\n")
	}
}

// clipped shortens text to the maximum length of a report's field.
func clipped(text string) string {
	if len(text) <= report.MaxText {
		return text
	}
	return strings.ToValidUTF8(text[:report.MaxText], "") + "…"
}
