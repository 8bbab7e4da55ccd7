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

// NewServer serves a copy of the template store, since making one takes seconds.
func NewServer(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{tb: tb, dir: tb.TempDir()}
	check(tb, os.CopyFS(filepath.Join(s.dir, "data", "t"), os.DirFS(filepath.Join(templateStore(tb, "t"), "embeddeddolt", "t"))))
	check(tb, os.Mkdir(filepath.Join(s.dir, ".dolt"), 0o700))
	check(tb, os.WriteFile(filepath.Join(s.dir, ".dolt", "config_global.json"), []byte(`{"metrics.disabled":"true","versioncheck.disabled":"true"}`), 0o600))
	// The kernel hands out no port this low, so no other test takes it while the server is away.
	s.port = firstPort + os.Getpid()%1000*10 + int(servers.Add(1))
	tb.Cleanup(s.Kill)
	s.Start()
	return s
}

const firstPort = 20000

var servers atomic.Int32

// Start returns once the server greets a client.
func (s *Server) Start() {
	s.tb.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	check(s.tb, err)
	defer log.Close()
	cmd, ended := exec.Command(Tool(s.tb, "dolt"), "sql-server", "--host=127.0.0.1", "--port="+strconv.Itoa(s.port), "--loglevel=error"), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = filepath.Join(s.dir, "data"), append(baseEnv(), "HOME="+s.dir), log, log
	check(s.tb, cmd.Start())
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
		said, _ := os.ReadFile(log.Name())
		s.tb.Fatalf("dolt sql-server did not start:\n%s", said)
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

// Join points dir at the server, as docs/scheduler.md tells a person to.
func (s *Server) Join(dir string) {
	s.tb.Helper()
	BD(s.tb, dir, "init", "--server", "--external", "--server-host=127.0.0.1", "--server-port="+strconv.Itoa(s.port),
		"--database=t", "--prefix=t", "--stealth", "--skip-agents", "--skip-hooks", "--non-interactive")
}

// AgeClaim makes a claim look as if its holder had last been heard of that long
// ago. dir is one that has joined a server.
func AgeClaim(tb testing.TB, dir, id string, ago time.Duration) {
	tb.Helper()
	then := time.Now().UTC().Add(-ago)
	BD(tb, dir, "sql", fmt.Sprintf("UPDATE leases SET lease_expires_at = '%s' WHERE issue_id = '%s'", then.Add(5*time.Minute).Format(time.DateTime), id))
	BD(tb, dir, "sql", fmt.Sprintf("UPDATE issues SET updated_at = '%s' WHERE id = '%s'", then.Format(time.DateTime), id))
}
