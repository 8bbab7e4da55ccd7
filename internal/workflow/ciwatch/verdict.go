package ciwatch

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// maxNamed is how many checks a record or a diagnosis names.
const maxNamed = 20

// A snapshot is a pull request and the checks of its head, at one moment.
type snapshot struct {
	pull
	// workflows holds the latest run of each workflow, and required what the base branch requires.
	checks, workflows []check
	required          []requirement
}

func (s snapshot) with(o checkState) []check {
	return slices.DeleteFunc(slices.Clone(s.checks), func(c check) bool { return c.state != o })
}

func (s snapshot) digest() string {
	sum := sha256.New()
	fmt.Fprintln(sum, s.head)
	for _, c := range s.checks {
		fmt.Fprintf(sum, "%q %d %q\n", c.key, c.id, c.result)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// quiet returns how long the pull request and its checks have been unchanged, by GitHub's clock. It
// returns 0 if a check's time is unknown.
func (s snapshot) quiet() time.Duration {
	last := s.updated
	for _, c := range s.checks {
		if c.at.IsZero() || s.read.IsZero() {
			return 0
		}
		if c.at.After(last) {
			last = c.at
		}
	}
	return max(s.read.Sub(last), 0)
}

// An assessment is a state of task.CI, with the reason for it and the next step.
type assessment struct{ state, reason, next string }

// judge returns the state that follows from the checks alone. settled says that no further checks are
// expected to start. names are those of --require.
func (c cleaner) judge(s snapshot, names []string, settled bool) assessment {
	on := " on " + short(s.head)
	var absent, unproved []string
	for _, r := range append(named(names), s.required...) {
		name := c.line(r.String(), longestName)
		if found := r.candidates(s); len(found) == 0 {
			absent = append(absent, name)
		} else if !slices.ContainsFunc(found, func(c check) bool { return c.state == succeeded }) {
			unproved = append(unproved, name)
		}
	}
	absent, unproved = slices.Compact(slices.Sorted(slices.Values(absent))), slices.Compact(slices.Sorted(slices.Values(unproved)))
	switch {
	case len(s.with(failed)) > 0:
		return assessment{task.CIFailed, c.listChecks(s.with(failed)) + on, ""}
	case len(s.checks) == 0:
		return assessment{task.CIPending, "no checks have reported" + on, "if none starts, look for a merge conflict, a path filter, or a workflow that awaits approval"}
	case len(s.with(running)) > 0:
		return assessment{task.CIPending, fmt.Sprintf("%d of %d checks are unfinished%s: %s",
			len(s.with(running)), len(s.checks), on, c.listChecks(s.with(running))), ""}
	case len(absent) > 0:
		return assessment{
			task.CIPending, fmt.Sprintf("required checks have not reported%s: %s", on, ui.Some(absent, 5)),
			"if they never do, correct the base branch's rules, or drop a name of --require with --forget; these did report: " + c.listChecks(s.checks),
		}
	case !settled:
		return assessment{task.CIPending, "the checks" + on + " have just finished, and more may start", ""}
	case len(s.with(unknown)) > 0:
		return assessment{
			task.CIBlocked, "agentflow does not know these results" + on + ": " + c.listChecks(s.with(unknown)),
			"run those checks again",
		}
	case len(unproved) > 0:
		return assessment{task.CIBlocked, fmt.Sprintf("required checks were skipped or neutral%s: %s", on, ui.Some(unproved, 5)), "make those checks run"}
	case len(s.with(succeeded)) == 0:
		return assessment{task.CIBlocked, "every check was skipped or neutral" + on + ": " + c.listChecks(s.checks), "make a check run"}
	}
	return assessment{task.CIPassed, fmt.Sprintf("%d of %d checks succeeded%s, and none failed", len(s.with(succeeded)), len(s.checks), on), ""}
}

// listChecks names the first few checks, with their results.
func (c cleaner) listChecks(checks []check) string {
	const few = 5
	var names []string
	for _, one := range checks[:min(len(checks), few)] {
		names = append(names, fmt.Sprintf("%s (%s)", c.line(one.name, longestName), c.line(one.result, longestName)))
	}
	if len(checks) > few {
		names = append(names, fmt.Sprintf("and %d more", len(checks)-few))
	}
	return strings.Join(names, ", ")
}

func (c cleaner) names(checks []check) (names []string) {
	for _, one := range checks[:min(len(checks), maxNamed)] {
		names = append(names, c.line(one.name, longestName))
	}
	return names
}
