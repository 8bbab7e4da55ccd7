package launcher

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/job"
	"agentflow/internal/network/broker"
	"agentflow/internal/task"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
)

func TestEvidenceWithholdsAFileNamedAfterASecret(t *testing.T) {
	const secret = "made-up-key-0123456789"
	changes := workdir.Changes{Digests: []File{{Path: "out/" + secret, Digest: "sha256:1"}}}
	var secrets redact.Filter
	for _, stored := range []bool{true, false} {
		if files := workLeft("t-1", task.Work{}, changes, secrets).Files; len(files) != 1 || strings.Contains(fmt.Sprint(files), secret) != stored {
			t.Errorf("got %v", files)
		}
		secrets = secrets.With("a key", secret)
	}
}

func TestWhichStopsUseAnAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		usage   Usage
		excused int
		want    Outcome
	}{
		"an outage in mid-work": {Usage{Stop: broker.Unavailable}, maxExcused - 1, Outcome{Status: StatusOpen, Excused: maxExcused}},
		"one too many":          {Usage{Stop: broker.Unavailable}, maxExcused, Outcome{Status: StatusOpen, Attempts: 1, Excused: maxExcused}},
		"with no answer":        {Usage{Stop: broker.UsageLimit, Unanswered: true}, maxExcused, Outcome{Status: StatusOpen, Excused: maxExcused}},
		"an expired login":      {Usage{Stop: broker.LoginFailed}, maxExcused, Outcome{Status: StatusOpen, Excused: maxExcused}},
		"the budget":            {Usage{Stop: broker.TokensUsed}, 1, Outcome{Status: StatusOpen, Attempts: 1, Excused: 1}},
	} {
		v := verdict.StoppedBy(verdict.BrokerStop{Stop: broker.Stop{Cause: c.usage.Stop}}, "the worker", "r")
		p, claim := plan{Job: &job.Job{Attempts: 2}}, Claim{Task: Task{Excused: c.excused}, Attempt: 1}
		if got, _ := outcomeOf(v, p, claim, Result{Usage: &c.usage}); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnExpiringLoginIsNoRiskOfTheWork(t *testing.T) {
	r := Result{Findings: []finding.Finding{{Code: finding.LoginExpiring, Problem: "soon"}, {Code: finding.AssetUnused, Problem: "unused"}}}
	if got := risksText(r); got != "unused" {
		t.Errorf("got %q", got)
	}
}
