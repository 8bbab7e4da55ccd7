// Package owner ends a sandbox's processes: when the launcher asks, when the
// launcher is too late to ask, and when it has died.
package owner

import (
	"syscall"
	"time"

	"agentflow/sandbox/internal/wire"
)

// killPatience is how long a process may take to die of SIGKILL before it is
// reported as a survivor.
const killPatience = 5 * time.Second

// A Family is every process that a sandbox's commands started.
type Family interface {
	// Signal sends sig to each member, and returns how many there are, or
	// at least one if there is any. Signal 0 only counts.
	Signal(sig syscall.Signal) (int, error)
}

// An Order arrives on the lifeline.
type Order struct {
	// After, if set, ends the family that much later unless another order
	// comes first, and gets no Result. It holds a deadline for a launcher
	// that is suspended.
	After time.Duration
	// Grace is the time between SIGTERM and SIGKILL.
	Grace time.Duration
}

// A Result says whether the family is known to be gone.
type Result struct {
	Survivors int
	// Unknown is why survivors could not be looked for.
	Unknown string
}

// Serve obeys orders until the lifeline closes, and then kills what is left. It
// reports whether the launcher left without a last order, and the family is gone.
func Serve(lifeline wire.Conn, family Family) (orphaned bool) {
	orders := make(chan Order)
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		for {
			var order Order
			if lifeline.Receive(&order) != nil {
				return
			}
			orders <- order
		}
	}()
	var late <-chan time.Time
	var order Order
	for {
		select {
		case <-gone:
			return end(family, 0, gone) == Result{} && order.After > 0
		case <-late:
			end(family, order.Grace, gone)
		case order = <-orders:
			late = nil
			if order.After > 0 {
				late = time.After(order.After)
			} else {
				_ = lifeline.Send(end(family, order.Grace, gone)) // A dead lifeline closes gone.
			}
		}
	}
}

// end sends SIGTERM, waits out the grace period unless the launcher has gone,
// and repeats SIGKILL until no member is left.
func end(family Family, grace time.Duration, gone <-chan struct{}) Result {
	left, err := family.Signal(syscall.SIGTERM)
	if left > 0 {
		// A stopped process handles no signal until it continues.
		_, _ = family.Signal(syscall.SIGCONT)
		left, err = repeat(family, 0, grace, gone)
	}
	if left > 0 || err != nil {
		left, err = repeat(family, syscall.SIGKILL, killPatience, nil)
	}
	result := Result{Survivors: left}
	if err != nil {
		result.Unknown = err.Error()
	}
	return result
}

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
