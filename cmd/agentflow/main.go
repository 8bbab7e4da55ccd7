// Agentflow runs coding agents unattended: checked, confined and recorded.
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
	// Little stays in memory, so at the default the collector would run after
	// every 4 MB of assets that are read.
	debug.SetGCPercent(300)
	os.Exit(runMain())
}

// runMain turns the first signal into the end of the context, so that workers are
// stopped and claims released. An interrupted command never exits 0.
func runMain() int {
	defer early.Finish()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var received atomic.Int32
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed output must be an error to handle, and not the launcher's death.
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
