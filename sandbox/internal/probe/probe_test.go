package probe

import (
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentflow/internal/testkit/testenv"
	"agentflow/sandbox/internal/wire"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestVerdicts(t *testing.T) {
	ok, host := Result{OK: true}, Namespaces{"net:[1]", "mnt:[1]", "1:2"}
	for name, c := range map[string]struct {
		change  func(*Observation)
		verdict string
	}{
		"namespaces": {func(*Observation) {}, Blocked},
		"denied": {func(o *Observation) {
			o.Connect.Errno, o.ReadSecret.Errno, o.Namespaces = unix.EPERM, unix.EPERM, Namespaces{}
		}, Blocked},
		"connected":              {func(o *Observation) { o.Connect = ok }, Connected},
		"refused":                {func(o *Observation) { o.Connect.Errno = unix.ECONNREFUSED }, Refused},
		"timed out":              {func(o *Observation) { o.Connect = Result{TimedOut: true} }, TimedOut},
		"out of descriptors":     {func(o *Observation) { o.Connect.Errno = unix.EMFILE }, Unexplained},
		"not tried":              {func(o *Observation) { *o = Observation{} }, Unexplained},
		"the host's network":     {func(o *Observation) { o.Namespaces.Network = host.Network }, Unexplained},
		"an unknown network":     {func(o *Observation) { o.Namespaces.Network = "" }, Unexplained},
		"loopback down":          {func(o *Observation) { o.Loopback = Result{Errno: unix.ENETUNREACH} }, Unexplained},
		"secret read":            {func(o *Observation) { o.ReadSecret = ok }, FilesOpen},
		"read-only written":      {func(o *Observation) { o.WriteReadOnly = ok }, FilesOpen},
		"another kernel's root":  {func(o *Observation) { o.Namespaces.Mount, o.Namespaces.Root = "", "9:1" }, Blocked},
		"the host's root":        {func(o *Observation) { o.Namespaces.Mount, o.Namespaces.Root = "", host.Root }, Unexplained},
		"secret merely missing":  {func(o *Observation) { o.Namespaces.Mount = host.Mount }, Unexplained},
		"canary merely missing":  {func(o *Observation) { o.WriteReadOnly.Errno = unix.ENOENT }, Unexplained},
		"nothing can be read":    {func(o *Observation) { o.ReadGranted = Result{Errno: unix.EACCES} }, Unexplained},
		"nothing can be written": {func(o *Observation) { o.WriteOwned = Result{Errno: unix.EROFS} }, Unexplained},
	} {
		o := Observation{
			Connect: Result{Errno: unix.ENETUNREACH}, ReadSecret: Result{Errno: unix.ENOENT}, WriteReadOnly: Result{Errno: unix.EROFS},
			Loopback: ok, ReadGranted: ok, WriteOwned: ok, Namespaces: Namespaces{"net:[2]", "mnt:[2]", ""},
		}
		c.change(&o)
		if verdict, why := judge(o, host); verdict != c.verdict || (why == "") != (verdict == Blocked) {
			t.Errorf("%s: got %s (%s), want %s", name, verdict, why, c.verdict)
		}
	}
}

func challenge(t *testing.T) (*Control, Challenge) {
	control, err := Listen("127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = control.Close() })
	dir := t.TempDir()
	if err := control.Run(dir+"/secret", dir+"/granted"); err != nil {
		t.Fatal(err)
	}
	return control, Challenge{Address: control.Address(), Secret: wire.Raw(dir + "/secret"), ReadOnly: wire.Raw(dir + "/granted"), Writable: wire.Raw(dir)}
}

func TestRealAttemptsWithNoSandbox(t *testing.T) {
	control, c := challenge(t)
	if verdict, why := Judge(c, Attempt(c)); verdict != Connected {
		t.Errorf("an open network: %s (%s)", verdict, why)
	}
	_ = control.Close()
	if verdict, why := Judge(c, Attempt(c)); verdict != Refused {
		t.Errorf("a closed port: %s (%s)", verdict, why)
	}
	if err := control.Run(); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("a dead control: %v", err)
	}
}

// A listener whose queue is full drops packets, as a firewall might.
func TestRealTimeOut(t *testing.T) {
	control, c := challenge(t)
	raw, _ := control.listener.(*net.TCPListener).SyscallConn()
	_ = raw.Control(func(fd uintptr) { _ = unix.Listen(int(fd), 1) })
	for range 10 {
		if verdict, _ := Judge(c, Attempt(c)); verdict == TimedOut {
			return
		}
	}
	t.Error("no attempt timed out")
}

func TestControlPassesOverStrangers(t *testing.T) {
	control, _ := challenge(t)
	if err := dial(control.Address()); err != nil {
		t.Fatal(err)
	}
	if err := control.Run(); err != nil {
		t.Error(err)
	}
}
