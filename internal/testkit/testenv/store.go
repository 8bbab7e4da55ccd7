package testenv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

var template = struct {
	sync.Mutex
	paths map[string]string // by prefix
}{paths: map[string]string{}}

// Store gives dir an empty Beads store whose ids start with "t-". If dir is the
// top of a Git repository, bd's files are hidden from Git, as they are by
// `bd init --stealth`.
func Store(tb testing.TB, dir string) {
	tb.Helper()
	StoreWithPrefix(tb, dir, "t")
}

// StoreWithPrefix is Store for ids with another prefix. The first use of a prefix runs `bd init`,
// and the result is cached in .tools.
func StoreWithPrefix(tb testing.TB, dir, prefix string) {
	tb.Helper()
	store := filepath.Join(dir, ".beads")
	Check(tb, os.CopyFS(store, os.DirFS(templateStore(tb, prefix))))
	Check(tb, os.Chmod(store, 0o700))
	if info, err := os.Stat(filepath.Join(dir, ".git")); err != nil || !info.IsDir() {
		return
	}
	Check(tb, os.MkdirAll(filepath.Join(dir, ".git", "info"), 0o755))
	exclude, err := os.OpenFile(filepath.Join(dir, ".git", "info", "exclude"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	Check(tb, err)
	_, err = exclude.WriteString(".beads/\n*.gate.lock*\n")
	Check(tb, errors.Join(err, exclude.Close()))
}

// templateStore returns a store that is made once for each version of bd,
// since `bd init` takes seconds.
func templateStore(tb testing.TB, prefix string) string {
	tb.Helper()
	template.Lock()
	defer template.Unlock()
	if template.paths[prefix] == "" {
		version := sha256.Sum256([]byte(BD(tb, tb.TempDir(), "version")))
		path := filepath.Join(ModuleRoot(), ".tools", "stores", fmt.Sprintf("%s-%x", prefix, version[:8]))
		if _, err := os.Stat(path); err != nil {
			initStore(tb, path, prefix)
		}
		template.paths[prefix] = path
	}
	return template.paths[prefix]
}

func initStore(tb testing.TB, path, prefix string) {
	tb.Helper()
	Check(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	lock := flock.New(path + ".lock")
	Check(tb, lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return // Another package's tests were first.
	}
	// Inside the module, bd would change the configuration of its repository.
	dir := tb.TempDir()
	BD(tb, dir, "init", "--prefix", prefix, "--stealth", "--skip-agents", "--skip-hooks", "--non-interactive")
	Check(tb, os.RemoveAll(path+".new"))
	Check(tb, os.CopyFS(path+".new", os.DirFS(filepath.Join(dir, ".beads"))))
	Check(tb, os.Rename(path+".new", path))
}
