//go:build darwin || standin

// On Linux, package mactest runs these tests, and the portable ones, under its stand-in.

package sandbox

import (
	"os"
	"testing"

	"agentflow/internal/base/finding"
)

func TestSupervisorLeavesOtherSandboxesAlone(t *testing.T) {
	other, out := start(t, openBox(t, emptySpec(t)), Command{Argv: []string{"sh", "-c", "echo ready; read line"}})
	ready(t, out)
	shell(t, openBox(t, emptySpec(t)), "agentflow stray")
	select {
	case <-other.Done():
		t.Error("one sandbox's sweep ended another's command")
	default:
	}
	want(t, "exit", must(other.Stop()), Exit{Status: 143})
}

func TestSupervisorRemovesThePrivateFolderAfterTheCaller(t *testing.T) {
	box := openBox(t, emptySpec(t))
	shell(t, box, `touch "$HOME/file"`)
	check(box.helper.close())
	if _, err := os.Stat(box.private); !os.IsNotExist(err) {
		t.Errorf("it is left: %v", err)
	}
}

func TestKillingTheResidentIsReported(t *testing.T) {
	p, out := start(t, openBox(t, emptySpec(t)), Command{Argv: []string{"sh", "-c", "kill -KILL $PPID; sleep 300"}})
	<-p.Done()
	if _, err := p.Stop(); !finding.Has(err, "survivor") {
		t.Errorf("got %v", err)
	}
	awaitEnd(t, out, out)
}

func TestSeatbeltLimitsNeitherMemoryNorProcessors(t *testing.T) {
	for says, limits := range map[string]Spec{"limits.memory": {Memory: 64 << 20}, "limits.cpus": {CPUs: 1}} {
		spec := limitedSpec(t, limits)
		_, _, err := Open(t.Context(), spec)
		wantUnenforceable(t, spec, err, says, "macOS")
	}
}
