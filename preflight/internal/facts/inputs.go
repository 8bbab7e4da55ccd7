package facts

import (
	"fmt"
	"io"
	"math"
	"os"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/preflight/internal/paths"
)

// An input is a file that the manifest or the task hands to the worker.
type input struct {
	paths.Resolved
	// want is the byte count in the manifest, if it gives one.
	want     *int64
	fromTask bool
	// transcript names the agent whose conversation the file holds, or is "".
	transcript string
	readErr    error
}

// inputs are the inputs after they were read.
type inputs struct {
	list []input
	// files holds the size and digest of each usable input.
	files []job.File
	// reads holds the same files as read paths, because an input is a read grant too.
	reads []paths.Resolved
}

// listInputs follows the paths of the manifest's inputs and of the task's.
func listInputs(s Settings, ofTask []string) (list []input) {
	for i, in := range s.Manifest.Inputs {
		list = append(list, input{Resolved: s.Origin("inputs", i).Entry(in.Path).Resolve(s.Project.Workspace), want: in.Bytes})
	}
	for _, r := range paths.ResolveAll(s.Project.Workspace, taskEntries("inputs", ofTask)) {
		list = append(list, input{Resolved: r, fromTask: true})
	}
	return list
}

// readInputs hashes each input, and looks at whether it is an agent's transcript.
func readInputs(s Settings, list []input) inputs {
	out, seen := inputs{list: list}, map[string]bool{}
	fits := inputBytes(list) <= s.Manifest.Budget.InputBytes
	for i := range list {
		in := &list[i]
		rel, inside := fsutil.Rel(s.Project.Workspace, in.Real)
		if !in.regular() || in.fromTask && !inside || seen[in.Real] {
			continue
		}
		seen[in.Real] = true
		if !inside {
			rel = in.Real
		}
		file := job.File{Path: rel, Size: in.Info.Size()}
		switch {
		case paths.Reserved(in.Real): // Reading under /proc may never end.
		case fits:
			head := &headBuffer{}
			file.Sum, in.readErr = fsutil.Hash(in.Real, head)
			in.transcript = transcriptOf(in.Real, head.kept)
		default:
			in.transcript = transcriptOf(in.Real, readStart(in.Real))
		}
		out.files, out.reads = append(out.files, file), append(out.reads, in.Resolved)
	}
	return out
}

// A headBuffer keeps the first transcriptHead bytes that are written to it, and drops the rest.
type headBuffer struct{ kept []byte }

func (h *headBuffer) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), transcriptHead-len(h.kept))]...)
	return len(p), nil
}

// readStart returns the start of an input that is over the budget. That is quick to read, and
// enough to recognise a transcript, for which raising the budget would not help.
func readStart(name string) []byte {
	f, _, err := fsutil.OpenRegular(os.OpenFile, name)
	if err != nil {
		return nil
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 128<<10)) // The launch is refused either way.
	return head
}

func (in input) regular() bool { return in.Info != nil && in.Info.Mode().IsRegular() }

// inputBytes returns the total size of the inputs. A file that is listed twice counts once.
func inputBytes(list []input) (total int64) {
	counted := map[string]bool{}
	for _, in := range list {
		if in.regular() && !counted[in.Real] {
			counted[in.Real] = true
			total += min(in.Info.Size(), math.MaxInt64-total)
		}
	}
	return total
}

// checkInputs refuses an input that is unusable, a transcript or of the wrong size, and a total over the budget.
func checkInputs(s Settings, list []input) (out finding.List) {
	for _, in := range list {
		add := func(code, problem, next string) {
			out = append(out, in.Finding(code, fmt.Sprintf("%q %s", in.Text, problem), next))
		}
		switch {
		case in.Err != nil:
			out = append(out, in.Unresolved())
		case in.fromTask && !fsutil.Within(s.Project.Workspace, in.Real):
			add(finding.InputOutsideWorkspace, "leads outside the workspace", "a task cannot widen a grant: copy the file in, or list it in the manifest")
		case in.Info == nil:
			add(finding.InputMissing, "does not exist", "create it, or correct the path")
		case !in.regular():
			add(finding.InputNotRegular, "is not a regular file", "list exact files; a folder belongs under read")
		case in.readErr != nil:
			add(finding.InputUnreadable, "cannot be read: "+in.readErr.Error(), "correct its permissions")
		case in.transcript != "":
			add(finding.InputTranscript, "is a transcript of "+in.transcript, "give the worker a short summary of what it needs instead")
		}
		if in.regular() && in.want != nil && *in.want != in.Info.Size() {
			add(finding.InputSizeMismatch, fmt.Sprintf("has %d bytes, not %d", in.Info.Size(), *in.want), "restore the file, or correct its bytes")
		}
	}
	if total, limit := inputBytes(list), s.Manifest.Budget.InputBytes; total > limit {
		out = append(out, s.Origin("inputs", -1).Finding(finding.InputTooLarge,
			fmt.Sprintf("%d bytes in all, and budget.input_bytes is %d", total, limit), "list only what this task needs, or raise the budget"))
	}
	return out
}
