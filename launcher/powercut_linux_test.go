//go:build integration

package launcher_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"agentflow/internal/testkit/testenv"
)

// ownMountsVar is set once the test runs in a mount namespace of its own, which takes its mounts along when it ends.
const ownMountsVar = "LAUNCHER_TEST_OWN_MOUNTS"

// A disk is a mounted ext4 image. A copy of the image holds what a power cut would leave.
type disk struct {
	t          *testing.T
	image, dir string
}

func (d disk) run(script string) {
	d.t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; "+script, "sh", d.image, d.dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func TestWorkIsOnDiskBeforeTheTaskCloses(t *testing.T) {
	if os.Geteuid() != 0 || unix.Access("/dev/loop-control", unix.W_OK) != nil {
		t.Skip("only root, with loop devices, can mount a disk image")
	}
	if os.Getenv(ownMountsVar) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), ownMountsVar+"=1"), &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
		cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
		check(t, cmd.Run())
		return
	}
	for _, kind := range []string{"branch", "private copy", "in place"} {
		// The larger change is past the number of files that are synced one by one.
		for _, files := range []int{2, 300} {
			// On the project's disk, the syncs of the run's journal would hide a folder that was not synced.
			for _, sharedDisk := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%d files/state on the disk=%v", kind, files, sharedDisk), func(t *testing.T) {
					testPowerCut(t, kind, files, sharedDisk)
				})
			}
		}
	}
}

func testPowerCut(t *testing.T, kind string, files int, sharedDisk bool) {
	p := newProject(t, "").with(first())
	d := disk{t, t.TempDir() + "/image", p.dir}
	d.run(`truncate -s 2G "$1"; mkfs.ext4 -q -J size=4 -N 5000 -E lazy_itable_init=0 "$1"; mount -o loop,commit=600,noauto_da_alloc "$1" "$2"`)
	t.Cleanup(func() { d.run(`umount -l "$2"`) })
	p.dir += "/p"
	if sharedDisk {
		t.Setenv("XDG_STATE_HOME", d.dir+"/state")
	}
	p.write("agentflow.yaml", "write: out\nchecks: test -s out/old\n")
	p.write("out/old", "old\n")
	p.write("out/gone", "gone\n")
	p.write("out/kept", "kept\n")
	if kind == "branch" {
		p.git("init", "-q", "-b", "main")
	}
	d.run(`sync -f "$2"`)
	if kind == "branch" {
		p.inGit() // The base is as new as the work.
	}
	p.write("../early", "synced only with the whole disk")
	p.tasks.Intercept(func(method string, call func() error) error {
		if method == "Finish" {
			p.write("../control", "never synced")
			d.run(`cp --sparse=always "$1" "$1.cut"`)
		}
		return call()
	})
	work := fmt.Sprintf("echo new > out/old; rm out/gone; mkdir -p out/a/b; for i in $(seq %d); do echo $i > out/a/b/$i; done", files)
	result := p.start(launch{Script: work, InPlace: kind == "in place"}).ends(done, "")
	d.run(`umount -l "$2"; mount -o loop "$1.cut" "$2"`)

	if control, _ := os.ReadFile(d.dir + "/control"); len(control) > 0 {
		t.Fatal("a file that was never synced has survived, so the copy is no power cut")
	}
	if early, _ := os.ReadFile(d.dir + "/early"); len(early) > 0 && files == 2 {
		t.Fatal("the whole disk was synced for a small change, which would hide a missing sync")
	}
	folders := []string{p.dir}
	if kind == "branch" {
		folders = []string{t.TempDir()}
		want(t, "the branch", strings.TrimSpace(p.git("rev-parse", result.Commit.Branch)), result.Commit.ID)
		p.git("archive", "-o", folders[0]+"/tar", result.Commit.Branch)
		check(t, exec.Command(testenv.Tool(t, "tar"), "-C", folders[0], "-xf", folders[0]+"/tar").Run())
		want(t, "the worktree's commit", strings.TrimSpace(p.git("-C", result.Commit.Worktree, "rev-parse", "HEAD")), result.Commit.ID)
		folders = append(folders, result.Commit.Worktree)
	}
	for _, dir := range folders {
		read := func(name string) string {
			content, err := os.ReadFile(dir + "/out/" + name)
			if os.IsNotExist(err) {
				return "absent"
			}
			return string(content)
		}
		want(t, "the changed file", read("old"), "new\n")
		// The next attempt would commit a file that the cut has emptied in the worktree.
		want(t, "an untouched file", read("kept"), "kept\n")
		want(t, "the deleted file", read("gone"), "absent")
		for i := 1; i <= files && !t.Failed(); i++ {
			want(t, "a new file", read(fmt.Sprint("a/b/", i)), fmt.Sprintln(i))
		}
	}
}
