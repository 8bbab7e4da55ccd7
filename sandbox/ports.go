package sandbox

import (
	"errors"
	"net"
	"os"
	"slices"

	"agentflow/sandbox/internal/wire"
)

// ports are the TCP listeners that the caller serves to a sandbox.
type ports struct {
	own       []net.Listener
	forwarded map[int]net.Listener
}

// Listeners returns the Spec.Listeners loopback listeners, which have the same
// address inside. With Seatbelt every program on the machine can reach them, so
// what they serve must be authenticated. Close closes them.
func (b *Box) Listeners() []net.Listener { return b.ports.own }

// Forwarded returns a listener for each of Spec.HostPorts that the sandbox
// cannot reach by itself. The caller passes its connections on to the host.
func (b *Box) Forwarded() map[int]net.Listener { return b.ports.forwarded }

func (p *ports) close() {
	for _, l := range p.own {
		_ = l.Close()
	}
	for _, l := range p.forwarded {
		_ = l.Close()
	}
}

// wanted lists the ports to open in a network namespace, fixed ones first so
// that none of them is taken by chance. Zero means any.
func (s Spec) wanted() []int {
	return append(slices.Compact(slices.Sorted(slices.Values(s.HostPorts))), make([]int, s.Listeners)...)
}

// receive takes over listeners that were opened inside. The launcher accepts on
// them directly, so no relay stands between it and the worker.
func (p *ports) receive(gate wire.Conn, wanted []int) error {
	p.forwarded = map[int]net.Listener{}
	for _, port := range wanted {
		fds, err := gate.ReceiveFiles(new(int))
		if err != nil || len(fds) != 1 {
			return errors.Join(errors.New("the sandbox sent no listener"), err)
		}
		file := os.NewFile(uintptr(fds[0]), "listener")
		l, err := net.FileListener(file)
		if _ = file.Close(); err != nil {
			return err
		}
		if port == 0 {
			p.own = append(p.own, l)
		} else {
			p.forwarded[port] = l
		}
	}
	return nil
}

// listenOnHost opens listeners on the host's loopback, and returns their ports.
func (p *ports) listenOnHost(count int) (numbers []int, err error) {
	for range count {
		l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		address, _ := l.Addr().(*net.TCPAddr)
		p.own, numbers = append(p.own, l), append(numbers, address.Port)
	}
	return numbers, nil
}
