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
	// restartTime is how long a server that has answered before may stay away.
	restartTime = 30 * time.Second
	askAgain    = time.Second
)

// passing reports whether a call failed because a Dolt server went away or gave
// up a transaction. bd has one exit status for all, so its words must tell.
func passing(err error) bool {
	return hosttool.Status(err) == 1 && slices.ContainsFunc([]string{
		"server unreachable", "circuit breaker", "connection refused", "connection reset", "broken pipe", "i/o timeout",
		"bad connection", "invalid connection", "lost connection", "gone away", "unexpected eof", "indeterminate",
		"database is read only", "serialization failure", "transaction rolled back", "server degraded", "likely degraded",
	}, func(words string) bool { return strings.Contains(strings.ToLower(err.Error()), words) })
}

// unsent reports whether bd failed before it could have written anything.
func unsent(err error) bool { return strings.Contains(err.Error(), "failed to open database") }

// persist repeats try while its failure is a passing one. A store that has never
// answered is not waited for, and one outage is waited for only once.
func (bd *client) persist(ctx context.Context, try func() error) error {
	var doubt error
	for end := time.Now().Add(bd.patience); ; {
		err := try()
		switch {
		case err == nil:
			bd.answering.Store(true)
			return nil
		case doubt != nil && hosttool.Status(err) == guardMismatch:
			return doubt // The guard may have failed on this call's own write.
		case !passing(err) || !bd.answering.Load():
			return err
		case time.Now().After(end):
			bd.answering.Store(false)
			return err
		case !unsent(err):
			doubt = err
		}
		select {
		case <-time.After(askAgain):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}
