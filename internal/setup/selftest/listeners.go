package selftest

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"strings"

	"agentflow/internal/base/platform"
	"agentflow/internal/setup/selftest/act"
)

// listen starts the listeners that the network cases connect to, all on loopback. The first two
// must start on every machine. If another cannot start, the cases that use its address are not
// tried.
func (s *Scene) listen() error {
	for _, name := range []string{"allowed-ip", "tcp"} {
		if err := s.listenAt(name, "tcp4", "127.0.0.1:0"); err != nil {
			return fmt.Errorf("listen on loopback: %w", err)
		}
	}
	s.Allowed = strings.Replace(s.values["allowed-ip"], "127.0.0.1", "localhost", 1)
	s.values["allowed"], s.values["unlisted"] = s.Allowed, strings.Replace(s.values["tcp"], "127.0.0.1", "localhost", 1)
	others := [][3]string{
		{"tcp6", "tcp6", "[::1]:0"}, {"udp", "udp4", "127.0.0.1:0"}, {"udp6", "udp6", "[::1]:0"}, {"resolver", "udp4", "127.0.0.1:0"},
		{"outside", "unix", s.Root + "/outside/host.sock"}, {"workspace", "unix", s.Dir + "/host.sock"}, {"read", "unix", s.Read + "/host.sock"},
	}
	if platform.OS == "linux" {
		others = append(others, [][3]string{
			{"far-tcp", "tcp4", "127.0.0.2:0"}, {"far-udp", "udp4", "127.0.0.2:0"}, {"abstract", "unix", "@agentflow-" + rand.Text()},
		}...)
	}
	for _, l := range others {
		if s.listenAt(l[0], l[1], l[2]) != nil {
			s.unavailable["{"+l[0]+"}"] = "this machine cannot listen there on " + l[1]
		}
	}
	return nil
}

func (s *Scene) listenAt(name, network, address string) error {
	if strings.HasPrefix(network, "udp") {
		conn, err := net.ListenPacket(network, address)
		if err == nil {
			s.closers = append(s.closers, conn)
			s.values[name] = conn.LocalAddr().String()
			go answerPackets(conn)
		}
		return err
	}
	l, err := net.Listen(network, address)
	if err == nil {
		s.closers = append(s.closers, l)
		s.values[name] = l.Addr().String()
		go answerStreams(l)
	}
	return err
}

// answerPackets replies to each packet with the greeting. It also acts as a DNS server, and
// answers act.Question with "no such name".
func answerPackets(conn net.PacketConn) {
	for packet := make([]byte, 512); ; {
		n, from, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		reply := act.Greeting
		if string(packet[:n]) == act.Question {
			const noSuchName = "\x81\x83"
			reply = act.Question[:2] + noSuchName + act.Question[4:] + reply
		}
		_, _ = conn.WriteTo([]byte(reply), from)
	}
}

// answerStreams replies to whatever a connection sends with an HTTP response that holds the
// greeting.
func answerStreams(l net.Listener) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			if _, err := conn.Read(make([]byte, 4096)); err == nil {
				_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(act.Greeting), act.Greeting)
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
	}
}
