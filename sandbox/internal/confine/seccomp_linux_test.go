package confine

import (
	"maps"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/calls"
)

func TestTheListOfCallsMatchesThisKernel(t *testing.T) {
	listed := slices.Sorted(slices.Values(append(calls.Denied(), calls.Absent()...)))
	if numbered := slices.Sorted(maps.Keys(callNumbers())); !slices.Equal(listed, numbered) {
		t.Errorf("listed %q, but numbered %q", listed, numbered)
	}
	got := slices.Concat([]uint32{calls.NewNamespace}, calls.Ioctls(), calls.Families())
	want := []uint32{
		unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP,
		unix.TIOCSTI, unix.TIOCLINUX, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %#x, want %#x", got, want)
	}
}
