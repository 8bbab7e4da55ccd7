// Agentflow runs coding agents unattended: checked, confined and recorded.
//
// This package only parses flags and prints results. Each command is in the file of its name, and
// app.go lists them all.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"agentflow/cmd/agentflow/internal/early"
)

func main() {
	// The live heap is small, so with the default setting the garbage collector would run after
	// every 4 MB of assets that are read.
	debug.SetGCPercent(300)
	os.Exit(runMain())
}

// runMain runs the command line and returns the exit status. The first signal cancels the context,
// so that workers are stopped and claims are released. An interrupted command never exits 0.
func runMain() int {
	defer early.Finish()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var received atomic.Int32
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores SIGHUP, and that is respected.
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Catch SIGPIPE, so that writing to a closed output returns an error and does not kill the
	// launcher.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		received.Store(int32(number))
		cancel()
	}()
	status := (&app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}).execute(ctx, os.Args[1:])
	if number := received.Load(); number != 0 {
		return 128 + int(number)
	}
	return status
}
