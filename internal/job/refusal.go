package job

import (
	"fmt"

	"agentflow/assets"
	"agentflow/internal/finding"
	"agentflow/internal/ui"
)

// A Refusal is preflight's error. Preflight changes nothing, so it leaves the
// skills that do not match their pins for the launcher to quarantine.
type Refusal struct {
	Findings finding.List
	Tampered []Tampered
}

func (r Refusal) Error() string { return r.Findings.Error() }
func (r Refusal) Unwrap() error { return r.Findings }

// Tampered is a skill whose content is not what was pinned.
type Tampered struct {
	Skill
	Got assets.Digest
}

// Finding describes the mismatch.
func (t Tampered) Finding() finding.Finding {
	return finding.Finding{
		Code: "skill-changed", Path: t.Path,
		Problem: fmt.Sprintf("skill %q has changed since it was pinned: its digest is %s, and the lock file has %s", t.Name, t.Got, t.Digest),
		Next:    "restore it or, if you have read the change and want it, run: agentflow assets pin " + ui.Word(t.Path),
	}
}
