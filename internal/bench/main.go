// Bench times agentflow beside its peers. docs/benchmarks.md gives the method.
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

	"agentflow/internal/fsutil"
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
		text, err := p.measure(ctx, r, agentflow, rounds)
		if err != nil {
			return err
		}
		fmt.Print(text)
	}
	return nil
}

// A part is one or more tables under their titles.
type part struct {
	name    string
	measure func(ctx context.Context, r rig, agentflow string, rounds int) (string, error)
}

func partNames() (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

var parts = []part{
	{"start", goals("Start `true` in a sandbox", rig.startUp)},
	{"manifest", goals("Start it with a manifest and skills", rig.withSkills)},
	{"repository", goals("Start it in a large repository", rig.inRepository)},
	{"inside", goals("Work inside the sandbox", rig.workInside)},
	{"memory", goals("Hold an idle worker", rig.idleMemory)},
	{"proxy", func(ctx context.Context, r rig, agentflow string, rounds int) (string, error) {
		connections, downloads, err := r.measureProxies(ctx, agentflow, rounds, downloadBytes)
		if err != nil {
			return "", err
		}
		return "\nConnect and download through the proxy\n\n" + proxyTable(connections, downloads, downloadBytes), nil
	}},
	{"skills", func(ctx context.Context, r rig, agentflow string, rounds int) (string, error) {
		text, err := r.verifications(ctx, agentflow, min(1000, 10*rounds), rounds)
		return "\nVerify approved skills\n\n" + text, err
	}},
	{"pull", func(ctx context.Context, r rig, agentflow string, rounds int) (string, error) {
		pulls, err := r.pulls(ctx, agentflow, max(1, rounds/pullEvery))
		if err != nil {
			return "", err
		}
		return "\nPull one task\n\n" + table(pulls), nil
	}},
	{"status", func(ctx context.Context, r rig, agentflow string, rounds int) (string, error) {
		text, err := r.statuses(ctx, agentflow, min(50, 1+rounds), max(1, rounds/pullEvery))
		return "\nStatus and explain\n\n" + text, err
	}},
	{"history", func(ctx context.Context, r rig, agentflow string, rounds int) (string, error) {
		text, err := r.histories(ctx, agentflow, min(1000, 5*rounds), rounds)
		return "\nRefresh and search the history\n\n" + text, err
	}},
	{"wait", func(ctx context.Context, r rig, agentflow string, rounds int) (string, error) {
		text, err := r.waitingTables(ctx, agentflow, time.Duration(rounds)*idlePerRound, floodBytes)
		return "\nWait for a quiet worker, and for one that prints 1 GiB\n\n" + text, err
	}},
}
