package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"agentflow/internal/run/contract"
	"agentflow/internal/testkit/testenv"
)

func TestTrafficCountsAsOutput(t *testing.T) {
	for _, c := range []struct {
		progress        contract.Kind
		traffic, silent time.Duration
	}{
		{contract.Output, 0, time.Minute},
		{contract.Output, 5 * time.Minute, 6 * time.Minute},
		{contract.Report, 5 * time.Minute, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			begin := time.Now()
			job := Job{Traffic: func() int64 { return int64(min(time.Since(begin), c.traffic)) }}
			job.Silence, job.Progress = time.Minute, []contract.Predicate{{Kind: c.progress}}
			w, err := newWatch(job)
			testenv.Check(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			limit, _ := errors.AsType[Limit](w.watch(ctx, nil))
			if took := time.Since(begin).Truncate(time.Second); limit.Name != "silence" || took != c.silent {
				t.Errorf("%+v: got %v after %v", c, limit, took)
			}
		})
	}
}
