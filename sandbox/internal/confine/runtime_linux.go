package confine

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/owner"
	"agentflow/sandbox/internal/wire"
)

const (
	// logName is the file of the bundle that takes what the runtime prints.
	logName = "runtime.log"
	// initPatience is how long the container's init may take to answer.
	initPatience = 20 * time.Second
)

// RunRuntime is the first process of the namespaces in which an OCI runtime
// runs. It prepares the bundle and the network, and owns the runtime and the
// container: they end with its lifeline, and so does all that the runtime keeps.
// It calls orphaned once the processes of a launcher that died are gone.
func RunRuntime(gate, lifeline wire.Conn, orphaned func()) error {
	if os.Getpid() != 1 {
		return errNotFirst
	}
	var setup Setup
	if err := errors.Join(gate.Receive(&setup.Container), gate.Receive(&setup)); err != nil {
		return err
	}
	c := &container{}
	go func() {
		// Only the container may hold the gate, so that it closes with the container.
		defer gate.Close()
		listeners, err := c.start(setup, gate)
		_ = answer(gate, setup, listeners, err) // If the launcher has gone, the lifeline says so too.
	}()
	go killOnHangUp(lifeline)
	left := owner.Serve(lifeline, c)
	c.mu.Lock() // No runtime may start from now on.
	c.kill()
	if left {
		orphaned()
	}
	return nil
}

// killOnHangUp does not wait for the container's init, which may not answer.
func killOnHangUp(lifeline wire.Conn) {
	raw, err := lifeline.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		watched := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
		for watched[0].Revents == 0 {
			_, _ = unix.Poll(watched, -1) // A signal interrupts it.
		}
		_ = unix.Kill(-1, unix.SIGKILL)
	})
}

// A container is the family of an OCI sandbox.
type container struct {
	mu sync.Mutex
	// init reaches the container's first process, once that is ready.
	init *wire.Conn
	// gone is closed when a runtime that was started has ended, with all else. why says how.
	gone chan struct{}
	why  error
}

func (c *container) start(setup Setup, gate wire.Conn) ([]*os.File, error) {
	if err := buildBundle(setup); err != nil {
		return nil, err
	}
	listeners, err := network(setup.Ports)
	if err != nil {
		return nil, err
	}
	init, err := c.startRuntime(setup, gate)
	if err != nil {
		return nil, Failed(StageRuntime, err)
	}
	var failure Failure
	if errors.Join(init.Send(setup), init.Receive(&failure)) != nil {
		<-c.gone
		return nil, Failed(StageRuntime, c.why)
	}
	if failure.Stage != "" {
		return nil, failure
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.init = &init
	if setup.GVisor {
		go c.checkPulse()
	}
	return listeners, nil
}

// checkPulse ends a container whose init has stopped, and so no longer counts
// processes. Unlike Linux, gVisor lets a command stop it.
func (c *container) checkPulse() {
	for {
		select {
		case <-c.gone:
			return
		case <-time.After(time.Second):
			_, _ = c.Signal(0)
		}
	}
}

// startRuntime returns a connection to the container's init. When the runtime
// ends, for whatever reason, the container is killed.
func (c *container) startRuntime(setup Setup, gate wire.Conn) (init wire.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gateFile, gateErr := gate.File()
	init, peer, pairErr := wire.Pair()
	log, logErr := os.Create(logName)
	defer func() { _, _, _ = gateFile.Close(), peer.Close(), log.Close() }()
	// Whatever the launcher inherited from its own parent stops here.
	if err := errors.Join(gateErr, pairErr, logErr, closeOnExec()); err != nil {
		return init, err
	}
	argv, files := wire.Convert[string](setup.Container.Command), []*os.File{os.Stdin, log, log, gateFile, peer}
	if setup.GVisor {
		files = []*os.File{gateFile, peer, log} // It passes on only the standard streams.
	}
	process, err := os.StartProcess(argv[0], argv, &os.ProcAttr{Env: []string{}, Files: files})
	if err != nil {
		return init, err
	}
	c.gone = make(chan struct{})
	go func() {
		defer close(c.gone)
		state, _ := process.Wait()
		said, _ := os.ReadFile(logName)
		c.why = fmt.Errorf("%s ended (%v)%s", argv[0], state, lastLine(string(said)))
		say(c.why)
		killAll()
	}()
	return init, nil
}

// say avoids os.Stderr, through which a launcher that has died would end this process too early.
func say(why error) { _, _ = unix.Write(unix.Stderr, []byte(why.Error()+"\n")) }

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return ""
	}
	return fmt.Sprintf(": %.1000s", text[strings.LastIndexByte(text, '\n')+1:])
}

// Signal has the container's init signal the others, so that it survives for
// the next command. Without its answer, the whole container goes.
func (c *container) Signal(sig syscall.Signal) (members int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.init != nil {
		if err = errors.Join(c.init.SetDeadline(time.Now().Add(initPatience)), c.init.Send(sig)); err == nil {
			err = c.init.Receive(&members)
		}
		if err == nil {
			return members, nil
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			say(fmt.Errorf("the container's init gave no answer for %s, as when a command has stopped it", initPatience))
		}
		c.init = nil
	}
	c.kill()
	return 0, nil
}

// kill leaves the reaping to the runtime's watcher, which needs its status.
func (c *container) kill() {
	if c.gone != nil {
		_ = unix.Kill(-1, unix.SIGKILL)
		<-c.gone
	}
}

// killAll returns when this is the only process in its PID namespace.
func killAll() {
	_ = unix.Kill(-1, unix.SIGKILL)
	for err := error(nil); err == nil || errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(-1, nil, unix.WALL, nil)
	}
}

// exitIfContinued keeps a pause, in which no process was counted, from going unseen.
func exitIfContinued() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	go func() {
		<-continued
		os.Exit(1)
	}()
}

// RunContained is the first process of an OCI container. It adds what a bundle
// cannot ask for, and trusts the runtime for nothing that it can do itself.
func RunContained(gate, outer wire.Conn) error {
	if os.Getpid() != 1 {
		return errNotFirst
	}
	runtime.LockOSThread()
	var setup Setup
	if err := outer.Receive(&setup); err != nil {
		return err
	}
	failure, failed := errors.AsType[Failure](restrict(setup))
	if err := outer.Send(failure); err != nil || failed {
		return err
	}
	if setup.GVisor {
		// It lets a command reopen this process's files, and so write the runtime's log.
		_ = os.Stderr.Close()
		exitIfContinued()
	}
	go func() {
		for sig := syscall.Signal(0); outer.Receive(&sig) == nil; {
			members, _ := namespace{}.Signal(sig)
			_ = outer.Send(members)
		}
	}()
	resident := inside.Resident{
		Gate:   gate,
		GVisor: setup.GVisor,
		Attr:   &syscall.SysProcAttr{Setsid: true},
		Watch:  watchProcesses(setup.Processes),
	}
	_ = resident.Serve() // It ends only when the launcher has gone.
	return nil
}
