package wait

import (
	"context"
	"errors"
	"slices"
	"time"

	"agentflow/internal/run/contract"
)

// This file keeps what was there before a command from counting as that command's success.

// needsChange reports whether a predicate compares its file with an earlier state. A file that
// merely continues to exist is not progress, and is not a command's success.
func needsChange(p contract.Predicate, role string, hasCommand bool) bool {
	return p.Kind == contract.Changed || p.Kind == contract.File && (role == contract.Progress || role == contract.Success && hasCommand)
}

// noteFiles notes the state of each file that must change. If such a file was written during
// the present tick of its file system's clock, it waits for the next tick. A rewrite could
// otherwise leave the file's size and time as they are.
func (w *watch) noteFiles(ctx context.Context) {
	w.pollNow(ctx, func(p *condition) bool { return p.needsChange })
	for _, p := range w.conditions {
		if p.stamp == nil {
			continue
		}
		written, clockTick := time.Unix(0, p.stamp.Modified), 20*time.Millisecond
		if written.Nanosecond() == 0 {
			clockTick += 2 * time.Second // FAT counts in twos of seconds, and HFS+ in seconds.
		}
		if age := time.Since(written); age >= 0 && age < clockTick {
			select {
			case <-ctx.Done():
			case <-time.After(clockTick - age):
			}
		}
	}
}

var errOldServer = errors.New("a server answered there before the command started, and has not stopped since")

// noteServers sets oldServers if the success predicates all test servers that answer already.
// Such predicates would otherwise stop the command at once. A server that answers beside a predicate
// which does not hold yet is only a precondition, such as a database.
func (w *watch) noteServers(ctx context.Context) {
	isNoServer := func(p contract.Predicate) bool { return p.Kind != contract.TCP && p.Kind != contract.HTTP }
	if len(w.Argv) == 0 || len(w.Success) == 0 || slices.ContainsFunc(w.Success, isNoServer) {
		return
	}
	// A host that is still down may never answer, and must not delay the command.
	ctx, cancel := context.WithTimeout(ctx, min(w.Timeout, time.Second))
	defer cancel()
	for _, p := range w.Success {
		if answers, _ := w.evaluate(ctx, &condition{Predicate: p}); !answers {
			return
		}
	}
	w.oldServers.Store(true)
}

// discountOldServer returns a poll's result, or errOldServer if only an old server can have given it.
// Once a server has failed to answer, the next one that answers is new.
func (w *watch) discountOldServer(p *condition, holds bool, err error) (bool, error) {
	if p.role != contract.Success || err != nil || !w.oldServers.Load() {
		return holds, err
	}
	if holds {
		return false, errOldServer
	}
	w.oldServers.Store(false)
	return false, nil
}
