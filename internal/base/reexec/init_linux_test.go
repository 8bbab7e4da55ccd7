package reexec

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == RoleInit {
		_, _ = syscall.Read(ControlFD, make([]byte, 1))
		return
	}
	testenv.Main(m)
}

func TestCapabilitiesHaveTheKernelsNumbers(t *testing.T) {
	got := [...]int{capSysAdmin, capNetAdmin, capNetRaw, capNetBindService, capSetPCap, capDACOverride}
	if want := [...]int{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// offer makes a spare that expires after a while, and returns its number.
func offer(t *testing.T, keep time.Duration) int {
	t.Helper()
	spare = make(chan *Child, 1)
	c, err := startInit()
	if err != nil {
		t.Fatal(err)
	}
	keepSpare(c, keep)
	return c.Pid
}

func alive(pid int) bool {
	_, err := os.Stat(fmt.Sprint("/proc/", pid))
	return err == nil
}

func take(t *testing.T) int {
	t.Helper()
	c, err := Init()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		closeAll(nil, c.Control, c.Lifeline)
		if err := c.Wait(); err != nil {
			t.Error(err)
		}
	})
	return c.Pid
}

func TestASpareServesOneSandbox(t *testing.T) {
	pid := offer(t, time.Hour)
	if first, second := take(t), take(t); first != pid || second == pid {
		t.Errorf("the spare is %d; got %d and then %d", pid, first, second)
	}
	killSpare()
	if !alive(pid) {
		t.Error("an init was dismissed after it was taken")
	}
}

func TestAnUnusedSpareIsReaped(t *testing.T) {
	pid := offer(t, time.Hour)
	killSpare()
	if alive(pid) {
		t.Error("it is still there")
	}
}

func TestAnOldSpareIsNotUsed(t *testing.T) {
	pid := offer(t, time.Millisecond)
	for deadline := time.Now().Add(time.Minute); alive(pid) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if alive(pid) || take(t) == pid {
		t.Error("it outlived its time")
	}
}

func TestFinishWaitsForAReleasedInit(t *testing.T) {
	pid := offer(t, time.Hour)
	c, err := Init()
	testenv.Check(t, err)
	// It lives until its sockets close, so a Release that waited would hang.
	testenv.Check(t, c.Release())
	if !alive(pid) {
		t.Fatal("it ended by itself")
	}
	time.AfterFunc(50*time.Millisecond, func() { closeAll(nil, c.Control, c.Lifeline) })
	Finish()
	if alive(pid) {
		t.Error("it is still there")
	}
}
