package verdict

import (
	"context"
	"testing"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/run/wait"
)

func TestWhenAFailingProviderIsAtFault(t *testing.T) {
	for name, c := range map[string]struct {
		ending string
		end    wait.Ending
		want   bool
	}{
		"the agent gave up":         {agent.Failed, wait.Ending{Exited: true}, true},
		"and its status was listed": {agent.Failed, wait.Ending{Exited: true, Cause: wait.Failure{Held: true}}, true},
		"it finished its turn":      {agent.Completed, wait.Ending{Exited: true}, false},
		"it crashed":                {agent.CutOff, wait.Ending{Exited: true}, false},
		"a predicate stopped it":    {agent.Failed, wait.Ending{Cause: wait.Failure{Held: true}}, false},
		"a person stopped it":       {agent.Failed, wait.Ending{Cause: context.Canceled}, false},
		"it waited in silence":      {agent.CutOff, wait.Ending{Cause: wait.Limit{Name: "silence", Value: 10 * time.Minute}}, true},
		"it had used its time up":   {agent.Failed, wait.Ending{Cause: wait.Limit{Name: "deadline", Value: time.Hour}}, false},
	} {
		w := Worker{Ending: c.end, Agent: &agent.Result{Ending: c.ending}}
		if got := w.ProviderIsAtFault(8*time.Minute, time.Second); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAnOldFailureDoesNotExcuseAHang(t *testing.T) {
	for name, c := range map[string]struct {
		limit, sinceLatest time.Duration
		want               bool
	}{
		"it was still retrying":   {time.Hour, time.Minute, true},
		"it had gone on":          {time.Hour, 5 * time.Minute, false},
		"under a short limit too": {time.Minute, time.Minute, false},
	} {
		w := Worker{Ending: wait.Ending{Cause: wait.Limit{Name: "silence", Value: c.limit}}}
		if got := w.ProviderIsAtFault(c.limit, c.sinceLatest); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
