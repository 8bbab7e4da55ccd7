package sandbox

import (
	"errors"
	"path/filepath"
	"runtime"

	"agentflow/internal/finding"
	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/probe"
	"agentflow/sandbox/internal/wire"
)

// A Proof is the result of the probe.
type Proof struct {
	// Verdict is "blocked", the only pass, or "connected", "refused",
	// "timed-out", "dead-control", "files-open" or "unexplained". It is empty
	// if the probe was not reached.
	Verdict string `json:"verdict"`
	// How each forbidden attempt ended inside, as in "ENETUNREACH".
	Network string `json:"network,omitempty"`
	Read    string `json:"read,omitempty"`
	Write   string `json:"write,omitempty"`
}

const canaryName = "canary"

// prove runs the control outside while the sandbox is built, and then the same
// attempts inside.
func (b *Box) prove(build func() error) (Proof, error) {
	built := make(chan error, 1)
	go func() { built <- build() }()
	runtime.Gosched() // The helper is waiting, so the set-up goes first.
	control, err := probe.Listen(b.probeIP)
	secret := filepath.Join(b.private, canaryName)
	if err == nil {
		defer control.Close()
		err = control.Run(secret, filepath.Join(b.private, shareName, canaryName))
	}
	if err := <-built; err != nil {
		return Proof{}, err
	}
	if err != nil {
		return Proof{Verdict: probe.DeadControl}, finding.Finding{
			Code:    "probe-" + probe.DeadControl,
			Problem: "the probe's control failed outside the sandbox, so a failure inside would prove nothing: " + err.Error(),
			Next:    "bring the loopback interface up, and let this machine's firewall pass connections to " + b.probeIP,
		}
	}
	reply, err := b.helper.ask(inside.Request{Probe: &probe.Challenge{
		Address: control.Address(), Secret: wire.Raw(secret),
		ReadOnly: wire.Raw(filepath.Join(b.share, canaryName)), Writable: wire.Raw(b.temp),
	}})
	if err != nil {
		return Proof{}, err
	}
	seen := reply.Observation
	if seen == nil {
		return Proof{}, errors.New("the probe got no answer")
	}
	verdict, why := probe.Judge(*seen)
	proof := Proof{Verdict: verdict, Network: seen.Connect.String(), Read: seen.ReadSecret.String(), Write: seen.WriteReadOnly.String()}
	if verdict != probe.Blocked {
		return proof, finding.Finding{
			Code: "probe-" + verdict, Problem: "isolation is not proved: " + why,
			Next: "launch outside any other sandbox or network filter; if that changes nothing, report it with the output of --dry-run",
		}
	}
	return proof, nil
}
