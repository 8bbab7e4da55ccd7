package toolchain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
)

// A Warmup fills the cache that checks start from. Its script runs in a sandbox that shows Files in
// place of the project, so none of the project's code can run there or reach the cache.
type Warmup struct {
	// Script is for sh, and starts in the folder of the files. It is "" if nothing is worth caching.
	// A command in it may fail: the checks then do that part themselves.
	Script string
	// Files maps relative paths to contents. They describe the project's dependencies.
	Files map[string]string
	// Shared is set if the script runs no code of the dependencies either. Only then may it add to a
	// cache that was filled from other files.
	Shared bool

	// stubs are further files, which hold nothing of the project but their names.
	stubs map[string]string
	// tools is what else decides the cache's content, such as the compiler's version.
	tools []string
}

// A Tree is the copy of the project that checks will run in.
type Tree struct {
	Dir string
	// Hidden reports whether the checks cannot read a relative path.
	Hidden func(rel string) bool
	Checks []string
	// SamePath is set if the warm-up and the checks will see the cache at one path.
	SamePath bool
}

// Warmup returns what fills the preset's cache for the checks of a tree. d.Cache is not used.
func (s Setup) Warmup(t Tree, d Dirs) Warmup {
	w := s.warmup(t, d)
	w.tools = append(w.tools, s.CheckEnv(Dirs{Packages: d.Packages})...)
	return w
}

// Key returns a digest of all that goes into the cache, and of more.
func (w Warmup) Key(more ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", w.Script, w.Files, w.tools, more)))
}

// Write creates the folder dir with the warm-up's files.
func (w Warmup) Write(dir string) error {
	err := os.Mkdir(dir, 0o700)
	for _, files := range []map[string]string{w.stubs, w.Files} {
		for rel, content := range files {
			file := filepath.Join(dir, rel)
			err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600))
		}
	}
	return err
}

// files returns the relative paths of the regular files that the checks can read in a folder of the
// tree, sorted. It does not enter dependency folders beneath that folder.
func (t Tree) files(folder string) (rels []string) {
	for _, name := range projectFiles(filepath.Join(t.Dir, folder)) {
		if rel := path.Join(folder, name); !t.Hidden(rel) {
			rels = append(rels, rel)
		}
	}
	slices.Sort(rels)
	return rels
}

// read returns the content of a file, or "" if the checks cannot read it.
func (t Tree) read(rel string) string {
	if !filepath.IsLocal(rel) || t.Hidden(filepath.Clean(rel)) {
		return ""
	}
	return projectText(t.Dir, filepath.Clean(rel))
}

// versions returns what changes when one of the operator's programs or files is replaced.
func (o Options) versions(program string, files ...string) (stamps []string) {
	if file, err := hosttool.Find(program, o.Workspace); err == nil {
		files = append(files, file)
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			stamps = append(stamps, fmt.Sprint(file, fsutil.StampOf(info)))
		}
	}
	return stamps
}

func sortedLines(set map[string]bool) string {
	return strings.Join(slices.Sorted(maps.Keys(set)), "\n") + "\n"
}
