package job

import (
	"agentflow/assets"
	"agentflow/internal/base/finding"
)

// A Refusal is preflight's error. Gate, which may be nil, says which assets must be
// quarantined. The launcher does that, because preflight changes nothing.
type Refusal struct {
	Findings finding.List
	Gate     *assets.Admission
}

func (r Refusal) Error() string { return r.Findings.Error() }
func (r Refusal) Unwrap() error { return r.Findings }
