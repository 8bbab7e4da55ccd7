package sandbox

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"agentflow/internal/finding"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
)

// standIn runs the Seatbelt back end's supervisor, resident and staging for
// real, with Landlock in the place of sandbox-exec. Like Seatbelt, it denies
// with no namespace, and confines signals to the sandbox.
type standIn struct {
	seatbeltBackend
	// without names a protection to leave out: "files", "network" or "signals".
	without string
	// instead replaces the whole confined command.
	instead []string
}

func (standIn) private(spec Spec) string { return spec.Private }

func (s standIn) plan(r stage.Request, self string) (*layout, error) {
	l, v, err := planUnmounted(r)
	check(err)
	l.confine = supervise(r.Private, func(Spec) ([]string, error) {
		if s.instead != nil {
			return s.instead, nil
		}
		return []string{self, "stand-in", s.without, string(must(json.Marshal(v)))}, nil
	})
	return l, nil
}

func init() {
	modes["stand-in"] = func(args []string) {
		var v view.View
		check(json.Unmarshal([]byte(args[1]), &v))
		rules := []landlock.Rule{landlock.RWFiles("/dev/null"), landlock.RODirs("/etc")}
		for _, e := range v {
			switch {
			case e.Access.Writable() && e.Kind == view.Folder:
				rules = append(rules, landlock.RWDirs(e.Path).WithRefer())
			case e.Access == view.Read && e.Kind == view.Folder:
				rules = append(rules, landlock.RODirs(e.Path))
			case e.Access == view.Read && e.Kind == view.File:
				rules = append(rules, landlock.ROFiles(e.Path))
			}
		}
		if args[0] != "network" {
			check(landlock.V6.RestrictNet())
		}
		if args[0] != "signals" {
			check(landlock.Config{Scoped: llsyscall.ScopeSignal}.RestrictScoped())
		}
		if args[0] != "files" {
			check(landlock.V6.RestrictPaths(append(rules, landlock.RODirs("/proc"))...))
		}
		check(syscall.Exec(os.Args[0], []string{"agentflow", roleResident}, nil))
	}
}

func openStandIn(t *testing.T) func(Spec) *Box {
	return func(spec Spec) *Box {
		spec.Backend, spec.Processes = Seatbelt, 4096
		box, proof, err := open(context.Background(), standIn{}, spec)
		if err != nil || proof != (Proof{"blocked", "EACCES", "EACCES", "EACCES", "EACCES", false}) {
			t.Fatalf("open (this test needs Linux 6.12): %+v, %v", proof, err)
		}
		closeLater(t, box)
		return box
	}
}

func TestSupervisorOwnership(t *testing.T) { testOwnership(t, openStandIn(t)) }

func TestSupervisorLooks(t *testing.T) { testLooks(t, openStandIn(t)) }

func TestThrowawayClone(t *testing.T) { testThrowawayView(t, openStandIn(t)) }

func TestSupervisorLeavesOtherSandboxesAlone(t *testing.T) {
	other, out := start(t, openStandIn(t)(emptySpec(t)), Command{Argv: []string{"sh", "-c", "echo ready; read line"}})
	ready(t, out)
	shell(t, openStandIn(t)(emptySpec(t)), "agentflow stray")
	select {
	case <-other.Done():
		t.Error("one sandbox's sweep ended another's command")
	default:
	}
	want(t, "exit", must(other.Stop()), Exit{Status: 143})
}

func TestSupervisorRemovesThePrivateFolderAfterTheCaller(t *testing.T) {
	box := openStandIn(t)(emptySpec(t))
	shell(t, box, `touch "$HOME/file"`)
	check(box.helper.close())
	if _, err := os.Stat(box.private); !os.IsNotExist(err) {
		t.Errorf("it is left: %v", err)
	}
}

func TestKillingTheResidentIsReported(t *testing.T) {
	p, out := start(t, openStandIn(t)(emptySpec(t)), Command{Argv: []string{"sh", "-c", "kill -KILL $PPID; sleep 300"}})
	<-p.Done()
	if _, err := p.Stop(); !finding.Has(err, "survivor") {
		t.Errorf("got %v", err)
	}
	awaitEnd(t, out, out)
}

func TestProbeRefusesASandboxWithAHole(t *testing.T) {
	for _, c := range []struct {
		backend       standIn
		verdict, says string
	}{
		{standIn{without: "network"}, "connected", "reached an address that is not allowed"},
		{standIn{without: "files"}, "files-open", "could be read"},
		{standIn{without: "signals"}, "", "does not stop signals"},
		// As sandbox-exec does with a profile that it cannot compile.
		{standIn{instead: []string{"/bin/sh", "-c", "echo unbound variable >&2; exit 65"}}, "", "unbound variable"},
		{standIn{instead: []string{"/bin/true"}}, "", "own process ended"},
	} {
		spec := emptySpec(t)
		spec.Processes = 4096
		box, proof, err := open(context.Background(), c.backend, spec)
		if box != nil || proof.Verdict != c.verdict || err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: got %+v, %v", c.backend, proof, err)
		}
	}
}
