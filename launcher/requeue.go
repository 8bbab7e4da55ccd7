package launcher

import (
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

// notePulled comes before the claim, so that it holds for whoever recovers the run.
func (l *launch) notePulled() {
	if l.Pulled {
		l.note("pulled", nil)
	}
}

// mayRequeue reports whether the task of a dead run can go on with nobody looking
// at it first: a pull launched it, it has an attempt left, and its worker
// neither touched control files nor reported findings.
func (r *recovery) mayRequeue(c Claim) bool {
	var planned Summary
	trespass := slices.ContainsFunc(r.result.Findings, func(f finding.Finding) bool {
		return f.Code == finding.ControlFileChanged || f.Code == finding.ControlFileCreated
	})
	return r.past.Last("pulled", nil) && r.past.Last("planned", &planned) && c.Attempt < planned.Attempts && !trespass && !r.hasFindings()
}

// requeued counts the attempt, so that a task which kills its launcher comes to an end.
func (r *recovery) requeued(c Claim, report *Recovery) Outcome {
	report.Reason, report.Next = "its launcher died before the work was judged, and the next pull goes on from that work", ""
	o := r.screened(Outcome{Status: StatusOpen, Attempts: c.Attempt, Evidence: r.unfinishedWork(), Comment: fmt.Sprintf(
		"agentflow run %s, attempt %d: recovered\nReason: %s\nChanged: %s\nRisks: %s", c.Run, c.Attempt, report.Reason, ui.Line(r.changedText()), ui.Line(r.risksText()),
	)})
	r.warn(finding.RecordFailed, r.record.Intend("finishing", o))
	return o
}
