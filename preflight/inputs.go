package preflight

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
)

type inputFacts struct {
	resolved
	// want is the byte count in the manifest, if it gives one.
	want     *int64
	fromTask bool
	// transcript names the provider whose conversation this is.
	transcript string
	readErr    error
}

func (f *facts) gatherInputs(j *job.Job) {
	for i, in := range f.manifest.Inputs {
		f.inputs = append(f.inputs, inputFacts{resolved: named{f.origin("inputs", i), in.Path}.resolve(j.Workspace), want: in.Bytes})
	}
	for _, r := range resolveAll(j.Workspace, fromTask("inputs", f.task.Inputs)) {
		f.inputs = append(f.inputs, inputFacts{resolved: r, fromTask: true})
	}
	f.inputs = slices.DeleteFunc(f.inputs, func(in inputFacts) bool { return f.onHost(in.resolved) })
	seen := map[string]bool{}
	fits := f.inputBytes() <= f.manifest.Budget.InputBytes
	for i := range f.inputs {
		in := &f.inputs[i]
		rel, inside := fsutil.Rel(j.Workspace, in.real)
		if !in.regular() || in.fromTask && !inside || seen[in.real] {
			continue
		}
		seen[in.real] = true
		if !inside {
			rel = in.real
		}
		// An input is a read grant too, and is judged as one.
		f.reads = append(f.reads, in.resolved)
		file := job.File{Path: rel, Size: in.info.Size()}
		switch {
		case reserved(in.real): // Reading under /proc may never end.
		case fits:
			head := &headBuffer{}
			file.Sum, in.readErr = fsutil.Hash(in.real, head)
			in.transcript = transcriptOf(in.real, head.kept)
		default:
			in.transcript = transcriptOf(in.real, glance(in.real))
		}
		j.Inputs = append(j.Inputs, file)
	}
}

// A headBuffer keeps as much of a file as is needed to recognise it.
type headBuffer struct{ kept []byte }

func (h *headBuffer) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), transcriptHead-len(h.kept))]...)
	return len(p), nil
}

// glance reads little, so that inputs over the budget are refused quickly, and
// still enough to tell that raising the budget would not help.
func glance(name string) []byte {
	f, _, err := fsutil.OpenRegular(os.OpenFile, name)
	if err != nil {
		return nil
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 128<<10)) // The launch is refused either way.
	return head
}

func (in inputFacts) regular() bool { return in.info != nil && in.info.Mode().IsRegular() }

// inputBytes counts a file once, however often it is listed.
func (f *facts) inputBytes() (total int64) {
	counted := map[string]bool{}
	for _, in := range f.inputs {
		if in.regular() && !counted[in.real] {
			counted[in.real] = true
			total += min(in.info.Size(), math.MaxInt64-total)
		}
	}
	return total
}

func checkInputs(f *facts) (out finding.List) {
	for _, in := range f.inputs {
		add := func(code, problem, next string) {
			out = append(out, in.finding(code, fmt.Sprintf("%q %s", in.text, problem), next))
		}
		switch {
		case in.err != nil:
			out = append(out, in.unresolved())
		case in.fromTask && !fsutil.Within(f.project.Workspace, in.real):
			add(finding.InputOutsideWorkspace, "leads outside the workspace", "a task cannot widen a grant: copy the file in, or list it in the manifest")
		case in.info == nil:
			add(finding.InputMissing, "does not exist", "create it, or correct the path")
		case !in.regular():
			add(finding.InputNotRegular, "is not a regular file", "list exact files; a folder belongs under read")
		case in.readErr != nil:
			add(finding.InputUnreadable, "cannot be read: "+in.readErr.Error(), "correct its permissions")
		case in.transcript != "":
			add(finding.InputTranscript, "is a transcript of "+in.transcript, "give the worker a short summary of what it needs instead")
		}
		if in.regular() && in.want != nil && *in.want != in.info.Size() {
			add(finding.InputSizeMismatch, fmt.Sprintf("has %d bytes, not %d", in.info.Size(), *in.want), "restore the file, or correct its bytes")
		}
	}
	if total, limit := f.inputBytes(), f.manifest.Budget.InputBytes; total > limit {
		out = append(out, f.origin("inputs", -1).finding(finding.InputTooLarge,
			fmt.Sprintf("%d bytes in all, and budget.input_bytes is %d", total, limit), "list only what this task needs, or raise the budget"))
	}
	return out
}
