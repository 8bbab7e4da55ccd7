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

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
)

// A Warmup fills the cache that checks start from. Its script runs in a sandbox that shows Files in
// place of the project, so none of the project's code can run there.
type Warmup struct {
	// Script is for sh, and starts in the folder of the files. It is "" if nothing is worth caching.
	// A command in it may fail: the checks then do that part themselves.
	Script string
	// Files maps relative paths to contents. They describe the project's dependencies.
	Files map[string]string
	// Mounted, if set, is the folder of the files that the sandbox shows at the tree's own path.
	Mounted string
	// Shared is set if the script runs no code of the dependencies either. Only then may it add to a
	// cache that was filled from other files.
	Shared bool
	// Resumable is set if the cache is sound at whatever point the script is stopped.
	Resumable bool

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
	// Replaced is the sandbox.Spec.Replaced of the checks.
	Replaced map[string]string
	Checks   []string
	// SamePath is set if the warm-up and the checks will see the cache at one path.
	SamePath bool
	// Reused is set if later runs are checked at Dir too, and a warm-up can show other files there.
	Reused bool
}

// Warmup returns what fills the preset's cache for the checks of a tree. d.Cache is not used.
func (s Setup) Warmup(t Tree, d Dirs) Warmup {
	w := s.warmup(t, d)
	w.tools = append(w.tools, s.CheckEnv(Dirs{Packages: d.Packages})...)
	return w
}

// Key returns a digest of all that goes into the cache, and of more.
func (w Warmup) Key(more ...string) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q", w.Script, w.tools, more)
	for _, rel := range slices.Sorted(maps.Keys(w.Files)) {
		fmt.Fprintf(sum, "%q %d %s", rel, len(w.Files[rel]), w.Files[rel])
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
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
		rels = append(rels, path.Join(folder, name))
	}
	for rel := range t.Replaced {
		if fsutil.Within(folder, rel) {
			rels = append(rels, rel)
		}
	}
	slices.Sort(rels)
	return slices.DeleteFunc(slices.Compact(rels), func(rel string) bool {
		dir, _ := t.locate(rel)
		return dir == ""
	})
}

// read returns the content of a file, or "" if the checks cannot read it.
func (t Tree) read(rel string) string {
	if dir, name := t.locate(filepath.Clean(rel)); dir != "" {
		return projectText(dir, name)
	}
	return ""
}

// locate returns a folder of the host and the path in it of what the checks find at rel. The folder
// is "" if rel is hidden or removed.
func (t Tree) locate(rel string) (dir, name string) {
	if !filepath.IsLocal(rel) || t.Hidden(rel) {
		return "", ""
	}
	if file, replaced := t.Replaced[rel]; replaced {
		return filepath.Split(file)
	}
	for above := path.Dir(rel); above != "."; above = path.Dir(above) {
		if _, replaced := t.Replaced[above]; replaced {
			return "", ""
		}
	}
	return t.Dir, rel
}

// versions returns what changes when one of the operator's programs or files is replaced.
func (h host) versions(program string, files ...string) (stamps []string) {
	if file, err := hosttool.Find(program, h.workspace); err == nil {
		files = append(files, file)
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			stamps = append(stamps, fmt.Sprint(file, fsutil.StampOf(info)))
		}
	}
	return stamps
}
