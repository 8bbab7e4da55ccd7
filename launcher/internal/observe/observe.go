// Package observe finds out what the commands of one sandbox try in vain.
//
// It enforces nothing, and nothing waits for it. Its hints come from the system calls that Linux
// announces, the errors that commands print, the proxy, and the macOS system log. It checks each hint
// about a file against the sandbox's rules, and drops hints that come faster than it can check them.
package observe

import (
	"io"
	"net/netip"
	"sync/atomic"
	"time"

	"agentflow/internal/job"
	"agentflow/internal/network/proxy"
	"agentflow/internal/run/denials"
	"agentflow/sandbox"
)

const (
	// tellEvery is the pause between two reports while commands run.
	tellEvery = time.Second
	// maxMessages is how many printed errors are queued, and how many are checked between two reports.
	maxMessages = 256
	// maxSeen bounds the memory of the hints that have been checked.
	maxSeen = 10_000
)

// finishWithin is how long Finish waits. A path on a dead network disk can hang the observer.
var finishWithin = 10 * time.Second

// A Sandbox is what an Observer asks of a *sandbox.Box.
type Sandbox interface {
	Observe() <-chan sandbox.Attempt
	Outcome(sandbox.Attempt) sandbox.Outcome
	Listeners() (onHost []netip.AddrPort, inside func() map[uint16]bool)
	Dir() string
	Home() string
}

// A Config says what to observe.
type Config struct {
	Box Sandbox
	// Hosts returns what the sandbox's proxy has denied so far.
	Hosts func() []proxy.Denial
	Job   *job.Job
	// Place is the copy of the workspace that the sandbox shows.
	Place *job.Place
	// Home returns the operator's.
	Home func() string
	// By is denials.ByWorker or denials.ByChecks.
	By string
	// Tell is called with each new denial while commands run, from another goroutine. last is set once they have ended.
	Tell func(d denials.Denied, last bool)
}

// An Observer follows one sandbox.
type Observer struct {
	Config
	scanner  denials.Scanner
	attempts <-chan sandbox.Attempt
	messages chan denials.Message
	// finish takes the hints of the system log. done is closed when the goroutine has ended.
	finish chan Log
	done   chan struct{}
	// printedDenial is set once a command has printed the error that Seatbelt causes.
	printedDenial atomic.Bool
	abandoned     atomic.Bool
	ledger        ledger

	// The rest belongs to the goroutine.
	seen map[hint]bool
	// called holds the last names of the paths that calls have tried to write.
	called map[string]bool
	// checked counts the messages since the last report, and hosts the proxy's denials that have been listed.
	checked, hosts int
	ports          ports
}

// A hint is an attempt on a file.
type hint struct {
	sandbox.Attempt
	// missing is set if a command has printed that there is no such file.
	missing bool
}

// A Log is what the macOS system log says about the sandbox.
type Log struct {
	denials.Log
	// Failed is set if the commands went wrong. Otherwise a read that no program has complained of is
	// taken for a search for optional settings.
	Failed bool
}

// Start begins to observe. Finish must follow, before the sandbox is closed.
func Start(c Config) *Observer {
	o := &Observer{
		Config: c, attempts: c.Box.Observe(), messages: make(chan denials.Message, maxMessages),
		finish: make(chan Log, 1), done: make(chan struct{}), seen: map[hint]bool{}, called: map[string]bool{},
	}
	o.scanner.Found = func(m denials.Message) {
		if m.Failure == denials.NotPermitted {
			o.printedDenial.Store(true)
		}
		select {
		case o.messages <- m:
		default:
		}
	}
	go o.run()
	return o
}

// Output returns the writer that takes a copy of the commands' output.
func (o *Observer) Output() io.Writer { return &o.scanner }

// PrintedDenial reports whether a command has printed the error that Seatbelt causes.
func (o *Observer) PrintedDenial() bool {
	o.scanner.Flush()
	return o.printedDenial.Load()
}

// Finish checks the remaining hints, once no command is left. It returns what was denied, and how much
// more was left out of that list.
func (o *Observer) Finish(log Log) (found []Found, omitted int) {
	o.scanner.Flush()
	o.finish <- log
	select {
	case <-o.done:
	case <-time.After(finishWithin):
		o.abandoned.Store(true)
	}
	return o.ledger.result()
}

func (o *Observer) run() {
	defer close(o.done)
	defer func() { _ = recover() }() // The worker chooses the input, and a fault here must not end its run.
	tick := time.NewTicker(tellEvery)
	defer tick.Stop()
	for {
		select {
		case a := <-o.attempts:
			o.attempted(a)
		case m := <-o.messages:
			o.takeAttempts() // A call comes before its error.
			o.printed(m)
		case <-tick.C:
			o.report(false)
		case log := <-o.finish:
			o.takeAttempts()
			o.logged(log)
			for range len(o.messages) {
				o.printed(<-o.messages)
			}
			o.report(true)
			return
		}
	}
}

func (o *Observer) takeAttempts() {
	for range len(o.attempts) {
		o.attempted(<-o.attempts)
	}
}

// report lists the denied connections, and tells of all that is new.
func (o *Observer) report(last bool) {
	o.checked = 0
	o.listHosts()
	o.listPorts(last)
	for _, d := range o.ledger.untold() {
		if !o.abandoned.Load() {
			o.Tell(d, last)
		}
	}
}
