package main

import (
	"syscall"
	"testing"
)

func TestSilence(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.start("launch", "--silence", "3s", "--", "sh", "-c", "for i in 1 2 3 4 5 6 7 8; do echo >&2; sleep 0.5; done").exits(0)
	r := p.start("launch", "--json", "--silence", "1s", "--", "sleep", "300").exits(124).leavesNoProcess().result()
	want(t, "reason", r.Reason, "the worker printed nothing for 1s, the limit on silence")
}

func TestSuspendedLauncherStillEndsItsWorker(t *testing.T) {
	t.Parallel()
	p := newProject(t, "out/.keep", "", "agentflow.yaml", "write: out\ncommand: trap 'touch out/told; exit 0' TERM; echo READY; sleep 300 & wait\n")
	c := p.start("launch", "--json", "--deadline", "3s")
	c.await("READY").signal(syscall.SIGSTOP)
	eventually(t, "the worker is told to stop", func() bool { return p.copyHas("out/told") })
	want(t, "reason", c.signal(syscall.SIGCONT).exits(124).result().Reason, "the worker ran past the deadline of 3s")
}

func TestSuspendedLauncherDoesNotInventSilence(t *testing.T) {
	t.Parallel()
	p := newProject(t, "out/.keep", "", "agentflow.yaml",
		"write: out\ncommand: echo READY; for i in 1 2 3 4 5 6 7 8; do sleep 0.4; echo $i; done; touch out/late; read go\n")
	c := p.start("launch", "--silence", "2s")
	c.await("READY").signal(syscall.SIGSTOP)
	eventually(t, "the limit on silence has passed", func() bool { return p.copyHas("out/late") })
	c.signal(syscall.SIGCONT).await("8\n").send("go").exits(0)
}
