package sandbox

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/probe"
	"agentflow/sandbox/internal/wire"
)

// A Proof is the result of the probe.
type Proof struct {
	// Verdict is "blocked", the only pass, or "connected", "refused",
	// "timed-out", "dead-control", "files-open", "environment-open",
	// "port-denied" or "unexplained". It is empty if the probe was not reached.
	Verdict string `json:"verdict"`
	// How each forbidden attempt ended inside, as in "ENETUNREACH".
	Network string `json:"network,omitempty"`
	Read    string `json:"read,omitempty"`
	Write   string `json:"write,omitempty"`
	// Environment is how reading the caller's environment ended. Only Seatbelt tries that.
	Environment string `json:"environment,omitempty"`
	// LocalPortsOpen is set if Spec.LocalServers has opened the host's TCP ports.
	// Network is then for TCP to an address other than localhost, and UDP was blocked as well.
	LocalPortsOpen bool `json:"local_ports_open,omitempty"`
}

// Claim says in a sentence what a passed probe has shown.
func (p Proof) Claim() string {
	if p.LocalPortsOpen {
		return "TCP beyond localhost and all UDP are blocked (" + p.Network + "), and so are files outside the grants; " +
			"this Mac's own TCP ports are open, for local servers"
	}
	return "the network is blocked (" + p.Network + "), and so are files outside the grants"
}

const canaryName = "canary"

// prove calls build, and runs the probe's control outside the sandbox meanwhile. It then has the
// resident make the same attempts inside, and judges the results.
func (b *Box) prove(spec Spec, build func() error) (Proof, error) {
	built := make(chan error, 1)
	go func() { built <- build() }()
	runtime.Gosched() // The helper is waiting, so the set-up goes first.
	challenge := probe.Challenge{
		Secret: wire.Raw(filepath.Join(b.private, canaryName)), ReadOnly: wire.Raw(filepath.Join(b.share, canaryName)), Writable: wire.Raw(b.temp),
	}
	control, err := probe.Listen(b.probeIP)
	if err == nil {
		defer control.Close()
		challenge.Address = control.Address()
		err = control.Run(string(challenge.Secret), filepath.Join(b.private, shareName, canaryName))
	}
	// Without namespaces, the sandbox shares the caller's processes and ports, so probe those too.
	var allowed []net.Listener
	if err == nil && !spec.Backend.Mounts() {
		for _, port := range spec.ports {
			allowed = append(allowed, port.listener)
		}
		err = control.OnSharedHost(&challenge, os.Getpid(), allowed, spec.LocalServers)
	}
	if err := <-built; err != nil {
		return Proof{}, err
	}
	if err != nil {
		return Proof{Verdict: probe.DeadControl}, finding.Finding{
			Code:    finding.ProbeDeadControl,
			Problem: "the probe's control failed outside the sandbox, so a failure inside would prove nothing: " + err.Error(),
			Next:    "bring the loopback interface up, and let this machine's firewall pass connections to " + b.probeIP,
		}
	}
	reply, err := b.helper.ask(inside.Request{Probe: &challenge})
	if err != nil {
		return Proof{}, err
	}
	if reply.Observation == nil {
		return Proof{}, errors.New("the probe got no answer")
	}
	probe.Confirm(reply.Observation, allowed)
	return judge(challenge, *reply.Observation)
}

func judge(c probe.Challenge, seen probe.Observation) (Proof, error) {
	verdict, why := probe.Judge(c, seen)
	proof := Proof{
		Verdict: verdict, Network: seen.Connect.String(), Read: seen.ReadSecret.String(), Write: seen.WriteReadOnly.String(),
		LocalPortsOpen: c.LocalServers(),
	}
	if c.Launcher != 0 {
		proof.Environment = seen.ReadEnvironment.String()
	}
	if verdict == probe.Blocked {
		return proof, nil
	}
	f := finding.Finding{
		Code: codeOfVerdict(verdict), Problem: "isolation is not proved: " + why,
		Next: "launch outside any other sandbox or network filter; if that changes nothing, report it with the output of --dry-run",
	}
	if verdict == probe.PortDenied {
		f.Problem, f.Next = why, "launch again; if that changes nothing, report it with the output of: agentflow doctor --self-test --json"
	}
	return proof, f
}

// codeOfVerdict returns the finding code for a verdict other than probe.Blocked.
func codeOfVerdict(verdict string) string {
	switch verdict {
	case probe.Connected:
		return finding.ProbeConnected
	case probe.Refused:
		return finding.ProbeRefused
	case probe.TimedOut:
		return finding.ProbeTimedOut
	case probe.DeadControl:
		return finding.ProbeDeadControl
	case probe.FilesOpen:
		return finding.ProbeFilesOpen
	case probe.EnvironmentOpen:
		return finding.ProbeEnvironmentOpen
	case probe.PortDenied:
		return finding.ProbePortDenied
	}
	return finding.ProbeUnexplained
}
