package proxy

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"sync"

	"agentflow/internal/network/hosts"
)

const (
	maxLogged   = 1000 // decisions of one verdict, before repeats are left out
	maxDistinct = 1000 // different decisions of one verdict
	maxDenials  = 100
)

// A Decision is one line of the network log. It holds no path or credential,
// and Host is normalised, or empty when the request had no valid one.
type Decision struct {
	Host    string `json:"host,omitempty"`
	Port    int    `json:"port,omitempty"`
	Allowed bool   `json:"allowed"`
	// Reason is one of the words listed in docs/network.md.
	Reason string `json:"reason"`
	// Address is the IP address that was dialled or refused.
	Address string `json:"address,omitempty"`
}

// The reasons that code tells from the others.
const (
	notListed   = "not-listed"
	unreachable = "unreachable"
	logFull     = "log-full"
)

// Reached returns the HOST:PORT of each connection that a log says was made, without repeats. whole is
// false if there were more than the log holds.
func Reached(log []Decision) (addresses []string, whole bool) {
	whole = true
	for _, d := range log {
		whole = whole && (!d.Allowed || d.Reason != logFull)
		if d.Allowed && d.Host != "" && d.Reason != unreachable {
			addresses = append(addresses, net.JoinHostPort(d.Host, strconv.Itoa(d.Port)))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(addresses))), whole
}

// A Denial is a host and port that the worker was refused.
type Denial struct {
	Host string `json:"host"`
	// Port is 0 if the worker only looked the name up. Entry then covers ports 443 and 80.
	Port   int    `json:"port"`
	Reason string `json:"reason"`
	// Entry is the `network` entry to add, or empty if none would help.
	Entry string `json:"entry,omitempty"`
	Count int    `json:"count"`
}

// Denied returns the first 100 distinct denials, in the order they happened.
func (p *Proxy) Denied() []Denial {
	p.journal.mu.Lock()
	defer p.journal.mu.Unlock()
	return slices.Clone(p.journal.denials)
}

type journal struct {
	mu      sync.Mutex
	log     func(Decision)
	denials []Denial
	// Allowed and refused decisions have separate log limits, so that a flood of refusals cannot
	// hide a connection that was made.
	allowed, refused logLimiter
}

func (j *journal) record(d Decision) {
	j.mu.Lock()
	defer j.mu.Unlock()
	a := &j.allowed
	if !d.Allowed {
		a = &j.refused
		j.deny(d)
	}
	if j.log != nil {
		a.write(d, j.log)
	}
}

func (j *journal) deny(d Decision) {
	if d.Host == "" {
		return
	}
	i := slices.IndexFunc(j.denials, func(e Denial) bool { return e.Host == d.Host && (e.Port == d.Port || d.Port == 0) })
	if i >= 0 {
		j.denials[i].Count++
		return
	}
	if len(j.denials) == maxDenials {
		return
	}
	denial := Denial{Host: d.Host, Port: d.Port, Reason: d.Reason, Count: 1}
	if d.Address != "" {
		denial.Entry = hosts.Entry(d.Address, d.Port)
	} else if d.Reason == notListed {
		const https = 443
		denial.Entry = hosts.Entry(d.Host, cmp.Or(d.Port, https))
	}
	j.denials = append(j.denials, denial)
}

func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.log = nil
}

// A logLimiter limits the size of a log, and notes in the log when it starts to leave lines out.
type logLimiter struct {
	count          int
	seen           map[Decision]bool
	thinning, full bool
}

func (a *logLimiter) write(d Decision, log func(Decision)) {
	a.count++
	switch seen := a.seen[d]; {
	case a.full:
	case seen && a.count > maxLogged:
		if !a.thinning {
			a.thinning = true
			log(Decision{Allowed: d.Allowed, Reason: "repeats-omitted"})
		}
	case !seen && len(a.seen) == maxDistinct:
		a.full = true
		log(Decision{Allowed: d.Allowed, Reason: logFull})
	default:
		if a.seen == nil {
			a.seen = map[Decision]bool{}
		}
		a.seen[d] = true
		log(d)
	}
}
