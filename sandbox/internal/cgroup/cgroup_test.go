package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	unified = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
	hybrid  = "31 25 0:27 / /c/unified rw - cgroup2 cgroup2 rw\n" +
		"32 25 0:28 / /c/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n33 25 0:29 / /c/cpuset rw - cgroup cgroup rw,cpuset\n"
	bound = "40 25 0:30 /docker/a /my\\040c rw - cgroup cgroup rw,memory\n"
)

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		controller, membership, mounts string
		want                           place
	}{
		{Memory, "0::/user.slice/a:b.scope\n", unified, place{"/sys/fs/cgroup/user.slice/a:b.scope", true}},
		{Memory, "0::/\n", unified, place{"/sys/fs/cgroup", true}},
		{CPU, "3:cpuset:/x\n2:cpu,cpuacct:/y\n0::/z\n", hybrid, place{"/c/cpu,cpuacct/y", false}},
		{Memory, "2:cpu,cpuacct:/y\n0::/z\n", hybrid, place{"/c/unified/z", true}},
		{Memory, "4:memory:/docker/a/b\n", bound, place{"/my c/b", false}},
		{Memory, "4:memory:/docker/ab\n", bound, place{}},
		{Memory, "4:memory:/a\n0::/z\n", hybrid, place{}},
		{Memory, "0::/../outside\n", unified, place{}},
		{Memory, "", unified, place{}},
	} {
		if got, err := locate(c.controller, c.membership, c.mounts); got != c.want || (err == nil) == (c.want == place{}) {
			t.Errorf("%s in %q: got %v, %v", c.controller, c.membership, got, err)
		}
	}
}

func FuzzLocate(f *testing.F) {
	f.Add("2:cpu,cpuacct:/y\n0::/z\n", hybrid+bound+unified)
	f.Fuzz(func(t *testing.T, membership, mounts string) {
		if got, err := locate(CPU, membership, mounts); err != nil && got != (place{}) {
			t.Errorf("got %v with %v", got, err)
		}
	})
}

// fake makes a folder of plain files, from pairs of a name and its content.
func fake(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSwapIsLimitedOrAbsent(t *testing.T) {
	for _, c := range []struct {
		counted, swap bool
		want          error
	}{{true, true, nil}, {false, false, nil}, {false, true, ErrSwapUncounted}} {
		files := []string{"memory.max", "max", "memory.oom.group", "0"}
		if c.counted {
			files = append(files, "memory.swap.max", "")
		}
		p := part{place{fake(t, files...), true}, Memory, memorySettings(true, 64<<20+1)}
		if err := p.set(func() bool { return c.swap }); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
		if p.text("memory.max") != "67108864" || c.counted && p.text("memory.swap.max") != "0" {
			t.Errorf("%+v: set %q and %q", c, p.text("memory.max"), p.text("memory.swap.max"))
		}
	}
}

func TestALimitMustReadBack(t *testing.T) {
	// A plain file keeps the end of a longer text.
	for was, holds := range map[string]bool{"max 100000": true, "max 100000 and more": false} {
		p := part{place{fake(t, "cpu.max", was), true}, CPU, cpuSettings(true, 0.29)}
		if err := p.set(nil); (err == nil) != holds || !strings.HasPrefix(p.text("cpu.max"), "29000 100000") {
			t.Errorf("%q: got %q, %v", was, p.text("cpu.max"), err)
		}
	}
}

func TestOnlyItsOwnLimitIsBlamed(t *testing.T) {
	for _, c := range []struct {
		files []string
		want  bool
	}{
		{[]string{"memory.events", "max 9\noom 1\noom_kill 1\n"}, true},
		{[]string{"memory.events", "max 9\noom 0\noom_kill 1\n"}, false},
		{[]string{"memory.events", "max 9\noom 1\noom_kill 0\n"}, false},
		{[]string{"memory.oom_control", "oom_kill_disable 0\noom_kill 1\n", "memory.max_usage_in_bytes", "67108864"}, true},
		{[]string{"memory.oom_control", "oom_kill_disable 0\noom_kill 1\n", "memory.max_usage_in_bytes", "9000000"}, false},
		{[]string{"memory.oom_control", "oom_kill_disable 1\noom_kill 0\n", "memory.max_usage_in_bytes", "67108864"}, false},
	} {
		v2 := c.files[0] == "memory.events"
		if g := (Group{[]part{{place{fake(t, c.files...), v2}, Memory, memorySettings(v2, 64<<20)}}}); g.OutOfMemory() != c.want {
			t.Errorf("%q: want %v", c.files, c.want)
		}
	}
}

func TestHandDownMovesNobodyElse(t *testing.T) {
	others := fmt.Sprintln(os.Getpid()) + fmt.Sprintln(os.Getppid())
	for _, c := range []struct {
		controllers, enabled, procs string
		root                        bool
		want                        error
	}{
		{"cpu memory", "", "", false, nil},
		{"cpu memory", "", others, true, nil},
		{"cpu memory", "cpu", others, false, nil},
		{"cpu memory", "", others, false, ErrShared},
		{"cpu memory", "", "0\n", false, ErrShared},
		{"cpuset memory", "", "", false, ErrNotDelegated},
	} {
		files := []string{"cgroup.controllers", c.controllers, "cgroup.subtree_control", c.enabled, "cgroup.procs", c.procs}
		if !c.root {
			files = append(files, "cgroup.type", "domain")
		}
		dir := fake(t, files...)
		err := enableController(dir, CPU)
		enabled, _ := read(dir, "cgroup.subtree_control")
		if _, absent := os.Stat(filepath.Join(dir, leaf)); !errors.Is(err, c.want) || strings.Contains(enabled, CPU) != (err == nil) || absent == nil {
			t.Errorf("%+v: got %q, %v", c, enabled, err)
		}
	}
}

func TestRemoveTakesOnlyASandboxsFolder(t *testing.T) {
	for name, removed := range map[string]bool{prefix + "x": true, "other": false} {
		dir := filepath.Join(t.TempDir(), name)
		err := errors.Join(os.Mkdir(dir, 0o700), Remove([]string{dir, dir}))
		if _, gone := os.Stat(dir); (err == nil) != removed || (gone != nil) != removed {
			t.Errorf("%s: %v, %v", name, err, gone)
		}
	}
}
