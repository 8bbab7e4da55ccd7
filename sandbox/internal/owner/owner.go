// Package owner kills a sandbox's processes: when the launcher asks, when their time limit has
// passed, and when the launcher has died. It takes orders on the lifeline, a socket that closes
// when the launcher exits.
package owner

import (
	"syscall"
	"time"

	"agentflow/sandbox/internal/wire"
)

// killTimeout is how long a process may take to die of SIGKILL before it is reported as a survivor.
const killTimeout = 5 * time.Second

// A Family is every process that a sandbox's commands started.
type Family interface {
	// Signal sends sig to each member, and returns how many there are, or
	// at least one if there is any. Signal 0 only counts.
	Signal(sig syscall.Signal) (int, error)
}

// An Order arrives on the lifeline.
type Order struct {
	// After, if set, ends the family after that time, unless another order comes first. Such an
	// order gets no Result. It enforces the time limit even if the launcher is suspended.
	After time.Duration
	// Grace is the time between SIGTERM and SIGKILL.
	Grace time.Duration
	// Kill ends the family at once, even during another order's grace period. It gets no Result.
	Kill bool `json:",omitempty"`
}

// A Result says whether the family is known to be gone.
type Result struct {
	Survivors int
	// Unknown is why survivors could not be looked for.
	Unknown string
}

// Serve carries out orders until the lifeline closes, and then kills any remaining process. It
// returns true if the launcher went away without stopping its last command, and every process is
// now gone.
func Serve(lifeline wire.Conn, family Family) (orphaned bool) {
	orders := make(chan Order)
	// hurry receives each order to kill, and is closed when the launcher has gone.
	hurry := make(chan struct{})
	go func() {
		defer close(hurry)
		for {
			var order Order
			if lifeline.Receive(&order) != nil {
				return
			}
			if order.Kill {
				hurry <- struct{}{}
			} else {
				orders <- order
			}
		}
	}()
	var late <-chan time.Time
	var order Order
	for {
		select {
		case _, connected := <-hurry:
			result := end(family, 0, nil)
			if !connected {
				return result == Result{} && order.After > 0
			}
		case <-late:
			end(family, order.Grace, hurry)
		case order = <-orders:
			late = nil
			if order.After > 0 {
				late = time.After(order.After)
			} else {
				_ = lifeline.Send(end(family, order.Grace, hurry)) // A dead lifeline closes hurry.
			}
		}
	}
}

// end sends SIGTERM, waits out the grace period unless hurry cuts it short,
// and repeats SIGKILL until no member is left.
func end(family Family, grace time.Duration, hurry <-chan struct{}) Result {
	left, err := family.Signal(syscall.SIGTERM)
	if left > 0 {
		// A stopped process handles no signal until it continues.
		_, _ = family.Signal(syscall.SIGCONT)
		left, err = repeat(family, 0, grace, hurry)
	}
	if left > 0 || err != nil {
		left, err = repeat(family, syscall.SIGKILL, killTimeout, nil)
	}
	result := Result{Survivors: left}
	if err != nil {
		result.Unknown = err.Error()
	}
	return result
}

// repeat sends sig until no member is left, limit has passed or cancel is ready. It returns the
// number of members left.
func repeat(family Family, sig syscall.Signal, limit time.Duration, cancel <-chan struct{}) (int, error) {
	timeout := time.After(limit)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		left, err := family.Signal(sig)
		if left == 0 {
			return 0, err
		}
		select {
		case <-timeout:
			return left, err
		case <-cancel:
			return left, err
		case <-time.After(pause):
		}
	}
}
