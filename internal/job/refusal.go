package job

import (
	"agentflow/internal/finding"
	"agentflow/internal/gate"
)

// A Refusal is preflight's error. Preflight changes nothing, so it leaves the
// gate's verdict, if there is one, for the launcher to enforce.
type Refusal struct {
	Findings finding.List
	Gate     *gate.Verdict
}

func (r Refusal) Error() string { return r.Findings.Error() }
func (r Refusal) Unwrap() error { return r.Findings }
