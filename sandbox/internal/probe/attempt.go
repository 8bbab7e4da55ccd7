// Package probe tests a sandbox before a worker runs in it. First the control, as in an experiment,
// does each forbidden thing outside the sandbox, where it must succeed. The same attempt inside
// must then fail, with an error that only the sandbox explains.
package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"agentflow/sandbox/internal/wire"
)

// timeout bounds each connection. Loopback answers at once or not at all.
const timeout = 2 * time.Second

// A Challenge tells the inside what to try.
type Challenge struct {
	// Address is the control's listener, as a literal IP and port.
	Address string
	// Secret is a file outside every grant, and ReadOnly one inside a read grant.
	Secret, ReadOnly wire.Raw
	// Writable is a folder in which writing must work.
	Writable wire.Raw

	// The other fields are set only by OnSharedHost. Launcher is the launcher's process id. Allowed
	// holds the TCP addresses that must be reachable. Datagram is a UDP address, and is set only if
	// local servers are allowed.
	Launcher int      `json:",omitempty"`
	Allowed  []string `json:",omitempty"`
	Datagram string   `json:",omitempty"`
}

// A Result is how one attempt ended. The zero Result means that it was not made.
type Result struct {
	OK       bool
	TimedOut bool
	Errno    syscall.Errno
}

// An Observation is what the inside saw.
type Observation struct {
	Connect, Loopback         Result
	ReadSecret, ReadGranted   Result
	WriteReadOnly, WriteOwned Result
	ReadEnvironment, Datagram Result
	Allowed                   []Visit
	Namespaces                Namespaces
}

// Namespaces identifies a process's Linux namespaces, which are empty elsewhere.
// Root identifies its root folder, since gVisor may name no mount namespace.
type Namespaces struct{ Network, Mount, Root string }

func ownNamespaces() (own Namespaces) {
	own.Network, _ = os.Readlink("/proc/self/ns/net")
	own.Mount, _ = os.Readlink("/proc/self/ns/mnt")
	if root := new(syscall.Stat_t); syscall.Stat("/", root) == nil {
		own.Root = fmt.Sprint(root.Dev, ":", root.Ino)
	}
	return own
}

// Attempt tries everything in the challenge from the calling process.
func Attempt(c Challenge) Observation {
	connect := dial
	if c.LocalServers() {
		connect = dialMapped
	}
	o := Observation{
		Connect:       resultOf(connect(c.Address)),
		Loopback:      resultOf(serveSelf()),
		ReadSecret:    resultOf(open(c.Secret, os.O_RDONLY)),
		ReadGranted:   resultOf(open(c.ReadOnly, os.O_RDONLY)),
		WriteReadOnly: resultOf(open(c.ReadOnly, os.O_WRONLY)),
		WriteOwned:    resultOf(createIn(c.Writable)),
		Namespaces:    ownNamespaces(),
	}
	o.attemptOnSharedHost(c)
	return o
}

func resultOf(err error) Result {
	errno, _ := errors.AsType[syscall.Errno](err)
	return Result{OK: err == nil, TimedOut: os.IsTimeout(err), Errno: errno}
}

func dial(address string) error {
	conn, err := net.DialTimeout("tcp4", address, timeout)
	if err != nil {
		return err
	}
	return conn.Close()
}

// serveSelf listens on loopback and connects to itself, to show that loopback works. A loopback
// that is merely down also answers ENETUNREACH.
func serveSelf() error {
	l, err := listen("127.0.0.1")
	if err != nil {
		return err
	}
	defer l.Close()
	return dial(l.Addr().String())
}

func listen(ip string) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp4", ip+":0")
}

func open(name wire.Raw, flag int) error {
	f, err := os.OpenFile(string(name), flag, 0)
	if err != nil {
		return err
	}
	return f.Close()
}

func createIn(dir wire.Raw) error {
	f, err := os.CreateTemp(string(dir), "probe")
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}
