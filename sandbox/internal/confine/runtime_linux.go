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
	// initTimeout is how long the container's init may take to answer.
	initTimeout = 20 * time.Second
)

// RunRuntime is the first process of the namespaces in which an OCI runtime runs. It prepares the
// bundle and the network, and starts the runtime. When the lifeline closes, it kills the runtime
// and the container, and the runtime's state goes with them. If the launcher dies, RunRuntime calls
// orphaned once the processes are gone.
func RunRuntime(control, lifeline wire.Conn, orphaned func()) error {
	if os.Getpid() != 1 {
		return errNotFirst
	}
	var setup Setup
	if err := errors.Join(control.Receive(&setup.Container), control.Receive(&setup)); err != nil {
		return err
	}
	c := &container{}
	go func() {
		// Only the container may keep the control socket open, so that it closes when the container
		// ends.
		defer control.Close()
		opened, err := c.start(setup, control)
		_ = answer(control, setup, opened, err) // If the launcher has gone, the lifeline says so too.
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

// killOnHangUp kills every other process as soon as the lifeline closes. It does not go through the
// container's init, which may not answer.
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

// A container is the owner.Family of an OCI sandbox.
type container struct {
	mu sync.Mutex
	// init reaches the container's first process, once that is ready.
	init *wire.Conn
	// gone is closed once the runtime and every other process have ended. why says how the runtime
	// ended.
	gone chan struct{}
	why  error
}

func (c *container) start(setup Setup, control wire.Conn) (sockets, error) {
	if err := buildBundle(setup); err != nil {
		return sockets{}, err
	}
	opened, err := network(setup)
	if err != nil {
		return sockets{}, err
	}
	init, err := c.startRuntime(setup, control)
	if err != nil {
		return sockets{}, Failed(StageRuntime, err)
	}
	var failure Failure
	if errors.Join(sendSetup(init, setup), init.Receive(&failure)) != nil {
		<-c.gone
		return sockets{}, Failed(StageRuntime, c.why)
	}
	if failure.Stage != "" {
		return sockets{}, failure
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.init = &init
	if setup.GVisor {
		go c.checkLiveness()
	}
	return opened, nil
}

// sendSetup sends the set-up to the container's init, with a writable /proc for its oomScore.
// On gVisor the bundle sets the score, since all commands run inside one process of the host.
func sendSetup(init wire.Conn, setup Setup) error {
	if setup.GVisor {
		return init.Send(setup)
	}
	proc, err := os.Open("/proc")
	if err != nil {
		return err
	}
	defer proc.Close()
	return init.Send(setup, proc)
}

// checkLiveness pings the container's init every second, and kills the container if it does not
// answer. Unlike Linux, gVisor lets a command stop the init, which then no longer counts processes.
func (c *container) checkLiveness() {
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
func (c *container) startRuntime(setup Setup, control wire.Conn) (init wire.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	controlFile, controlErr := control.File()
	init, peer, pairErr := wire.Pair()
	log, logErr := os.Create(logName)
	defer func() { _, _, _ = controlFile.Close(), peer.Close(), log.Close() }()
	// The runtime must not get the descriptors that the launcher inherited from its parent.
	if err := errors.Join(controlErr, pairErr, logErr, closeOnExec()); err != nil {
		return init, err
	}
	argv, files := wire.Convert[string](setup.Container.Command), []*os.File{os.Stdin, log, log, controlFile, peer}
	if setup.GVisor {
		files = []*os.File{controlFile, peer, log} // It passes on only the standard streams.
	}
	process, err := os.StartProcess(argv[0], argv, &os.ProcAttr{Env: []string{}, Files: files})
	if err != nil {
		return init, err
	}
	c.gone = make(chan struct{})
	go func() {
		defer close(c.gone)
		state, _ := process.Wait()
		output, _ := os.ReadFile(logName)
		c.why = fmt.Errorf("%s ended (%v)%s", argv[0], state, lastLine(string(output)))
		printError(c.why)
		killAll()
	}()
	return init, nil
}

// printError writes why to standard error. It bypasses os.Stderr, which would end this process with
// SIGPIPE if the launcher has died.
func printError(why error) { _, _ = unix.Write(unix.Stderr, []byte(why.Error()+"\n")) }

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return ""
	}
	return fmt.Sprintf(": %.1000s", text[strings.LastIndexByte(text, '\n')+1:])
}

// Signal asks the container's init to signal the other processes, so that the init survives for the
// next command. If the init does not answer, Signal kills the whole container.
func (c *container) Signal(sig syscall.Signal) (members int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.init != nil {
		if err = errors.Join(c.init.SetDeadline(time.Now().Add(initTimeout)), c.init.Send(sig)); err == nil {
			err = c.init.Receive(&members)
		}
		if err == nil {
			return members, nil
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			printError(fmt.Errorf("the container's init gave no answer for %s, as when a command has stopped it", initTimeout))
		}
		c.init = nil
	}
	c.kill()
	return 0, nil
}

// kill kills the runtime and the container, and waits until they are gone. It leaves the reaping to
// the goroutine of startRuntime, which needs the runtime's exit status.
func (c *container) kill() {
	if c.gone != nil {
		_ = unix.Kill(-1, unix.SIGKILL)
		<-c.gone
	}
}

// killAll kills and reaps every other process in this PID namespace.
func killAll() {
	_ = unix.Kill(-1, unix.SIGKILL)
	for err := error(nil); err == nil || errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(-1, nil, unix.WALL, nil)
	}
}

// exitIfContinued makes this process exit on SIGCONT. That signal means that the process may have
// been stopped, and so did not enforce the process limit for a while.
func exitIfContinued() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	go func() {
		<-continued
		os.Exit(1)
	}()
}

// RunContained is the first process of an OCI container. It applies the restrictions that a bundle
// cannot ask for, and repeats those that it can, in case the runtime left one out. It then serves
// the launcher on control. outer leads to RunRuntime.
func RunContained(control, outer wire.Conn) error {
	if os.Getpid() != 1 {
		return errNotFirst
	}
	runtime.LockOSThread()
	var setup Setup
	proc, err := outer.ReceiveFiles(&setup)
	if err != nil {
		return err
	}
	resident := inside.Resident{
		Control:  control,
		GVisor:   setup.GVisor,
		Attr:     &syscall.SysProcAttr{Setsid: true},
		Watch:    watchProcesses(setup.Processes),
		Announce: announceWrites,
	}
	if !setup.GVisor {
		var score *oomScore
		score, err = openOOMScore(proc[0])
		resident.Around = score.raisedFor
	}
	if err == nil {
		err = restrict(setup)
	}
	failure, failed := errors.AsType[Failure](err)
	if err := outer.Send(failure); err != nil || failed {
		return err
	}
	if setup.GVisor {
		// gVisor lets a command reopen this process's files, and so write to the runtime's log.
		_ = os.Stderr.Close()
		exitIfContinued()
	}
	go func() {
		for sig := syscall.Signal(0); outer.Receive(&sig) == nil; {
			members, _ := namespace{}.Signal(sig)
			_ = outer.Send(members)
		}
	}()
	_ = resident.Serve() // It ends only when the launcher has gone.
	return nil
}
