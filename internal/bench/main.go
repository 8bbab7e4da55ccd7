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
	"syscall"
	"time"

	"agentflow/internal/fsutil"
)

func main() {
	clientMain()
	agentflow := flag.String("agentflow", "bin/agentflow", "the `program` to measure")
	rounds := flag.Int("rounds", 200, "how often each command is timed")
	flag.Parse()
	if err := run(*agentflow, *rounds); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(agentflow string, rounds int) (err error) {
	if rounds < 1 {
		return errors.New("-rounds must be at least 1")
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
	benchmarks, err := r.benchmarks(agentflow)
	if err != nil {
		return err
	}
	for _, b := range benchmarks {
		results, err := r.measure(ctx, b.contenders, rounds)
		if err != nil {
			return err
		}
		fmt.Printf("\n%s\n\n%s", b.title, table(results))
	}
	connections, downloads, err := r.measureProxies(ctx, agentflow, rounds, downloadBytes)
	if err != nil {
		return err
	}
	fmt.Printf("\nConnect and download through the proxy\n\n%s", proxyTable(connections, downloads, downloadBytes))
	verified, err := r.verifications(ctx, agentflow, min(1000, 10*rounds), rounds)
	if err != nil {
		return err
	}
	fmt.Printf("\nVerify approved skills\n\n%s", verified)
	pulls, err := r.pulls(ctx, agentflow, max(1, rounds/pullEvery))
	if err != nil {
		return err
	}
	fmt.Printf("\nPull one task\n\n%s", table(pulls))
	statuses, err := r.statuses(ctx, agentflow, min(50, 1+rounds), max(1, rounds/pullEvery))
	if err != nil {
		return err
	}
	fmt.Printf("\nStatus and explain\n\n%s", statuses)
	histories, err := r.histories(ctx, agentflow, min(1000, 5*rounds), rounds)
	if err != nil {
		return err
	}
	fmt.Printf("\nRefresh and search the history\n\n%s", histories)
	waiting, err := r.waitingTables(ctx, agentflow, time.Duration(rounds)*idlePerRound, floodBytes)
	if err != nil {
		return err
	}
	fmt.Printf("\nWait for a quiet worker, and for one that prints 1 GiB\n\n%s", waiting)
	return nil
}
