package sandbox

import (
	"errors"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/stage"
)

// Salvage finishes Close for a Box whose program was killed. It publishes the changes to files that
// were granted one by one, and removes the Box's Spec.Private. After the finding "publish-failed",
// that folder is kept. No process of the Box may be alive.
func Salvage(private string) error {
	if err := stage.Salvage(private); err != nil {
		return errors.Join(publishError(private, err), removeCgroups(private))
	}
	return Discard(private)
}

func publishError(private string, err error) error {
	return finding.Finding{
		Code: finding.PublishFailed, Problem: "the worker's files could not all be put in place: " + err.Error(),
		Next: "remove that cause, and take the files from " + private,
	}
}

// Profile returns the mounts or the profile that the box applied for spec.
func (b *Box) Profile(spec Spec) (string, error) { return b.text(spec) }
