package sandbox

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"

	"agentflow/sandbox/internal/wire"
)

// A Port is a loopback TCP port that the caller serves to commands. With
// Seatbelt every program on the machine can reach it, so what it serves must be
// authenticated.
type Port struct {
	number   int
	listener net.Listener
}

// firstPort is the first port number used in a network namespace. It is below the ephemeral range,
// and away from the ports that development servers commonly use.
const firstPort = 31801

// AddPort adds a port to the spec. Call it after setting HostPorts. The port's address is known at
// once, so that it can be written into files that the rules name.
func (s *Spec) AddPort() (*Port, error) {
	p := &Port{number: firstPort}
	if s.Backend.Mounts() {
		for slices.Contains(s.allowedPorts(), p.number) {
			p.number++
		}
	} else {
		l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		address, _ := l.Addr().(*net.TCPAddr)
		p.number, p.listener = address.Port, l
	}
	s.ports = append(s.ports, p)
	return p, nil
}

// Address returns the port's address, which is the same inside and outside the sandbox.
func (p *Port) Address() string { return "127.0.0.1:" + strconv.Itoa(p.number) }

// Listener returns the port's listener, which is valid from Open until Close.
func (p *Port) Listener() net.Listener { return p.listener }

// ports are the TCP listeners that the caller serves to one sandbox.
type ports struct {
	own       []*Port
	forwarded map[int]net.Listener
	gateway   *Gateway
}

// Forwarded returns a listener for each of Spec.HostPorts that the sandbox
// cannot reach by itself. The caller passes its connections on to the host.
func (b *Box) Forwarded() map[int]net.Listener { return b.ports.forwarded }

func (p *ports) close() {
	for _, port := range p.own {
		if port.listener != nil {
			_ = port.listener.Close()
		}
	}
	for _, l := range p.forwarded {
		_ = l.Close()
	}
	p.gateway.close()
}

// allowedPorts lists every port that commands may reach.
func (s Spec) allowedPorts() []int {
	numbers := slices.Compact(slices.Sorted(slices.Values(s.HostPorts)))
	for _, p := range s.ports {
		numbers = append(numbers, p.number)
	}
	return numbers
}

// receive takes over listeners that were opened inside. The launcher accepts on
// them directly, so no relay stands between it and the worker.
func (p *ports) receive(control wire.Conn, wanted []int) error {
	p.forwarded = map[int]net.Listener{}
	for _, port := range wanted {
		fds, err := control.ReceiveFiles(new(int))
		if err != nil || len(fds) != 1 {
			return errors.Join(errors.New("the sandbox sent no listener"), err)
		}
		file := os.NewFile(uintptr(fds[0]), "listener")
		l, err := net.FileListener(file)
		_ = file.Close()
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(p.own, func(own *Port) bool { return own.number == port }); i >= 0 {
			p.own[i].listener = l
		} else {
			p.forwarded[port] = l
		}
	}
	return nil
}
