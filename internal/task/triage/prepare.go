package triage

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
	"agentflow/internal/task"
)

// Prepare checks a decision as a person typed it, and returns it ready for Decide.
// For firstCall after d.At, only the same reviewer may pull the recheck. The reason
// may hold no secret from the environment env, because all who share the tasks can read it.
//
// A secret in the reason is a finding. Every other error is a mistake in the command line.
func Prepare(d task.Decision, firstCall time.Duration, env []string) (task.Decision, error) {
	d.Reason, d.By = strings.TrimSpace(d.Reason), strings.TrimSpace(d.By)
	switch {
	case !d.Choice.Valid():
		return d, fmt.Errorf("the last word must be accept, reject, defer or duplicate, not %.40q", d.Choice)
	case d.Of != "" && d.Choice != task.Duplicate:
		return d, errors.New("--of goes with duplicate")
	case d.Reason+d.Of == "" && d.Choice != task.Accept, len(d.Reason) > report.MaxText:
		return d, fmt.Errorf("say why with --reason, in at most %d bytes", report.MaxText)
	case d.By == "" || d.By != ui.Line(d.By):
		return d, errors.New("say who decides with --actor, as a plain name")
	case firstCall < 0:
		return d, errors.New("--first-call cannot be negative; 0 gives the recheck to any reviewer")
	case firstCall > 0 && d.Choice == task.Accept:
		d.FirstCallUntil = d.At.Add(firstCall).UTC().Truncate(time.Second)
	}
	return d, CheckReason(d.Reason, env)
}

// CheckReason refuses the text of --reason if it holds a secret, such as a value from env.
func CheckReason(reason string, env []string) error {
	if err := (redact.Filter{}).WithEnv(env).Check("--reason", reason); err != nil {
		return finding.Finding{Code: finding.ReasonRejected, Problem: err.Error(), Next: "reword it, since all who share the tasks can read it"}
	}
	return nil
}
