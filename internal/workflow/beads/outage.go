package beads

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/hosttool"
)

const (
	// restartTime is how long to wait for a server that answered before and is now down.
	restartTime   = 30 * time.Second
	retryInterval = time.Second
)

// transient reports whether a call failed because a Dolt server went away or aborted a transaction. bd
// has one exit status for all failures, so only its message can tell.
func transient(err error) bool {
	return hosttool.Status(err) == 1 && slices.ContainsFunc([]string{
		"server unreachable", "circuit breaker", "connection refused", "connection reset", "broken pipe", "i/o timeout",
		"bad connection", "invalid connection", "lost connection", "gone away", "unexpected eof", "indeterminate",
		"database is read only", "serialization failure", "transaction rolled back", "server degraded", "likely degraded",
	}, func(words string) bool { return strings.Contains(strings.ToLower(err.Error()), words) })
}

// unsent reports whether bd failed before it could have written anything.
func unsent(err error) bool { return strings.Contains(err.Error(), "failed to open database") }

// retry repeats try while its failure is transient. It does not wait for a store that has never
// answered. After it has given up once, it does not wait again until a call succeeds.
func (bd *client) retry(ctx context.Context, try func() error) error {
	var doubt error
	for end := time.Now().Add(bd.patience); ; {
		err := try()
		switch {
		case err == nil:
			bd.answering.Store(true)
			return nil
		case doubt != nil && hosttool.Status(err) == guardMismatch:
			return doubt // The guard may have failed on this call's own write.
		case !transient(err) || !bd.answering.Load():
			return err
		case time.Now().After(end):
			bd.answering.Store(false)
			return err
		case !unsent(err):
			doubt = err
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}
