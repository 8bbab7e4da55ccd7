package task

import (
	"cmp"
	"slices"
	"strings"
)

// These phrases divide what a run stores when it closes a task, so they are a stored format.
const (
	// RisksInSays comes between the summary and the risks in Evidence.Says.
	RisksInSays = "\nRisks: "
	// risksInCloseReason comes before the last part of a run's close reason.
	risksInCloseReason = "; Risks: "
	// NoRisks is that part if the run has nothing to report.
	NoRisks = "none reported"
)

// CloseReason returns the reason with which a run closes its task. work holds names that the worker
// chose, so the phrase that starts the risks is escaped there.
func CloseReason(work, risks string) string {
	return strings.ReplaceAll(work, risksInCloseReason, `\x3b`+risksInCloseReason[1:]) + risksInCloseReason + risks
}

// Summary returns the worker's own summary of a proved task, or "".
func (t Task) Summary() string {
	if !t.Proved() {
		return ""
	}
	// Says has no leading line break if the worker gave only risks.
	summary, _, _ := strings.Cut("\n"+t.Evidence.Says, RisksInSays)
	return strings.TrimSpace(summary)
}

// Risks returns the warnings of the run that proved the task, and the risks that its worker named, or "".
func (t Task) Risks() string {
	if !t.Proved() {
		return ""
	}
	_, risks, _ := strings.Cut(t.CloseReason, risksInCloseReason)
	return risks
}

// Before returns the commit that t's own work started from. For a correction or a fix, that is the
// commit of the task before it in the series, if both have the same base.
func (s Series) Before(t Task) string {
	work := t.Evidence.Work
	earlier := slices.DeleteFunc(slices.Clone(s.Tasks), func(other Task) bool {
		return !t.Amends() || other.Evidence.Run >= t.Evidence.Run || other.Evidence.Work.Commit == "" || other.Evidence.Work.Base != work.Base
	})
	if len(earlier) == 0 {
		return work.Base
	}
	return slices.MaxFunc(earlier, ByRun).Evidence.Work.Commit
}

// ByRun orders tasks by the run that finished them, oldest first.
func ByRun(a, b Task) int { return cmp.Compare(a.Evidence.Run, b.Evidence.Run) }
