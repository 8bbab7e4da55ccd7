package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A Server is a real `dolt sql-server` on loopback. It holds one empty Beads
// store, whose ids start with "t-", and stops with the test.
type Server struct {
	tb    testing.TB
	dir   string
	port  int
	cmd   *exec.Cmd
	ended chan struct{}
}

// NewServer starts a server on a copy of the template store, since making a new store takes
// seconds.
func NewServer(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{tb: tb, dir: tb.TempDir()}
	Check(tb, os.CopyFS(filepath.Join(s.dir, "data", "t"), os.DirFS(filepath.Join(templateStore(tb, "t"), "embeddeddolt", "t"))))
	Check(tb, os.Mkdir(filepath.Join(s.dir, ".dolt"), 0o700))
	Check(tb, os.WriteFile(filepath.Join(s.dir, ".dolt", "config_global.json"),
		[]byte(`{"metrics.disabled":"true","versioncheck.disabled":"true"}`), 0o600))
	// The port is below the ephemeral range, so no other test gets it while the server is stopped.
	s.port = firstPort + os.Getpid()%1000*10 + int(servers.Add(1))
	tb.Cleanup(s.Kill)
	s.Start()
	return s
}

const firstPort = 20000

var servers atomic.Int32

// Start starts the server, and returns once the server greets a client.
func (s *Server) Start() {
	s.tb.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	Check(s.tb, err)
	defer log.Close()
	cmd := exec.Command(Tool(s.tb, "dolt"), "sql-server",
		"--host=127.0.0.1", "--port="+strconv.Itoa(s.port), "--loglevel=error")
	ended := make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = filepath.Join(s.dir, "data"), append(baseEnv(), "HOME="+s.dir), log, log
	Check(s.tb, cmd.Start())
	s.cmd, s.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	for late := time.After(2 * time.Minute); !s.greets(); {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-ended:
		case <-late:
		}
		output, _ := os.ReadFile(log.Name())
		s.tb.Fatalf("dolt sql-server did not start:\n%s", output)
	}
}

func (s *Server) greets() bool {
	conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(s.port))
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	_, err = conn.Read(make([]byte, 1))
	return err == nil
}

// Kill ends the server as a crash would. Start brings it back, with its data.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(syscall.SIGKILL)
		<-s.ended
	}
}

// Join makes dir use the server's store, with the command that the docs give to users.
func (s *Server) Join(dir string) {
	s.tb.Helper()
	BD(s.tb, dir, "init", "--server", "--external", "--server-host=127.0.0.1", "--server-port="+strconv.Itoa(s.port),
		"--database=t", "--prefix=t", "--stealth", "--skip-agents", "--skip-hooks", "--non-interactive")
}

// AgeClaim makes a task's claim look as if its last heartbeat was the duration ago in the past.
// dir must have joined a server.
func AgeClaim(tb testing.TB, dir, id string, ago time.Duration) {
	tb.Helper()
	then := time.Now().UTC().Add(-ago)
	BD(tb, dir, "sql", fmt.Sprintf("UPDATE leases SET lease_expires_at = '%s' WHERE issue_id = '%s'", then.Add(5*time.Minute).Format(time.DateTime), id))
	BD(tb, dir, "sql", fmt.Sprintf("UPDATE issues SET updated_at = '%s' WHERE id = '%s'", then.Format(time.DateTime), id))
}
