// Package stage arranges on the host what a back end cannot express directly:
// a grant for one file, a path that does not exist yet, and throwaway copies.
//
// Planning only reads, so that a dry run can show the result. An Area holds
// the work to do before the sandbox starts, and after its last process has died.
package stage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/view"
)

// An Area is one sandbox's staging.
type Area struct {
	// View is what the back end renders, and Dir where commands start.
	View view.View
	Dir  string
	// Made lists the folders that exist once the area is built, even if they were missing before.
	Made []string
	// Empty lists the scratch folders that are missing on the host, and are made only to be mounted on.
	Empty []string
	// Clone, if set, is the copy of the scratch folder Cloned in which commands start.
	Clone, Cloned string
	// Mirror, if set, is the folder that stands for / around Clone: the host's path P is at
	// Mirror+P. Linked holds each P for which Mirror+P is a link to P.
	Mirror string
	Linked map[string]bool

	private, aside string
	folders        int
	// build runs before the sandbox starts. Afterwards, settle runs only if a command was started,
	// and tidy runs in any case.
	build, settle []func() error
	tidy          []func()
	strays        []string
	covers        []*cover
}

// A Request is what an Area is planned from.
type Request struct {
	View view.View
	Dir  string
	// Private is the folder in which the area may keep files.
	Private string
	// SetAside is the folder that receives the ungranted files that commands write beside granted ones.
	SetAside string
	// NewScratch, if set, receives the new scratch paths that would otherwise be removed from the host.
	NewScratch string
	// Folders holds the missing paths that are to start as empty folders.
	Folders map[string]bool
	// Replaced is as in sandbox.Spec.
	Replaced map[string]string
}

// Build prepares the area.
func (a *Area) Build() error {
	for _, step := range a.build {
		if err := step(); err != nil {
			return err
		}
	}
	return a.writeLedger()
}

// Settle publishes the changes to granted files. It returns the ungranted paths that were written
// next to those files, which it has moved to Request.SetAside. No process of the sandbox may be alive.
func (a *Area) Settle(started bool) (strays []string, err error) {
	if started {
		for _, step := range a.settle {
			err = errors.Join(err, step())
		}
	}
	for _, step := range a.tidy {
		step()
	}
	if err == nil && len(a.covers) > 0 {
		err = dropLedger(a.private)
	}
	return a.strays, err
}

// folder returns an unused path in the private folder.
func (a *Area) folder(purpose string) string {
	a.folders++
	return filepath.Join(a.private, fmt.Sprintf("%s-%d", purpose, a.folders))
}

// removeLater plans to remove a scratch path that is written in place. If keepIn is set, the
// path is moved into that folder, since someone outside the sandbox may have made it.
func (a *Area) removeLater(e view.Entry, v view.View, keepIn string) {
	outermost := writableTop(e, v)
	p, top := cmp.Or(e.Source, e.Path), cmp.Or(outermost.Source, outermost.Path)
	a.settle = append(a.settle, func() error {
		// A worker may have taken away a parent's permissions, or replaced the parent with a link.
		fsutil.Reach(top, p, 0o700)
		if _, links, err := fsutil.Resolve(filepath.Dir(p)); err != nil || len(links) > 0 {
			return nil //nolint:nilerr // Nothing of ours is there any more.
		}
		// An empty folder is not worth keeping.
		if keepIn != "" && fsutil.Exists(p) && syscall.Rmdir(p) != nil {
			return setAside(top, p, filepath.Join(keepIn, filepath.Base(p)))
		}
		return fsutil.UnlockEntry(top, p, 0o700, func() error { return fsutil.RemoveAll(p) })
	})
}

// writableTop returns the outermost writable entry above e, or else e. A worker cannot have changed
// the permissions of anything above that.
func writableTop(e view.Entry, v view.View) view.Entry {
	for outer, ok := v.Above(e.Path); ok && outer.Access.Writable(); outer, ok = v.Above(e.Path) {
		e = outer
	}
	return e
}

// asidePath returns where the path p goes if it is set aside. It keeps its place within the
// innermost folder that a rule makes readable, which is usually the workspace.
func (a *Area) asidePath(p string, v view.View) string {
	outer, found := v.Find(p)
	if !found {
		outer, _ = v.Above(p)
	}
	return filepath.Join(a.aside, strings.TrimPrefix(p, outer.Path))
}

// KindOf classifies a file mode.
func KindOf(mode fs.FileMode) view.Kind {
	switch mode.Type() {
	case fs.ModeDir:
		return view.Folder
	case fs.ModeSymlink:
		return view.Link
	}
	return view.File
}

// existingParent returns the nearest folder above p that exists.
func existingParent(p string) string {
	for {
		p = filepath.Dir(p)
		if _, err := os.Lstat(p); !errors.Is(err, fs.ErrNotExist) {
			return p
		}
	}
}

// copyPath is fsutil.Clone, with an error that says what the copy was for.
func copyPath(from, to string, hidden ...string) error {
	if err := fsutil.Clone(from, to, hidden...); err != nil {
		return fmt.Errorf("the worker needs a private copy of %s: %w", from, err)
	}
	return nil
}
