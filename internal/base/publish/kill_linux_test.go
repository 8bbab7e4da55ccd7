package publish

import (
	"encoding/gob"
	"errors"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const childVariable = "PUBLISH_TEST_CHILD"

// The kernel signals the main thread. If that thread publishes, it stops before its next system call.
func init() { runtime.LockOSThread() }

// TestMain makes the test binary a publisher of the job on its standard input, if asked.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	j := Job{Skip: func(string) bool { return false }}
	if gob.NewDecoder(os.Stdin).Decode(&j) != nil {
		os.Exit(2)
	}
	if _, err := j.Publish(); err != nil {
		os.Exit(1)
	}
}

// killAfter publishes in a child, and kills it once it has changed the watched folders this many
// times. The kernel stops the child at each change. It reports false if the child finished first.
func killAfter(t *testing.T, j Job, changes int) bool {
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), childVariable+"=1")
	input, err := child.StdinPipe()
	must(t, errors.Join(err, child.Start(), os.Mkdir(j.Old, 0o700)))
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	must(t, err)
	defer func() { _ = unix.Close(fd) }()
	for _, set := range [][2]int{{unix.F_SETOWN, child.Process.Pid}, {unix.F_SETSIG, int(unix.SIGSTOP)}, {unix.F_SETFL, unix.O_ASYNC | unix.O_NONBLOCK}} {
		_, err := unix.FcntlInt(uintptr(fd), set[0], set[1])
		must(t, err)
	}
	for _, dir := range []string{j.Original, j.Original + "/d", j.Old} {
		_, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_MODIFY|unix.IN_MOVE|unix.IN_DELETE)
		must(t, err)
	}
	must(t, gob.NewEncoder(input).Encode(j))
	for ; ; changes-- {
		var status unix.WaitStatus
		if _, err := unix.Wait4(child.Process.Pid, &status, unix.WUNTRACED, nil); errors.Is(err, unix.EINTR) {
			continue
		}
		if !status.Stopped() || changes <= 1 {
			return status.Stopped()
		}
		_, _ = unix.Read(fd, make([]byte, 4096))
		must(t, child.Process.Signal(unix.SIGCONT))
	}
}

func TestAKillAtEachStepLeavesOldOrNewAndIsFinishedLater(t *testing.T) {
	old := tree{"changed": "old 1", "deleted": "old 2", "large": large, "d/a": "old 3", "link": "-> old 4"}
	want := tree{"changed": "new", "large": large + "new", "d": "new", "link": "-> new", "made": "new"}
	kills := 0
	for killed := true; killed; kills++ {
		j := newJob(t, old)
		edit(t, j.Copy, want)
		edit(t, j.Copy, tree{"deleted": "gone"})
		killed = killAfter(t, j, kills+1)
		now := contents(t, j.Original)
		for _, rel := range []string{"changed", "deleted", "large", "link", "made"} {
			if now[rel] != old[rel] && now[rel] != want[rel] {
				t.Errorf("after step %d, %s holds %.20q", kills, rel, now[rel])
			}
		}
		result, err := j.Publish()
		must(t, err)
		wantTree(t, j.Original, want)
		kept := slices.Sorted(maps.Values(contents(t, j.Old)))
		if !slices.Equal(kept, []string{"-> old 4", "old 1", "old 2", "old 3", large}) || len(result.Conflicts) > 0 {
			t.Errorf("after step %d, %.20q are kept; conflicts: %v", kills, kept, conflicts(result))
		}
		for _, c := range result.Published {
			if c.Before.Exists() && !c.Before.Mode.IsDir() && !c.Before.hashed() {
				t.Errorf("after step %d, the old %s has no hash", kills, c.Path)
			}
		}
		if paths := len(result.Published); paths != 7 {
			t.Errorf("after step %d, %d paths count as published: %s", kills, paths, strings.Join(conflicts(result), " "))
		}
	}
	if kills < 20 {
		t.Errorf("the publisher was stopped only %d times", kills)
	}
}
