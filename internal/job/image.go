package job

import (
	"fmt"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/oci/image"
	"agentflow/sandbox"
)

// An Image takes the place of the host's system folders.
type Image struct {
	image.Want
	// Cached is nil until the image is pulled and meets the demands. Until then
	// the job's environments lack the image's variables, and it must not be run.
	Cached *image.Image
}

// Unpulled reports whether the job waits for its image.
func (j *Job) Unpulled() bool { return j.Image != nil && j.Image.Cached == nil }

// imageRoot returns the folder of the unpacked image, or "" without an image. For an image that
// is not pulled or not verified, it returns a folder that does not exist.
func (j *Job) imageRoot() string {
	switch {
	case j.Image == nil:
		return ""
	case j.Unpulled():
		return filepath.Join(j.State, "not-pulled")
	}
	return image.In(j.State).Root(j.Image.Ref)
}

// explainInImage is Explain for a job with an image. The host's programs are not shown then, so it ignores them.
func (j *Job) explainInImage(e *sandbox.ProgramError) finding.Finding {
	f := finding.Finding{
		Code: finding.RequirementUnrunnable, Problem: fmt.Sprintf("%q cannot be run on the image %s: %s", e.Name, j.Image.Ref.Repository, e.Cause),
		Next: "use an image that has it on its PATH, with its interpreter; the host's programs are not shown",
	}
	switch {
	case len(j.Command) == 0 || e.Name != j.Command[0]:
	case j.Agent != nil:
		f.Code, f.Next = finding.ProviderUnrunnable, "the CLI is this machine's, so use an image with the C library or the interpreter that it needs, such as one built on Debian"
	case e.NotFound:
		f.Code = finding.CommandNotFound
	default:
		f.Code = finding.CommandUnrunnable
	}
	return f
}
