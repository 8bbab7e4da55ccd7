package verdict

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/network/broker"
	"agentflow/internal/run"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

func TestVerdict(t *testing.T) {
	failure := errors.New("no space")
	review := func(e *Facts, approved bool, findings int) {
		e.Rules.Role, e.Changes.Files, e.Worker.Agent = "reviewer", nil, &agent.Result{Ending: agent.Completed}
		e.Worker.Approved, e.Worker.Findings, e.Worker.Reported = approved, findings, findings
		if approved {
			e.Worker.Report = &run.Report{Kind: "approve"}
		}
	}
	failsAtBase := func(file string) BaseChecks {
		return BaseChecks{Checks: Checks{Results: []run.Check{{Passed: true}, {Command: "lint", Status: 2}}}, Files: []string{file}}
	}
	// Each case changes one thing in the facts of a task that is done.
	for name, c := range map[string]struct {
		change func(e *Facts)
		state  run.EndState
		status int
		reason string
	}{
		"done":                     {func(*Facts) {}, run.Done, 0, "every check passed"},
		"reported done":            {func(e *Facts) { e.Worker.Report = &run.Report{Kind: "done"} }, run.Done, 0, "every check passed"},
		"reported blocked":         {func(e *Facts) { e.Worker.Report = &run.Report{Kind: "blocked", Summary: "no key"} }, run.Blocked, 3, "no key"},
		"done but crashed":         {func(e *Facts) { e.Worker.Report, e.Worker.Status = &run.Report{Kind: "done"}, 9 }, run.Failed, 1, "status 9"},
		"stopped after its report": {func(e *Facts) { e.Worker.Report, e.Worker.Met = &run.Report{Kind: "done"}, true }, run.Done, 0, "success predicate held and every check"},
		"stopped with no report":   {func(e *Facts) { e.Worker.Met = true }, run.Failed, 1, "neither exited 0"},
		"listed status, no report": {func(e *Facts) { e.Worker.Met, e.Worker.Exited, e.Worker.Status = true, true, 3 }, run.Failed, 1, "neither exited 0"},
		"success, no change":       {func(e *Facts) { e.Worker.Met, e.Worker.Exited, e.Changes.Files = true, true, nil }, run.Failed, 1, "changed nothing"},
		"blocked, so no success": {func(e *Facts) {
			e.Worker.Report, e.Worker.Cause = &run.Report{Kind: "blocked", Summary: "no key"}, wait.Failure{}
		}, run.Blocked, 3, "no key"},
		"failure despite a report": {func(e *Facts) {
			e.Worker.Report, e.Worker.Cause = &run.Report{Kind: "blocked"}, wait.Failure{Reason: "held", Held: true}
		}, run.Failed, 1, "held"},
		"no change":                 {func(e *Facts) { e.Changes.Files = nil }, run.Failed, 1, "changed nothing"},
		"control file":              {func(e *Facts) { e.Changes.ControlFiles = []string{".mcp.json"} }, run.Blocked, 3, ".mcp.json"},
		"failed check":              {func(e *Facts) { e.Checks.Results[1] = run.Check{Command: "lint", Status: 2} }, run.Failed, 1, "`lint` failed with status 2"},
		"passes with the base too":  {func(e *Facts) { e.AtBase = BaseChecks{Checks: e.Checks, Files: []string{"Makefile"}} }, run.Done, 0, "also with the base's version of these files: Makefile"},
		"fails with the base":       {func(e *Facts) { e.AtBase = failsAtBase("Makefile") }, run.Blocked, 3, "`lint` passes only with the work's version of these files: Makefile"},
		"the base lacks the script": {func(e *Facts) { e.AtBase = failsAtBase("t.sh"); e.AtBase.Added = e.AtBase.Files }, run.Blocked, 3, "which the work added: t.sh"},
		"the base is unknown":       {func(e *Facts) { e.AtBase = BaseChecks{Files: []string{"a", "b"}, Unknown: []string{"b"}} }, run.Blocked, 3, "not on this machine: b"},
		"the base was not run":      {func(e *Facts) { e.AtBase.Files = []string{"a"} }, run.Blocked, 3, "did not finish with the base's version"},
		"the base hangs": {func(e *Facts) {
			e.AtBase = BaseChecks{Checks: Checks{Err: wait.Limit{Name: "deadline"}}, Files: []string{"a"}}
		}, run.Blocked, 3, "did not finish"},
		"the base cannot be read": {func(e *Facts) { e.AtBase.Err = failure }, run.Failed, 1, "could not be run"},
		"missing check":           {func(e *Facts) { e.Checks.Results = e.Checks.Results[:1] }, run.Failed, 1, "not every check"},
		"no checks":               {func(e *Facts) { e.Rules.Checks, e.Checks.Results = 0, nil }, run.Blocked, 3, "no checks"},
		"checks not run":          {func(e *Facts) { e.Checks.Err = failure }, run.Failed, 1, "the checks could not be run"},
		"checks too slow":         {func(e *Facts) { e.Checks.Err = wait.Limit{Name: "deadline", Value: time.Minute} }, run.Stopped, 124, "the checks ran past"},
		"deadline":                {func(e *Facts) { e.Worker.Cause = wait.Limit{Name: "deadline", Value: time.Minute} }, run.Stopped, 124, "deadline of 1m"},
		"silence":                 {func(e *Facts) { e.Worker.Cause = wait.Limit{Name: "silence", Value: time.Minute} }, run.Stopped, 124, "nothing for 1m"},
		"out of memory, as a failure predicate held": {func(e *Facts) {
			e.Rules.Limits.Memory, e.Worker.Cause, e.Worker.Exit = 1<<30, wait.Failure{Held: true}, sandbox.Exit{OverLimit: true, Limit: sandbox.LimitMemory}
		}, run.Stopped, 124, "memory limit of 1GiB"},
		"throttled": {func(e *Facts) { e.Worker.Throttled = true }, run.Done, 0, ""},
		"throttled and late": {func(e *Facts) {
			e.Rules.Limits.CPUs, e.Worker.Throttled, e.Worker.Cause = 0.5, true, wait.Limit{Name: "deadline"}
		}, run.Stopped, 124, "CPU limit of 0.5"},
		"too many processes":          {func(e *Facts) { e.Worker.OverLimit = true }, run.Stopped, 124, "limit on processes"},
		"interrupt":                   {func(e *Facts) { e.Worker.Cause = context.Canceled }, run.Stopped, 130, "interrupted"},
		"claim lost":                  {func(e *Facts) { e.Worker.Cause = ErrClaimLost }, run.Stopped, 1, "was lost"},
		"lease lapsed":                {func(e *Facts) { e.Worker.Cause = LeaseLapse{failure} }, run.Stopped, 1, "could not be renewed"},
		"claim lost after the checks": {func(e *Facts) { e.Cancelled = ErrClaimLost }, run.Stopped, 1, "was lost"},
		"interrupt after the checks":  {func(e *Facts) { e.Cancelled = context.Canceled }, run.Stopped, 130, "interrupted"},
		"earlier work in the way":     {func(e *Facts) { e.Checks = Checks{Objection: new(Blocked("loose files", "", ""))} }, run.Blocked, 3, "loose files"},
		"unknown role, no checks":     {func(e *Facts) { *e = Facts{Rules: Rules{HasTask: true, Role: "other"}} }, run.Blocked, 3, "no checks"},
		"sweep failed":                {func(e *Facts) { e.Changes.Err = failure }, run.Failed, 1, "no space"},
		"reviewer":                    {func(e *Facts) { e.Rules.Role, e.Changes.Files = "reviewer", nil }, run.Blocked, 3, "explicit verdict"},
		"approval":                    {func(e *Facts) { review(e, true, 0) }, run.Done, 0, "approved and every check"},
		"approval, no checks":         {func(e *Facts) { review(e, true, 0); e.Rules.Checks, e.Checks.Results = 0, nil }, run.Done, 0, "approved"},
		"approval, failed check":      {func(e *Facts) { review(e, true, 0); e.Checks.Results[0].Passed = false }, run.Failed, 1, "failed with"},
		"approval, crash":             {func(e *Facts) { review(e, true, 0); e.Worker.Status = 2 }, run.Failed, 1, "status 2"},
		"approval, failed turn":       {func(e *Facts) { review(e, true, 0); e.Worker.Agent.Ending = agent.Failed }, run.Failed, 1, "did not finish"},
		"approval, interrupt":         {func(e *Facts) { review(e, true, 0); e.Worker.Cause = context.Canceled }, run.Stopped, 130, "interrupted"},
		"findings":                    {func(e *Facts) { review(e, false, 1); e.Checks.Results = nil }, run.Blocked, 3, "reported findings"},
		"findings, crash":             {func(e *Facts) { review(e, false, 1); e.Worker.Status = 2 }, run.Failed, 1, "status 2"},
		"agent without a verdict":     {func(e *Facts) { review(e, false, 0); e.Worker.Reported = 1 }, run.Failed, 1, "explicit verdict"},
		"agent that only planned":     {func(e *Facts) { review(e, false, 0); e.Rules.Role, e.Worker.Reported = "planner", 1 }, run.Done, 0, "ended cleanly"},
		"agent that only proposed":    {func(e *Facts) { e.Worker.Agent, e.Worker.Reported = &agent.Result{Ending: agent.Completed}, 1 }, run.Failed, 1, "report done"},
		"planner":                     {func(e *Facts) { *e = Facts{Rules: Rules{HasTask: true, Role: "planner"}} }, run.Done, 0, "ended cleanly"},
		"no task, no change":          {func(e *Facts) { *e = Facts{Rules: Rules{Role: "writer"}} }, run.Done, 0, "ended cleanly"},
		"no task, failure":            {func(e *Facts) { e.Rules.HasTask, e.Worker.Status = false, 42 }, run.Failed, 1, "status 42"},
		"plain status":                {func(e *Facts) { e.Rules.HasTask, e.Rules.Plain, e.Worker.Status = false, true, 42 }, run.Failed, 42, "status 42"},
		"plain, output lost":          {func(e *Facts) { e.Rules.HasTask, e.Rules.Plain, e.Worker.Lost = false, true, failure }, run.Failed, 1, "cut short"},
	} {
		e := Facts{
			Rules: Rules{HasTask: true, Role: "writer", Checks: 2}, Changes: Changes{Files: []string{"a"}},
			Checks: Checks{Results: []run.Check{{Passed: true}, {Passed: true}}},
		}
		c.change(&e)
		if v := Judge(e); v.State != c.state || v.ExitStatus != c.status || !strings.Contains(v.Reason(), c.reason) {
			t.Errorf("%s: got %+v, want %s, %d, %q", name, v, c.state, c.status, c.reason)
		}
	}
}

// The history keeps a verdict's headline for good, so it must hold nothing that a worker wrote.
func TestAHeadlineQuotesNobody(t *testing.T) {
	const quoted = "text of the worker"
	for name, f := range map[string]Facts{
		"a report":       {Worker: Worker{Report: &run.Report{Kind: "blocked", Summary: quoted}}},
		"an agent":       {Worker: Worker{Agent: &agent.Result{Ending: agent.Failed, Detail: quoted}}},
		"a predicate":    {Worker: Worker{Ending: wait.Ending{Cause: wait.Failure{Reason: "unknown", Detail: quoted}}}},
		"a provider":     {Worker: Worker{Ending: wait.Ending{Cause: BrokerStop{broker.Stop{Cause: broker.UsageLimit, Detail: quoted}}}}},
		"a file":         {Rules: Rules{HasTask: true}, Changes: Changes{ControlFiles: []string{quoted}}},
		"an entry point": {AtBase: BaseChecks{Files: []string{quoted}}},
		"an error":       {Changes: Changes{Err: errors.New(quoted)}},
	} {
		if v := Judge(f); v.Detail != quoted || strings.Contains(v.Headline, quoted) {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}
