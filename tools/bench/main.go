// Bench times agentflow beside its peers. README.md in this folder gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentflow/internal/base/fsutil"
)

func main() {
	clientMain()
	agentflow := flag.String("agentflow", "bin/agentflow", "the `program` to measure")
	rounds := flag.Int("rounds", 200, "how often each command is timed")
	only := flag.String("only", "", "run only these `parts`, with commas between: "+strings.Join(partNames(), ", "))
	flag.Parse()
	if err := run(*agentflow, *only, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(agentflow, only string, rounds int) (err error) {
	if rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	chosen := partNames()
	if only != "" {
		chosen = strings.Split(only, ",")
	}
	for _, name := range chosen {
		if !slices.Contains(partNames(), name) {
			return fmt.Errorf("no part is called %q", name)
		}
	}
	if agentflow, err = filepath.Abs(agentflow); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fsutil.RemoveAll(dir)) }()
	r, err := newRig(dir)
	if err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d CPUs, uid %d, %d rounds\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), os.Geteuid(), rounds)
	for _, p := range parts {
		if !slices.Contains(chosen, p.name) {
			continue
		}
		text, err := p.measure(r, ctx, agentflow, rounds)
		if err != nil {
			return err
		}
		fmt.Printf("\n%s\n\n%s", p.title, text)
	}
	return nil
}

// A part is one or more tables under a title.
type part struct {
	name, title string
	measure     func(r rig, ctx context.Context, agentflow string, rounds int) (string, error)
}

func partNames() (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

var parts = []part{
	{"start", "Start `true` in a sandbox", rig.startUp},
	{"manifest", "Start it with a manifest and skills", rig.withSkills},
	{"repository", "Start it in a large repository", rig.inRepository},
	{"private", "Make a private copy of a large repository", rig.privateCopies},
	{"inside", "Work inside the sandbox", rig.workInside},
	{"observe", "Observe what a worker is denied, in processor time", rig.observing},
	{"memory", "Hold an idle worker", rig.idleMemory},
	{"proxy", "Connect and download through the proxy", func(r rig, ctx context.Context, agentflow string, rounds int) (string, error) {
		connections, downloads, err := r.measureProxies(ctx, agentflow, rounds, downloadBytes)
		if err != nil {
			return "", err
		}
		return proxyTable(connections, downloads, downloadBytes), nil
	}},
	{"skills", "Verify approved skills", func(r rig, ctx context.Context, agentflow string, rounds int) (string, error) {
		return r.verifications(ctx, agentflow, min(1000, 10*rounds), rounds)
	}},
	{"pull", "Pull one task", func(r rig, ctx context.Context, agentflow string, rounds int) (string, error) {
		pulls, err := r.pulls(ctx, agentflow, max(1, rounds/pullEvery))
		if err != nil {
			return "", err
		}
		return table(pulls), nil
	}},
	{"status", "Status and explain", func(r rig, ctx context.Context, agentflow string, rounds int) (string, error) {
		return r.statuses(ctx, agentflow, min(50, 1+rounds), max(1, rounds/pullEvery))
	}},
	{"history", "Refresh and search the history", func(r rig, ctx context.Context, agentflow string, rounds int) (string, error) {
		return r.histories(ctx, agentflow, min(1000, 5*rounds), rounds)
	}},
	{"wait", "Wait for a quiet worker, and for one that prints 1 GiB", func(r rig, ctx context.Context, agentflow string, rounds int) (string, error) {
		return r.waitingTables(ctx, agentflow, time.Duration(rounds)*idlePerRound, floodBytes)
	}},
}
