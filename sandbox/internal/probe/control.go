package probe

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"agentflow/sandbox/internal/wire"
)

// A Control is the unconfined half of the probe.
type Control struct {
	listener net.Listener
	// packets is set only by OnSharedHost.
	packets net.PacketConn
}

// Listen starts the control's listener on a loopback IP.
func Listen(ip string) (*Control, error) {
	l, err := listen(ip)
	if err != nil {
		return nil, err
	}
	return &Control{listener: l}, nil
}

// Address returns the address of the control's listener.
func (c *Control) Address() string { return c.listener.Addr().String() }

// Close stops the listeners.
func (c *Control) Close() error {
	if c.packets != nil {
		_ = c.packets.Close()
	}
	return c.listener.Close()
}

// Run does from outside what the inside must fail to do. It connects to the listener and receives a
// nonce, and it writes each canary file and opens it for reading.
func (c *Control) Run(canaries ...string) error {
	nonce := rand.Text()
	if err := c.exchangeNonce(nonce); err != nil {
		return fmt.Errorf("connect to %s: %w", c.Address(), err)
	}
	for _, name := range canaries {
		if err := os.WriteFile(name, []byte(nonce), 0o600); err != nil {
			return err
		}
		if err := open(wire.Raw(name), os.O_RDWR); err != nil {
			return err
		}
	}
	return nil
}

func (c *Control) exchangeNonce(nonce string) error {
	client, err := net.DialTimeout("tcp4", c.Address(), timeout)
	if err != nil {
		return err
	}
	defer client.Close()
	server, err := acceptFrom(c.listener, client.LocalAddr().String())
	if err != nil {
		return err
	}
	defer server.Close()
	if _, err := io.WriteString(server, nonce); err != nil {
		return err
	}
	got := make([]byte, len(nonce))
	_ = client.SetDeadline(time.Now().Add(timeout))
	if _, err := io.ReadFull(client, got); err != nil {
		return err
	}
	if string(got) != nonce {
		return errors.New("something other than the launcher answered")
	}
	return nil
}

// acceptFrom accepts the connection from the address from, and closes those of other programs. If
// that connection does not arrive in time, it closes the listener.
func acceptFrom(l net.Listener, from string) (net.Conn, error) {
	giveUp := time.AfterFunc(timeout, func() { _ = l.Close() })
	defer giveUp.Stop()
	for {
		conn, err := l.Accept()
		if err != nil || conn.RemoteAddr().String() == from {
			return conn, err
		}
		_ = conn.Close()
	}
}
