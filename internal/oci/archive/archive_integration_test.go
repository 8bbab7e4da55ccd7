//go:build integration

package archive

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"agentflow/internal/base/filetree"
	"agentflow/internal/testkit/testenv"
)

func TestTheSystemsTarAgreesBothWays(t *testing.T) {
	dir := t.TempDir()
	run := func(stdin []byte, args ...string) []byte {
		cmd := exec.Command(testenv.Tool(t, "tar"), args...)
		cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(stdin), t.Output()
		// macOS would add a file for each one that has extended attributes.
		cmd.Env = append(os.Environ(), "COPYFILE_DISABLE=1", "LC_ALL=en_US.UTF-8")
		return must(cmd.Output())
	}
	ours, top := written(t, sample()), filepath.Join(dir, "top")
	run(ours, "-xzf", "-")
	unpacked := must(filetree.Read(top))
	if unpacked.Digest() != sample().Digest() || !bytes.Equal(written(t, unpacked), ours) {
		t.Fatalf("tar unpacked %q", unpacked.Files)
	}
	must(0, errors.Join(os.Link(top+"/a/b/run", top+"/again"), os.Mkdir(top+"/empty", 0o755), os.WriteFile(top+"/.DS_Store", ours, 0o644)))
	want := must(filetree.Read(top))
	for _, got := range []*filetree.Tree{
		must(ReadRooted(bytes.NewReader(run(nil, "-czf", "-", "top")), "")),
		must(ReadRooted(bytes.NewReader(run(nil, "-czf", "-", ".")), "")),
		must(Read(bytes.NewReader(run(nil, "-czf", "-", "-C", "top", ".")), "")),
	} {
		if got.Digest() != want.Digest() {
			t.Errorf("got %q, want %q", got.Files, want.Files)
		}
	}
}
