package beads

import (
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestFindStore(t *testing.T) {
	root := t.TempDir()
	at := func(path string) string { return filepath.Join(root, path) }
	want := func(workspace, store string) {
		t.Helper()
		if got, err := FindStore(at(workspace)); got != at(store) {
			t.Errorf("for %s: %q, %v", workspace, got, err)
		}
	}
	write(t, at(".beads/config.yaml"), "")
	write(t, at("main/sub/file"), "")
	_, err := FindStore(at("main/sub"))
	wantCodes(t, err, "beads-store-missing")

	testenv.Store(t, at("main"))
	want("main/sub", "main/.beads")

	testenv.Git(t, at("main"), "init")
	testenv.Git(t, at("main"), "add", "sub", ".beads/metadata.json")
	testenv.Git(t, at("main"), "commit", "-m", "first")
	testenv.Git(t, at("main"), "worktree", "add", at("linked"))
	want("linked/sub", "main/.beads")

	testenv.Git(t, root, "clone", "main", "clone")
	_, err = Open(at("clone")).Task(t.Context(), "t-1")
	wantCodes(t, err, "beads-store-missing")

	check(t, os.RemoveAll(at("linked/.beads")))
	testenv.Store(t, at("linked"))
	want("linked/sub", "linked/.beads")

	t.Setenv("BEADS_DIR", at("main/.beads"))
	want("linked", "main/.beads")
	t.Setenv("BEADS_DIR", at("main/sub"))
	_, err = FindStore(at("main"))
	wantCodes(t, err, "beads-store-missing")
}

func TestAnotherUsersStoreAboveDoesNotCount(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/.beads/metadata.json", "{}")
	write(t, dir+"/sub/file", "")
	_, err := FindStore(dir + "/sub")
	check(t, err)
	// Only root can give a folder away; anyone else has one of root's to hand.
	if os.Geteuid() != 0 {
		// In a user namespace every other owner appears as 65534.
		if owned("/") && os.Geteuid() != 65534 {
			t.Error("/ passes for this user's")
		}
		return
	}
	check(t, os.Chown(dir+"/.beads", 65534, 65534))
	_, err = FindStore(dir + "/sub")
	wantCodes(t, err, "beads-store-missing")
}

func TestMissingAndOldBD(t *testing.T) {
	dir, bin := t.TempDir(), t.TempDir()
	path := os.Getenv("PATH")
	t.Setenv("PATH", bin)
	_, err := Open(dir).Task(t.Context(), "t-1")
	wantCodes(t, err, "bd-missing beads-store-missing")

	t.Setenv("PATH", path)
	testenv.Store(t, dir)
	p := project{Open(dir), t, dir}
	for version, want := range map[string]string{"1.2.9": "bd-too-old", "0.63.3": "bd-too-old", "unknown": "bd-too-old", "1.10.0": "task-not-found"} {
		_, err := p.around("version", "echo bd version "+version).Task(t.Context(), "")
		wantCodes(t, err, want)
	}
	wantCodes(t, p.around("version", "echo bd version 1.2.9").Claim(t.Context(), claimOn("t-1")), "bd-too-old")
}
