package observe

import (
	"fmt"
	"io"
	"net/netip"
	"slices"
	"testing"
	"time"

	"agentflow/internal/job"
	"agentflow/internal/network/hosts"
	"agentflow/internal/network/proxy"
	"agentflow/internal/run/denials"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A faultyBox denies every file. It hangs at /w/hang and panics at /w/panic, as a real one cannot be made to.
type faultyBox struct {
	attempts chan sandbox.Attempt
	release  chan struct{}
}

func (b faultyBox) Observe() <-chan sandbox.Attempt { return b.attempts }
func (faultyBox) Dir() string                       { return "/w" }
func (faultyBox) Home() string                      { return "/private" }

func (faultyBox) Listeners() ([]netip.AddrPort, func() map[uint16]bool) { return nil, nil }

func (b faultyBox) Outcome(a sandbox.Attempt) sandbox.Outcome {
	switch a.Path {
	case "/w/hang":
		<-b.release
	case "/w/panic":
		panic("a fault")
	}
	return sandbox.Outcome{Path: a.Path, Denied: true}
}

func start(t *testing.T, refused []proxy.Denial, attempts ...sandbox.Attempt) *Observer {
	box := faultyBox{make(chan sandbox.Attempt, len(attempts)), make(chan struct{})}
	t.Cleanup(func() { close(box.release) })
	for _, a := range attempts {
		box.attempts <- a
	}
	place := &job.Place{Boundary: workspace.Boundary{Survey: &workspace.Survey{Root: "/w"}}}
	allowed, err := hosts.Parse("192.0.2.2:80")
	if err != nil {
		t.Fatal(err)
	}
	return Start(Config{
		Box: box, Hosts: func() []proxy.Denial { return refused }, Job: &job.Job{Project: job.Project{Workspace: "/w"}, Place: place, Network: hosts.List{allowed}}, Place: place,
		Home: func() string { return "/home/me" }, By: denials.ByWorker, Tell: func(denials.Denied, bool) {},
	})
}

func finish(o *Observer) (lines []string) {
	found, _ := o.Finish(Log{})
	for _, f := range found {
		lines = append(lines, f.String())
	}
	return lines
}

func write(path string) sandbox.Attempt { return sandbox.Attempt{Op: sandbox.OpWrite, Path: path} }

func TestAFaultyObserverHoldsNothingUp(t *testing.T) {
	defer func(was time.Duration) { finishWithin = was }(finishWithin)
	finishWithin = time.Second
	for _, fault := range []string{"/w/hang", "/w/panic"} {
		o := start(t, nil, write("/w/before"), write(fault))
		for n := range 10 * maxMessages {
			_, _ = io.WriteString(o.Output(), fmt.Sprintf("cat: %d: Permission denied\n", n))
		}
		if got := finish(o); !slices.Equal(got, []string{"write before"}) {
			t.Errorf("after %s: got %q", fault, got)
		}
	}
}

func TestHowConnectionsAreListed(t *testing.T) {
	connect := func(address string) sandbox.Attempt {
		return sandbox.Attempt{Op: sandbox.OpConnect, Address: netip.MustParseAddrPort(address)}
	}
	refused := []proxy.Denial{{Host: "a.test", Entry: "a.test"}, {Host: "b.test", Port: 22, Entry: "b.test:22"}}
	got := finish(start(t, refused, connect("192.0.2.2:80"), connect("198.18.0.2:443"),
		connect("192.0.2.1:5432"), connect("192.0.2.1:5432"), connect("[fe80::1]:80"), connect("127.0.0.1:9")))
	if want := []string{"connect to 192.0.2.1:5432", "connect to a.test", "connect to b.test:22"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
