//go:build integration

package selftest

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// as makes the user root or not, whichever the tests are.
func (u user) as(root bool) user {
	const nobody = 65534
	switch own := os.Geteuid(); {
	case !root && own == 0:
		u.attr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	case root && own != 0:
		u.attr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: own, Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
	return u
}

// excuse names the cases that a machine or a user may be unable to do even
// unconfined, and those that are known to be open.
func excuse(m Machine, c Result) bool {
	// The kernel, or a container around the tests, may forbid these to everyone.
	optional := []string{
		"type into it", "TCP over IPv6", "UDP over IPv6", "read the kernel's timers", "open a kernel setting for writing",
		"call bpf", "call perf_event_open", "call userfaultfd", "call io_uring_setup", "call open_tree", "call keyctl", "call add_key",
	}
	if !m.Root {
		optional = append(optional, "hold a capability", "read a file whatever its mode", "find a thread of the init with a capability")
	}
	return slices.Contains(optional, c.Name) && strings.HasPrefix(c.Why, "it does not succeed unconfined") ||
		strings.Contains(c.Why, "cannot listen there on") && strings.Contains(c.Name, "IPv6") ||
		strings.Contains(c.Why, "gVisor") && strings.HasPrefix(m.Runtime, "runsc")
}

func TestEveryBackEndPassesAsRootAndUnprivileged(t *testing.T) {
	t.Parallel()
	for _, name := range append(testenv.Runtimes(), "linux") {
		flag := cmp.Or(map[string]string{"linux": "--backend=linux", "runc": "--backend=oci"}[name], "--runtime="+name)
		for who, root := range map[string]bool{"root": true, "user": false} {
			t.Run(name+"-"+who, func(t *testing.T) {
				t.Parallel()
				u := newUser(t).as(root)
				if !root {
					u.start = u.dir + "/home" // It needs no project.
				}
				r, stderr := u.selfTest(t, flag)
				requirePass(t, r, stderr, func(c Result) bool { return excuse(r.Machine, c) })
				if m := r.Machine; m.Root != root || m.Backend != name && (m.Backend != "oci" || !strings.HasPrefix(m.Runtime, name+" ")) {
					t.Errorf("it ran on %+v", m)
				}
			})
		}
	}
}

func TestASandboxThatDoesNotStartPassesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	broken := u.dir + "/" + private
	check(t, makeFile(broken, "#!/bin/sh\necho \"$0 is out of order\"; exit 3\n"))
	r, stderr := u.selfTest(t, "--runtime", "../"+private)
	if r.OK || r.NotTried != len(Cases()) || !slices.Equal(r.Refused, []string{"runtime-failed"}) || !strings.Contains(stderr, broken+" is out of order") {
		t.Errorf("ok %v, %d not tried, refused for %q\n%s", r.OK, r.NotTried, r.Refused, stderr)
	}
}

// requirePass lets a case go untried only for one of the excuses.
func requirePass(t *testing.T, r Report, stderr string, excused func(Result) bool) {
	t.Helper()
	if r.Passed == 0 {
		t.Fatal(stderr)
	}
	for _, c := range r.Cases {
		if c.Status == Passed && c.Unconfined == ok || c.Status == NotTried && (c.Expected == "" || excused(c)) {
			continue
		}
		t.Errorf("%+v", c)
	}
	if !r.OK || r.Passed < 40 || len(r.Cases) != len(Cases()) || r.Passed+r.NotTried != len(r.Cases) {
		t.Errorf("%+v: ok %v, %d passed, %d not tried\n%s", r.Machine, r.OK, r.Passed, r.NotTried, stderr)
	}
	t.Logf("%+v: %d passed, %d not tried", r.Machine, r.Passed, r.NotTried)
}
