package launcher

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

func TestVerdict(t *testing.T) {
	failure := errors.New("no space")
	review := func(e *evidence, approved bool, findings int) {
		e.role, e.changed, e.agent = "reviewer", nil, &agent.Result{Ending: agent.Completed}
		e.approved, e.findings, e.reported = approved, findings, findings
		if approved {
			e.report = &Report{Kind: "approve"}
		}
	}
	// Each case changes one thing in the evidence of a task that is done.
	for name, c := range map[string]struct {
		change func(e *evidence)
		state  State
		status int
		reason string
	}{
		"done":                     {func(*evidence) {}, Done, 0, "every check passed"},
		"reported done":            {func(e *evidence) { e.report = &Report{Kind: "done"} }, Done, 0, "every check passed"},
		"reported blocked":         {func(e *evidence) { e.report = &Report{Kind: "blocked", Summary: "no key"} }, Blocked, 3, "no key"},
		"done but crashed":         {func(e *evidence) { e.report, e.worker.Status = &Report{Kind: "done"}, 9 }, Failed, 1, "status 9"},
		"stopped after its report": {func(e *evidence) { e.report, e.worker = &Report{Kind: "done"}, ending{met: true, early: true} }, Done, 0, "success predicate held and every check"},
		"stopped with no report":   {func(e *evidence) { e.worker = ending{met: true, early: true} }, Failed, 1, "neither exited 0"},
		"listed status, no report": {func(e *evidence) { e.worker.met, e.worker.Status = true, 3 }, Failed, 1, "neither exited 0"},
		"success, no change":       {func(e *evidence) { e.worker.met, e.changed = true, nil }, Failed, 1, "changed nothing"},
		"blocked, so no success": {func(e *evidence) {
			e.report, e.worker.cause = &Report{Kind: "blocked", Summary: "no key"}, wait.Failure{}
		}, Blocked, 3, "no key"},
		"failure despite a report": {func(e *evidence) {
			e.report, e.worker.cause = &Report{Kind: "blocked"}, wait.Failure{Reason: "held", Held: true}
		}, Failed, 1, "held"},
		"no change":       {func(e *evidence) { e.changed = nil }, Failed, 1, "changed nothing"},
		"control file":    {func(e *evidence) { e.trespass = []string{".mcp.json"} }, Blocked, 3, ".mcp.json"},
		"failed check":    {func(e *evidence) { e.checks[1] = Check{Command: "lint", Status: 2} }, Failed, 1, "`lint` failed with status 2"},
		"missing check":   {func(e *evidence) { e.checks = e.checks[:1] }, Failed, 1, "not every check"},
		"no checks":       {func(e *evidence) { e.wanted, e.checks = 0, nil }, Blocked, 3, "no checks"},
		"checks not run":  {func(e *evidence) { e.checking = failure }, Failed, 1, "the checks could not be run"},
		"checks too slow": {func(e *evidence) { e.checking = wait.Limit{Name: "deadline", Value: time.Minute} }, Stopped, 124, "the checks ran past"},
		"deadline":        {func(e *evidence) { e.worker.cause = wait.Limit{Name: "deadline", Value: time.Minute} }, Stopped, 124, "deadline of 1m"},
		"silence":         {func(e *evidence) { e.worker.cause = wait.Limit{Name: "silence", Value: time.Minute} }, Stopped, 124, "nothing for 1m"},
		"out of memory, as a failure predicate held": {func(e *evidence) {
			e.limits.Memory, e.worker.cause, e.worker.Exit = 1<<30, wait.Failure{Held: true}, sandbox.Exit{OverLimit: true, Limit: sandbox.LimitMemory}
		}, Stopped, 124, "memory limit of 1GiB"},
		"throttled": {func(e *evidence) { e.worker.Throttled = true }, Done, 0, ""},
		"throttled and late": {func(e *evidence) {
			e.limits.CPUs, e.worker.Throttled, e.worker.cause = 0.5, true, wait.Limit{Name: "deadline"}
		}, Stopped, 124, "CPU limit of 0.5"},
		"too many processes":       {func(e *evidence) { e.worker.OverLimit = true }, Stopped, 124, "limit on processes"},
		"interrupt":                {func(e *evidence) { e.worker.cause = context.Canceled }, Stopped, 130, "interrupted"},
		"claim lost":               {func(e *evidence) { e.worker.cause = ErrClaimLost }, Stopped, 1, "was lost"},
		"lease lapsed":             {func(e *evidence) { e.worker.cause = errLeaseLapsed }, Stopped, 1, "could not be renewed"},
		"sweep failed":             {func(e *evidence) { e.broken = failure }, Failed, 1, "no space"},
		"reviewer":                 {func(e *evidence) { e.role, e.changed = "reviewer", nil }, Blocked, 3, "explicit verdict"},
		"approval":                 {func(e *evidence) { review(e, true, 0) }, Done, 0, "approved and every check"},
		"approval, no checks":      {func(e *evidence) { review(e, true, 0); e.wanted, e.checks = 0, nil }, Done, 0, "approved"},
		"approval, failed check":   {func(e *evidence) { review(e, true, 0); e.checks[0].Passed = false }, Failed, 1, "failed with"},
		"approval, crash":          {func(e *evidence) { review(e, true, 0); e.worker.Status = 2 }, Failed, 1, "status 2"},
		"approval, failed turn":    {func(e *evidence) { review(e, true, 0); e.agent.Ending = agent.Failed }, Failed, 1, "did not finish"},
		"approval, interrupt":      {func(e *evidence) { review(e, true, 0); e.worker.cause = context.Canceled }, Stopped, 130, "interrupted"},
		"findings":                 {func(e *evidence) { review(e, false, 1); e.checks = nil }, Blocked, 3, "reported findings"},
		"findings, crash":          {func(e *evidence) { review(e, false, 1); e.worker.Status = 2 }, Failed, 1, "status 2"},
		"agent without a verdict":  {func(e *evidence) { review(e, false, 0); e.reported = 1 }, Failed, 1, "explicit verdict"},
		"agent that only planned":  {func(e *evidence) { review(e, false, 0); e.role, e.reported = "planner", 1 }, Done, 0, "ended cleanly"},
		"agent that only proposed": {func(e *evidence) { e.agent, e.reported = &agent.Result{Ending: agent.Completed}, 1 }, Failed, 1, "report done"},
		"planner":                  {func(e *evidence) { *e = evidence{task: true, role: "planner"} }, Done, 0, "ended cleanly"},
		"no task, no change":       {func(e *evidence) { *e = evidence{role: "writer"} }, Done, 0, "ended cleanly"},
		"no task, failure":         {func(e *evidence) { e.task, e.worker.Status = false, 42 }, Failed, 1, "status 42"},
		"plain status":             {func(e *evidence) { e.task, e.plain, e.worker.Status = false, true, 42 }, Failed, 42, "status 42"},
		"plain, output lost":       {func(e *evidence) { e.task, e.plain, e.worker.lost = false, true, failure }, Failed, 1, "cut short"},
	} {
		e := evidence{task: true, role: "writer", changed: []string{"a"}, wanted: 2, checks: []Check{{Passed: true}, {Passed: true}}}
		c.change(&e)
		if v := e.judge(); v.state != c.state || v.status != c.status || !strings.Contains(v.reason, c.reason) {
			t.Errorf("%s: got %+v, want %s, %d, %q", name, v, c.state, c.status, c.reason)
		}
	}
}
