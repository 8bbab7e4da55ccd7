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
	"agentflow/sandbox/internal/wire"
)

// A Look is one question about the sandbox, which may be asked while a command
// runs. It comes with a connection of its own for the answer, and hanging that
// up withdraws it.
type Look struct {
	// Path names a file beneath Root.
	Root, Path wire.Raw
	// Dial is an IP address and a port.
	Dial string
	// Accept waits for a connection to the socket of Request.Listen.
	Accept bool
	Run    *Command
	Limit  time.Duration
}

// Taken is the first message on a Look's connection. It says that the resident holds its end.
type Taken struct{}

// A Sight answers a Look. A connection that was made comes with it.
type Sight struct {
	// Absent means that there is no such file, or that nothing listens.
	Absent bool
	// Relayed means that the answer's own connection stands in for the one made.
	Relayed bool
	Stamp   fsutil.Stamp
	Status  syscall.WaitStatus
	Problem string
}

// look never fails the resident: a caller that gets no answer knows nothing.
func (r *Resident) look(l Look, fd int) {
	conn, err := wire.Adopt(fd)
	switch {
	case err != nil:
	case conn.Send(Taken{}) != nil:
		_ = conn.Close()
	case l.Run != nil:
		r.runBeside(l, conn)
	case l.Dial != "":
		go r.dial(l, conn)
	case l.Accept:
		go accept(r.listener, conn)
	default:
		stamp, err := stat(string(l.Root), string(l.Path))
		if r.GVisor && escapes(string(l.Root), string(l.Path)) {
			stamp, err = fsutil.Stamp{}, fmt.Errorf("%s: path escapes from parent", l.Path)
		}
		answer(conn, Sight{Stamp: stamp, Absent: fsutil.Absent(err)}, err)
	}
}

func answer(conn wire.Conn, sight Sight, err error, files ...*os.File) {
	if err != nil && !sight.Absent {
		sight.Problem = err.Error()
	}
	if conn.Send(sight, files...) == nil && len(files) > 0 {
		// macOS may shut down a socket whose only reference is an unread message.
		// The caller keeps its copy until the launcher has the socket, and hangs up.
		_, _ = conn.Read(make([]byte, 1))
	}
	_ = conn.Close()
}

// stat opens nothing but folders, so a pipe cannot hold it up.
func stat(dir, rel string) (fsutil.Stamp, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fsutil.Stamp{}, errors.New(err.Error()) // It is not the file that is absent.
	}
	defer root.Close()
	info, err := root.Stat(rel)
	if err != nil {
		return fsutil.Stamp{}, err
	}
	return fsutil.StampOf(info), nil
}

// escapes makes up for gVisor, where O_NOFOLLOW follows a link to a folder.
func escapes(dir, rel string) bool {
	resolved, _, err := fsutil.Resolve(dir + "/" + rel)
	return err == nil && !fsutil.Within(dir, resolved)
}

func accept(l net.Listener, conn wire.Conn) {
	c, err := l.Accept()
	if err != nil {
		answer(conn, Sight{}, err)
		return
	}
	defer c.Close()
	relay(c, conn)
}

func (r *Resident) dial(l Look, conn wire.Conn) {
	c, err := net.DialTimeout("tcp", l.Dial, l.Limit)
	tcp, connected := c.(*net.TCPConn)
	if !connected {
		answer(conn, Sight{Absent: errors.Is(err, syscall.ECONNREFUSED)}, err)
		return
	}
	defer tcp.Close()
	if r.GVisor {
		relay(tcp, conn)
		return
	}
	file, err := tcp.File()
	if err != nil {
		answer(conn, Sight{}, err)
		return
	}
	defer file.Close()
	answer(conn, Sight{}, nil, file)
}

// relay lasts until the launcher hangs up, since a peer that has finished
// sending may still wait for an answer.
func relay(peer net.Conn, conn wire.Conn) {
	defer conn.Close()
	if conn.Send(Sight{Relayed: true}) != nil {
		return
	}
	go func() {
		_, _ = io.Copy(conn, peer)
		_ = conn.CloseWrite()
	}()
	_, _ = io.Copy(peer, conn)
}

// runBeside gives the command a process group of its own, which is all that is
// killed when it ends, runs out of time or is withdrawn.
func (r *Resident) runBeside(l Look, conn wire.Conn) {
	pid, ended, err := r.reaper.start(func() (int, error) {
		null, err := syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		defer syscall.Close(null)
		return spawn(*l.Run, []int{null, null, null}, &syscall.SysProcAttr{Setsid: true})
	})
	if err != nil {
		answer(conn, Sight{}, err)
		return
	}
	withdrawn := make(chan struct{})
	go func() {
		defer close(withdrawn)
		_ = conn.SetReadDeadline(time.Now().Add(l.Limit))
		_, _ = conn.Read(make([]byte, 1))
	}()
	go func() {
		var sight Sight
		select {
		case sight.Status = <-ended:
		case <-withdrawn:
			sight.Problem = "it ran out of time"
		}
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		answer(conn, sight, nil)
	}()
}
