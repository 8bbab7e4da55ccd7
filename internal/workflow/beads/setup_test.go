//go:build integration

package beads

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func names(t *testing.T, dir string) string {
	t.Helper()
	listing, err := os.ReadDir(dir)
	check(t, err)
	var all []string
	for _, d := range listing {
		all = append(all, d.Name())
	}
	return strings.Join(all, " ")
}

func TestSetupLeavesAPlainFolderPlain(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "2 my project.v2")
	check(t, os.Mkdir(dir, 0o755))
	store, created, err := Setup(t.Context(), dir)
	if err != nil || !created || store != dir+"/.beads" {
		t.Fatalf("got %q, %v, %v", store, created, err)
	}
	if got := strings.TrimSuffix(names(t, dir), " .beads.gate.lock"); got != ".beads" {
		t.Errorf("the folder holds %s", got)
	}
	id := testenv.BD(t, dir, "q", "a task")
	if _, created, err = Setup(t.Context(), dir); err != nil || created {
		t.Fatalf("again: %v, %v", created, err)
	}
	testenv.BD(t, dir, "show", id)
	check(t, Open(dir).Ping(t.Context()))
}

func TestSetupIsUnseenByGit(t *testing.T) {
	t.Parallel()
	for name, folder := range map[string]string{"top": ".", "sub-folder": "sub"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := t.TempDir()
			write(t, top+"/sub/file", "")
			testenv.Git(t, top, "init", "-q")
			testenv.Git(t, top, "add", "-A")
			testenv.Git(t, top, "commit", "-qm", "base")
			before, dir := testenv.Git(t, top, "rev-parse", "HEAD"), filepath.Join(top, folder)
			_, _, err := Setup(t.Context(), dir)
			check(t, err)
			check(t, Open(dir).Ping(t.Context()))
			if status := testenv.Git(t, top, "status", "--porcelain"); status != "" || testenv.Git(t, top, "rev-parse", "HEAD") != before {
				t.Errorf("a commit was made, or Git sees %q", status)
			}
		})
	}
}

func TestSetupRefusals(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/.beads/notes", "mine")
	_, _, err := Setup(t.Context(), dir)
	wantCodes(t, err, "init-failed")
	if got := names(t, dir+"/.beads"); got != "notes" {
		t.Errorf(".beads holds %s", got)
	}

	dir = t.TempDir()
	t.Setenv("BEADS_DIR", dir+"/elsewhere")
	_, _, err = Setup(t.Context(), dir)
	wantCodes(t, err, "beads-store-missing")

	t.Setenv("BEADS_DIR", "")
	t.Setenv("PATH", t.TempDir())
	_, _, err = Setup(t.Context(), dir)
	wantCodes(t, err, "bd-missing")
	if got := names(t, dir); got != "" {
		t.Errorf("left behind: %s", got)
	}
}
