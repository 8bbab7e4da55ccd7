package launcher

import (
	"agentflow/internal/base/finding"
	"agentflow/internal/history/summaries"
)

// summarize leaves a task's run in the history, where it outlasts its record.
func (l *launch) summarize() {
	if l.result.Task != "" && l.result.State != Refused {
		l.warn(finding.HistoryUnwritable, summaries.KeepRun(l.stateDir, l.record, l.screen))
	}
}
