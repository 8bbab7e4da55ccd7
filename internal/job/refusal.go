package job

import (
	"agentflow/assets"
	"agentflow/internal/base/finding"
)

// A Refusal is preflight's error. Preflight changes nothing, so it leaves the
// gate's verdict, if there is one, for the launcher to enforce.
type Refusal struct {
	Findings finding.List
	Gate     *assets.Admission
}

func (r Refusal) Error() string { return r.Findings.Error() }
func (r Refusal) Unwrap() error { return r.Findings }
