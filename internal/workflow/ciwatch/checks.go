package ciwatch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"
)

// A checkState is what a check's result means for the task.
type checkState int

const (
	unknown checkState = iota
	running
	succeeded
	// skipped neither prevents a pass nor counts towards one.
	skipped
	failed
)

// A check is a check run, a commit status, or a workflow run whose state none of its jobs shows. Its
// text comes from GitHub, and is not yet cleaned.
type check struct {
	// key is the same for every run of the check.
	key string
	id  int64
	// workflow is the run that a job belongs to, if that is known.
	workflow                   int64
	name, result, url, summary string
	state                      checkState
	commitStatus               bool
	// source is the app that reported a check. For a workflow run it is the repository that holds the
	// workflow, whose file is path. It is 0 if GitHub does not say.
	source int64
	path   string
	// at is when it ended, if that is known.
	at time.Time
}

func runState(status, conclusion string) (result string, _ checkState) {
	switch status {
	case "queued", "in_progress", "waiting", "requested", "pending":
		return status, running
	case "completed":
	default:
		return status, unknown
	}
	switch conclusion {
	case "success":
		return conclusion, succeeded
	case "neutral", "skipped":
		return conclusion, skipped
	case "failure", "timed_out", "cancelled", "action_required", "stale", "startup_failure":
		return conclusion, failed
	}
	return conclusion, unknown
}

func fromRun(r *github.CheckRun, source string) check {
	c := check{
		key: fmt.Sprintf("%s %q", source, r.GetName()), id: r.GetID(), name: r.GetName(), url: cmp.Or(r.GetHTMLURL(), r.GetDetailsURL()),
		summary: r.GetOutput().GetTitle() + "\n" + r.GetOutput().GetSummary(), at: r.GetCompletedAt().Time, source: r.GetApp().GetID(),
	}
	c.result, c.state = runState(r.GetStatus(), r.GetConclusion())
	return c
}

func fromStatus(s *github.RepoStatus) check {
	return check{
		key: "status " + strings.ToLower(s.GetContext()), id: s.GetID(), name: s.GetContext(), url: s.GetTargetURL(),
		summary: s.GetDescription(), at: s.GetUpdatedAt().Time, result: s.GetState(), commitStatus: true, source: appOfAvatar(s.GetAvatarURL()),
		state: map[string]checkState{"success": succeeded, "pending": running, "failure": failed, "error": failed}[s.GetState()],
	}
}

// appOfAvatar returns the id of the app whose picture is at this address, or 0. A commit status names its
// app in no other way.
func appOfAvatar(address string) int64 {
	address, _, _ = strings.Cut(address, "?")
	_, number, _ := strings.Cut(address, "/in/")
	id, _ := strconv.ParseInt(number, 10, 64) // It gives 0 for any other text.
	return id
}

func fromWorkflow(w *github.WorkflowRun) check {
	c := check{key: workflowKey(w), id: w.GetID(), name: w.GetName(), url: w.GetHTMLURL(), at: w.GetUpdatedAt().Time}
	c.result, c.state = runState(w.GetStatus(), w.GetConclusion())
	// Only a run for the pull request can be the one that a ruleset requires.
	if strings.HasPrefix(w.GetEvent(), "pull_request") {
		c.path = w.GetPath()
	}
	// A workflow from another repository has an address under /actions/required_workflows/ instead.
	if strings.Contains(w.GetWorkflowURL(), "/actions/workflows/") {
		c.source = w.GetRepository().GetID()
	}
	if c.result == "action_required" {
		c.result, c.state = "awaiting approval", running
	}
	return c
}

func workflowKey(w *github.WorkflowRun) string {
	return fmt.Sprintf("workflow %d %q", w.GetWorkflowID(), w.GetEvent())
}

// latest maps each check's key to the run that counts. That is the newest run, except that a skipped
// run never replaces one that ran.
type latest map[string]check

func (l latest) add(c check) {
	switch old, ok := l[c.key]; {
	case !ok, old.state == skipped && c.state != skipped, c.id >= old.id && (c.state != skipped || old.state == skipped):
		l[c.key] = c
	}
}

// current returns the checks that count, sorted by name. Of the runs with the same name, app, workflow
// and event, it keeps the latest. It also returns the latest run of each workflow.
func current(runs []*github.CheckRun, statuses []*github.RepoStatus, workflows []*github.WorkflowRun) (checks, workflowRuns []check) {
	jobs, wholes, suites := latest{}, latest{}, map[int64]check{}
	for _, w := range workflows {
		suites[w.GetCheckSuiteID()] = fromWorkflow(w)
		wholes.add(fromWorkflow(w))
	}
	for _, r := range runs {
		source := fmt.Sprint("app ", r.GetApp().GetID())
		whole, known := suites[r.GetCheckSuite().GetID()]
		switch newest := wholes[whole.key]; {
		case known && whole.id != newest.id && newest.state == running:
			continue // The newer run may not have made this job yet.
		case known:
			source = whole.key
		case r.GetApp().GetSlug() == actionsApp:
			// The job's workflow is unknown, so the job replaces only jobs of its own suite.
			source = fmt.Sprint("suite ", r.GetCheckSuite().GetID())
		}
		job := fromRun(r, source)
		job.workflow = whole.id
		jobs.add(job)
	}
	// A workflow can be waiting or failed while none of its jobs is, and then counts as a check
	// itself. A successful workflow never counts: only its jobs do.
	kept := slices.Collect(maps.Values(jobs))
	for _, whole := range wholes {
		explains := func(job check) bool { return job.workflow == whole.id && job.state == whole.state }
		if whole.state != succeeded && !slices.ContainsFunc(kept, explains) {
			jobs.add(whole)
		}
	}
	for _, s := range statuses {
		jobs.add(fromStatus(s))
	}
	return jobs.sorted(), wholes.sorted()
}

func (l latest) sorted() []check {
	return slices.SortedFunc(maps.Values(l), func(a, b check) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.key, b.key)) })
}
