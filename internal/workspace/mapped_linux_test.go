package workspace

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"agentflow/internal/testkit/treetest"
)

func TestAWriteThroughAMappingIsAChange(t *testing.T) {
	root, err := os.MkdirTemp("/dev/shm", "agentflow-test-")
	treetest.Must(t, err)
	defer os.RemoveAll(root)
	if !inMemory(root) {
		t.Fatal("/dev/shm is not in memory")
	}
	for _, name := range []string{"/mapped", "/other"} {
		treetest.Must(t, os.WriteFile(root+name, []byte("original"), 0o644))
	}
	before, err := Boundary{Survey: &Survey{Root: root}, Write: []string{"."}}.Snapshot()
	treetest.Must(t, err)
	before.WatchMappings()
	before.Settle()

	f, err := os.OpenFile(root+"/mapped", os.O_RDWR, 0)
	treetest.Must(t, err)
	defer f.Close()
	data, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	treetest.Must(t, err)
	// A read maps the page for writing too, so the kernel never hears of the write.
	if data[0] == 'o' {
		data[0] = 'X'
	}
	treetest.Must(t, unix.Munmap(data))

	swept, err := before.Sweep(func(string) error { return nil })
	treetest.Must(t, err)
	if got := swept.After.Changed(before); !slices.Equal(got, []string{"mapped"}) {
		t.Errorf("changed: %q", got)
	}
}
