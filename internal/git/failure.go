package git

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
)

// A gitError is a finding that still carries git's exit status.
type gitError struct {
	finding.Finding
	cause error
}

func (e gitError) Unwrap() error { return e.Finding }

// Is and As reach the cause, which Unwrap would have reported a second time.
func (e gitError) Is(target error) bool { return errors.Is(e.cause, target) }
func (e gitError) As(target any) bool   { return errors.As(e.cause, target) }

// failure returns the finding for a git command that failed.
func (g Runner) failure(command string, cause error) finding.Finding {
	why := reason(cause)
	// Git has no exit status of its own for an object that it may not fetch.
	if strings.Contains(why, "promisor remote") || strings.Contains(why, "lazy fetching disabled") {
		return finding.Finding{
			Code: finding.GitObjectsMissing, Problem: "this partial clone lacks files that `git " + command + "` needs, and agentflow fetches nothing",
			Next: "fetch all of them with: git fetch --refetch --no-filter",
		}
	}
	return finding.Finding{
		Code: finding.GitFailed, Problem: fmt.Sprintf("`git %s` failed in %s: %s", command, g.dir, why), Next: "remove that cause, and try again",
	}
}

// reason returns why git failed, in one line. It leaves out git's labels, and its hints, which are
// about commands that the user did not type.
func reason(err error) string {
	failed, ok := errors.AsType[*hosttool.Error](err)
	if !ok {
		return err.Error()
	}
	var parts []string
	if failed.Status < 0 {
		parts = append(parts, failed.Err.Error())
	}
	for line := range strings.Lines(failed.Stderr) {
		line = strings.TrimRight(strings.TrimSpace(line), ".:?")
		for _, label := range []string{"fatal: ", "error: ", "warning: "} {
			line = strings.TrimPrefix(line, label)
		}
		if line != "" && !strings.HasPrefix(line, "hint") && !strings.HasPrefix(line, "[GNUPG:]") && !slices.Contains(parts, line) {
			parts = append(parts, line)
		}
	}
	const maxParts = 4
	return cmp.Or(ui.Line(strings.Join(parts[:min(len(parts), maxParts)], "; ")), failed.Err.Error())
}
