package inside

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/calls"
	"agentflow/sandbox/internal/wire"
)

// A Look is a query that may be made while a command runs: it stats a file, dials, accepts a
// connection or runs a command. Each Look comes with its own connection for the result. Closing
// that connection cancels the Look.
type Look struct {
	// Path names a file beneath Root.
	Root, Path wire.Raw
	// Dial is an IP address and a port.
	Dial string
	// Accept waits for a connection to the socket of Request.Listen.
	Accept bool
	Run    *Command
	// Handle asks for a descriptor.
	Handle Handle `json:",omitempty"`
	// Detail is for the handle Writes.
	Detail calls.Detail `json:",omitempty"`
	Limit  time.Duration
}

// A Handle names something of a Linux sandbox that only a process inside can open.
type Handle string

// The handles.
const (
	Root           Handle = "/"
	UserNamespace  Handle = "/proc/self/ns/user"
	MountNamespace Handle = "/proc/self/ns/mnt"
	// Writes is the result of Resident.Announce.
	Writes Handle = "writes"
)

// Taken is the first message on a Look's connection. It says that the resident has received its
// end.
type Taken struct{}

// A LookResult answers a Look. If the Look made a connection, that is sent with the result.
type LookResult struct {
	// Absent means that there is no such file, or that nothing listens.
	Absent bool
	// Relayed means that the Look's own connection now carries the data of the connection that was
	// made.
	Relayed bool
	Stamp   fsutil.Stamp
	Status  syscall.WaitStatus
	Problem string
}

// look handles a Look whose connection is fd. It returns no error, so that a failed Look does not
// end the resident. The launcher treats a missing result as unknown.
func (r *Resident) look(l Look, fd int) {
	conn, err := wire.Adopt(fd)
	switch {
	case err != nil:
	case conn.Send(Taken{}) != nil:
		_ = conn.Close()
	case l.Run != nil:
		r.runInOwnGroup(l, conn)
	case l.Dial != "":
		go r.dial(l, conn)
	case l.Handle == Writes:
		file, err := r.Announce(l.Detail)
		go sendHandle(conn, file, err)
	case l.Handle != "":
		file, err := os.Open(string(l.Handle))
		go sendHandle(conn, file, err)
	case l.Accept:
		go accept(r.listener, conn)
	default:
		stamp, err := stat(string(l.Root), string(l.Path))
		if r.GVisor && escapes(string(l.Root), string(l.Path)) {
			stamp, err = fsutil.Stamp{}, fmt.Errorf("%s: path escapes from parent", l.Path)
		}
		answer(conn, LookResult{Stamp: stamp, Absent: fsutil.Absent(err)}, err)
	}
}

// answer sends the result of a Look, and closes its connection.
func answer(conn wire.Conn, result LookResult, err error, files ...*os.File) {
	if err != nil && !result.Absent {
		result.Problem = err.Error()
	}
	if conn.Send(result, files...) == nil && len(files) > 0 {
		// Wait until the launcher has received the socket and hangs up. macOS may shut down a
		// socket whose only reference is an unread message, so our copy must stay open until then.
		_, _ = conn.Read(make([]byte, 1))
	}
	_ = conn.Close()
}

// stat returns the stamp of the file rel beneath dir. It opens only folders, so a FIFO cannot block
// it.
func stat(dir, rel string) (fsutil.Stamp, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		// Not wrapped: a missing root must not pass for a missing file.
		return fsutil.Stamp{}, errors.New(err.Error())
	}
	defer root.Close()
	info, err := root.Stat(rel)
	if err != nil {
		return fsutil.Stamp{}, err
	}
	return fsutil.StampOf(info), nil
}

// escapes reports whether rel leads out of dir through a link. os.Root misses that on gVisor, where
// O_NOFOLLOW follows a link to a folder.
func escapes(dir, rel string) bool {
	resolved, _, err := fsutil.Resolve(dir + "/" + rel)
	return err == nil && !fsutil.Within(dir, resolved)
}

func sendHandle(conn wire.Conn, file *os.File, err error) {
	if err != nil {
		answer(conn, LookResult{}, err)
		return
	}
	defer file.Close()
	answer(conn, LookResult{}, nil, file)
}

func accept(l net.Listener, conn wire.Conn) {
	c, err := l.Accept()
	if err != nil {
		answer(conn, LookResult{}, err)
		return
	}
	defer c.Close()
	relay(c, conn)
}

func (r *Resident) dial(l Look, conn wire.Conn) {
	c, err := net.DialTimeout("tcp", l.Dial, l.Limit)
	tcp, connected := c.(*net.TCPConn)
	if !connected {
		answer(conn, LookResult{Absent: errors.Is(err, syscall.ECONNREFUSED)}, err)
		return
	}
	defer tcp.Close()
	if r.GVisor {
		relay(tcp, conn)
		return
	}
	file, err := tcp.File()
	if err != nil {
		answer(conn, LookResult{}, err)
		return
	}
	defer file.Close()
	answer(conn, LookResult{}, nil, file)
}

// relay copies data between peer and conn until the launcher hangs up. It continues after peer has
// finished sending, since peer may still wait for an answer.
func relay(peer net.Conn, conn wire.Conn) {
	defer conn.Close()
	if conn.Send(LookResult{Relayed: true}) != nil {
		return
	}
	go func() {
		_, _ = io.Copy(conn, peer)
		_ = conn.CloseWrite()
	}()
	_, _ = io.Copy(peer, conn)
}

// runInOwnGroup starts the command of a Look in a new process group. When the command ends, times
// out or is cancelled, that group is killed and nothing else.
func (r *Resident) runInOwnGroup(l Look, conn wire.Conn) {
	pid, ended, err := r.reaper.start(func() (int, error) {
		null, err := syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		defer syscall.Close(null)
		return r.spawn(*l.Run, []int{null, null, null}, &syscall.SysProcAttr{Setsid: true})
	})
	if err != nil {
		answer(conn, LookResult{}, err)
		return
	}
	withdrawn := make(chan struct{})
	go func() {
		defer close(withdrawn)
		_ = conn.SetReadDeadline(time.Now().Add(l.Limit))
		_, _ = conn.Read(make([]byte, 1))
	}()
	go func() {
		var result LookResult
		select {
		case result.Status = <-ended:
		case <-withdrawn:
			result.Problem = "it ran out of time"
		}
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		answer(conn, result, nil)
	}()
}
