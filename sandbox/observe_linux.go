package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/calls"
	"agentflow/sandbox/internal/folders"
	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/notify"
)

// maxQueued is how many attempts wait for the caller of Observe. Further ones are dropped.
const maxQueued = 512

// An announcer answers the system calls that a sandbox announces. A process can have only one
// listener, so the keeper, Observe and the helper for folders share it.
type announcer struct {
	// ready is closed once listening is known. That is false on gVisor, and if the launcher itself
	// runs under a seccomp listener.
	ready     chan struct{}
	listening bool
	// writable says of each mount whether it can be written.
	writable map[string]bool
	// ownPorts are those that the launcher listens on inside.
	ownPorts []int
	attempts chan Attempt
	folders  *folders.Helper

	mu sync.Mutex
	// keep and endKeeping are the keeper's, if it listens.
	keep       notify.Handler
	endKeeping func()
	// sockets are the sandbox's tables of TCP sockets. They are opened at the first connection.
	sockets []*os.File
	closed  bool
}

// Observe returns the attempts of the commands that are started from now on: to connect, and to
// change a file outside the writable folders. Outcome says which were denied. The calls with which whole
// trees are copied or removed may be left out. A command never waits for the channel, so attempts are
// dropped while it is full. It is nil under Seatbelt.
func (b *Box) Observe() <-chan Attempt {
	if b.steps == nil {
		return nil
	}
	if b.announcer == nil {
		b.announcer = &announcer{ready: make(chan struct{}), attempts: make(chan Attempt, maxQueued), ownPorts: b.ownPorts}
		made := make([]string, len(b.area.Empty))
		for i, folder := range b.area.Empty {
			made[i] = b.alias.inside(folder)
		}
		b.announcer.folders = folders.New(b.steps, made, b.private)
		detail := b.announcer.folders.Needs()
		if b.theKeeper().SharesFolders() {
			detail |= calls.EveryFile
		}
		go b.announcer.serve(b, detail)
	}
	return b.announcer.attempts
}

// await reports whether there is a listener, once that is known.
func (a *announcer) await() bool {
	if a == nil {
		return false
	}
	<-a.ready
	return a.listening
}

// shareAnnouncements lets the keeper see the calls too.
func (b *Box) shareAnnouncements() {
	b.Observe()
	var root *os.File
	if b.announcer.await() {
		_, root, _ = b.helper.look(context.Background(), inside.Look{Handle: inside.Root})
	}
	b.announcer.mu.Lock()
	defer b.announcer.mu.Unlock()
	b.announcer.keep, b.announcer.endKeeping = b.keeper.Listen(root)
}

func (a *announcer) serve(b *Box, detail calls.Detail) {
	var listener *os.File
	if !b.relayed {
		_, listener, _ = b.helper.look(context.Background(), inside.Look{Handle: inside.Writes, Detail: detail})
	}
	a.listening = listener != nil
	close(a.ready)
	if listener == nil {
		return
	}
	a.writable = map[string]bool{"/dev": true, "/proc": true}
	for _, s := range b.steps {
		if s.Kind != mounts.Pin {
			a.writable[string(s.Target)] = s.Writable
		}
	}
	notify.Serve(listener, a.handle)
}

// close releases what the announcer holds. The listener is closed when the sandbox is gone.
func (a *announcer) close() {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.endKeeping != nil {
		a.endKeeping()
	}
	for _, f := range a.sockets {
		_ = f.Close()
	}
	a.folders.Close()
	a.keep, a.endKeeping, a.closed = nil, nil, true
}

func (a *announcer) handle(c *notify.Call) (again time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.keep != nil {
		again = a.keep(c)
	}
	if c == nil || a.closed || a.folders.Handle(c) {
		return again
	}
	switch c.Kind {
	case calls.Open:
		a.open(c)
	case calls.Rename:
		a.file(c, c.File, OpRemove)
		a.file(c, c.To, OpWrite)
	case calls.Link:
		a.file(c, c.File, OpMake)
	case calls.MakeFolder:
		a.file(c, c.File, OpMakeFolder)
	case calls.Remove:
		a.file(c, c.File, OpRemove)
	case calls.Connect:
		if address, ok := c.TCPAddress(); ok && (!address.Addr().IsLoopback() || !slices.Contains(a.ownPorts, int(address.Port()))) {
			a.openSocketTables(c)
			a.send(Attempt{Op: OpConnect, Address: address})
		}
	}
	return again
}

func (a *announcer) send(attempt Attempt) {
	select {
	case a.attempts <- attempt:
	default:
	}
}

func (a *announcer) file(c *notify.Call, name calls.Name, op Op) {
	if path, ok := a.unwritable(c, name); ok {
		a.send(Attempt{Op: op, Path: path})
	}
}

func (a *announcer) open(c *notify.Call) {
	flags, mode, _ := c.OpenFlags()
	if flags&calls.WriteFlags == 0 {
		return
	}
	switch path, ok := a.unwritable(c, c.File); {
	case !ok:
	case flags&unix.O_CREAT == 0:
		a.send(Attempt{Op: OpChange, Path: path})
	case flags&unix.O_EXCL == 0:
		a.send(Attempt{Op: OpWrite, Path: path})
	case mode&0o777 == 0o600: // As mkstemp does. The name is random, so to grant it would not help.
		a.send(Attempt{Op: OpChange, Path: beingEdited(c, filepath.Dir(path)), Temporary: path})
	default:
		a.send(Attempt{Op: OpMake, Path: path})
	}
}

// beingEdited returns a file in dir that the caller has open, as sed -i has when it makes its
// temporary file. If there is none, it returns dir.
func beingEdited(c *notify.Call, dir string) string {
	for fd := 3; fd < 8; fd++ {
		if path, err := c.Readlink("fd/" + strconv.Itoa(fd)); err == nil && filepath.Dir(path) == dir {
			return path
		}
	}
	return dir
}

// unwritable returns the path that a name stands for, and reports whether it lies outside the
// writable mounts. It follows no link, so that an allowed call costs little.
func (a *announcer) unwritable(c *notify.Call, name calls.Name) (string, bool) {
	path, err := c.Path(name)
	if err != nil || !strings.HasPrefix(path, "/") {
		return "", false
	}
	path = filepath.Clean(path)
	for at := path; at != ""; at = at[:strings.LastIndexByte(at, '/')] {
		if writable, mounted := a.writable[at]; mounted {
			return path, !writable
		}
	}
	return path, true
}
