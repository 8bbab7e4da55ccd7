package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// privateCopies measures how long a worker waits for a private copy of a whole repository.
func (r rig) privateCopies(ctx context.Context, agentflow string, rounds int) (string, error) {
	const full = 50_000
	n := min(full, 250*rounds)
	files := sourceFiles(n)
	// The worker prints the time, and fails unless it has the last file.
	files["agentflow.yaml"] = "command: date +ready=%s%N; test -s " + sourcePath(n-1) + "\nwrite: [.]\n"
	large, err := r.repository(ctx, "private", files)
	if err != nil {
		return "", err
	}
	contenders := []contender{
		{"agentflow", []string{agentflow, "launch"}},
		{"`git worktree add`", []string{"git", "worktree", "add", "-q", "--detach", "../worktree"}},
	}
	t, err := interleave(contenders, max(1, rounds/40), func(i int) (time.Duration, error) {
		if _, err := large.time(ctx, []string{"sh", "-c", "rm -rf ../worktree && git worktree prune && sync -f ."}); err != nil {
			return 0, err
		}
		if i == 1 {
			return large.time(ctx, contenders[i].argv)
		}
		start := time.Now()
		printed, err := large.output(ctx, contenders[i].argv...)
		if err != nil {
			return 0, err
		}
		_, rest, _ := strings.Cut(printed, "ready=")
		stamp, _, _ := strings.Cut(rest, "\n")
		ready, err := strconv.ParseInt(stamp, 10, 64)
		return time.Unix(0, ready).Sub(start), err
	})
	if err != nil {
		return "", err
	}
	ready := goal{fmt.Sprintf("Until the worker starts in a copy of %d files", n), t[0], t[1], 2}
	if n < full {
		ready.maxRatio = 0 // The goal is set for the full size alone.
	}
	return goalTable(ready), nil
}
