package publish

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
)

// A Job is a copy whose changes are to be published.
type Job struct {
	// Copy and Original are the two folders, and Paths are what was copied from one to the other.
	Copy, Original string
	Paths          []string
	Index          Index
	// Skip reports whether an entry, and all beneath it, is left out.
	Skip func(rel string) bool
	// Old is the folder that receives the files that are replaced or deleted. It also tells a
	// repeated call what is done already. It is created if it is missing.
	Old string
}

// A Conflict is a change that was not published. The changed version is still in the copy.
type Conflict struct {
	Change
	Cause string
}

// A Result says what was published. Its field names are a stored format.
type Result struct {
	// Published holds the changes that were applied. The Before of a file has its hash.
	Published []Change
	Conflicts []Conflict
}

// OldFile returns the path of the file that was at rel before it was published.
func (j Job) OldFile(rel string) string { return filepath.Join(j.Old, j.key(rel)) }

// key returns a short name that stands for rel in this job, and in no other.
func (j Job) key(rel string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(j.Old+"\x00"+rel)))
}

var (
	errChanged = errors.New("it was also changed outside the sandbox")
	errMoved   = errors.New("its folder was moved or removed outside the sandbox")
	// errNoChange marks a change that turned out to be none.
	errNoChange = errors.New("nothing is to be done")
)

// A publisher holds a job's open folders.
type publisher struct {
	Job
	copy, original, old folder
}

// Publish applies the copy's changes to the original folder. No process may be writing to the
// copy. After an error, such as a full disk, call it again to finish.
func (j Job) Publish() (result Result, err error) {
	p := publisher{Job: j}
	if p.copy, err = openTop(j.Copy); err != nil {
		return result, err
	}
	defer p.copy.Close()
	changes, err := j.findChanges(p.copy)
	if err != nil || len(changes) == 0 {
		return result, err
	}
	if p.original, err = openTop(j.Original); err != nil {
		return result, err
	}
	defer p.original.Close()
	if err := os.MkdirAll(j.Old, 0o700); err != nil {
		return result, err
	}
	if p.old, err = openTop(j.Old); err != nil {
		return result, err
	}
	defer p.old.Close()
	if result, err = p.apply(changes); err != nil {
		return result, err
	}
	return result, j.sync(result.Published)
}

// sync writes the published changes, and the files that they replaced, to disk.
func (j Job) sync(published []Change) error {
	var paths, keys []string
	for _, c := range published {
		paths = append(paths, c.Path)
		if c.Before.Exists() {
			keys = append(keys, j.key(c.Path))
		}
	}
	return errors.Join(fsutil.Sync(j.Old, keys...), fsutil.Sync(j.Original, paths...))
}

// apply first removes, from the deepest path up, and then creates. A file may have become a folder, or the reverse.
func (p publisher) apply(changes []Change) (result Result, err error) {
	problems := make([]error, len(changes))
	for i := range slices.Backward(changes) {
		if c := &changes[i]; c.removes() {
			if problems[i] = p.inFolderOf(c, step.remove); mustStop(problems[i]) {
				return result, fmt.Errorf("%s: %w", c.Path, problems[i])
			}
		}
	}
	for i := range changes {
		c := &changes[i]
		removed := c.removes() && problems[i] == nil
		if c.After.Exists() && (problems[i] == nil || errors.Is(problems[i], errNoChange)) {
			problems[i] = p.put(c)
		}
		switch problem := problems[i]; {
		case mustStop(problem):
			return result, fmt.Errorf("%s: %w", c.Path, problem)
		case problem == nil:
			result.Published = append(result.Published, *c)
		case removed:
			result.Published = append(result.Published, Change{Path: c.Path, Before: c.Before})
			fallthrough
		default:
			if !errors.Is(problem, errNoChange) {
				result.Conflicts = append(result.Conflicts, Conflict{*c, problem.Error()})
			}
		}
	}
	return result, nil
}

// An unfinished error leaves a file under its temporary name, so publishing must be repeated.
type unfinished struct{ error }

func (u unfinished) Unwrap() error { return u.error }

// mustStop reports whether publishing should end and be repeated later, rather than go on with other files.
func mustStop(err error) bool {
	_, halfDone := errors.AsType[unfinished](err)
	return halfDone || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
}

func (p publisher) put(c *Change) error {
	// The folders above a copied path are not in the index, and may never have existed.
	if !c.Before.Exists() && slices.Contains(p.Paths, c.Path) {
		if err := p.original.makeFolders(path.Dir(c.Path)); notAFolder(err) {
			return errMoved
		} else if err != nil {
			return err
		}
	}
	if c.After.Mode.IsDir() {
		return p.inFolderOf(c, step.putFolder)
	}
	return p.inFolderOf(c, step.putFile)
}

// inFolderOf opens the original folder that holds the change's path, and calls do.
func (p publisher) inFolderOf(c *Change, do func(step) error) error {
	dir, err := p.original.descend(path.Dir(c.Path))
	if err == nil {
		defer dir.Close()
		key := p.key(c.Path)
		return do(step{publisher: p, Change: c, dir: dir, name: path.Base(c.Path), key: key, slot: tempPrefix + key})
	} else if !notAFolder(err) {
		return err
	}
	// An earlier call may have dealt with the file, and then removed its folder.
	if kept, _ := p.old.version(p.key(c.Path)); kept.Exists() {
		c.Before.Sum, c.Before.Target = kept.Sum, kept.Target
		return nil
	}
	if c.After.Exists() {
		return errMoved
	} else if c.Before.Mode.IsDir() {
		return nil
	}
	return errNoChange
}

func (s step) putFolder() error {
	now, err := s.dir.stamp(s.name)
	switch existed := s.Before.Mode.IsDir(); {
	case err != nil:
		return err
	case !existed && now.Mode.IsDir():
		return nil
	case !existed:
		if err := s.dir.makeFolder(s.name, s.After.Mode); !errors.Is(err, fs.ErrExist) {
			return err
		}
	case now.Mode.IsDir() && (now.Mode.Perm() == s.Before.Mode.Perm() || now.Mode.Perm() == s.After.Mode.Perm()):
		return s.dir.chmodFolder(s.name, s.After.Mode.Perm())
	}
	return errChanged
}

// removeFolder leaves a folder in which anything remains. That is a conflict only if a file needs its name.
func (s step) removeFolder() error {
	err := unix.Unlinkat(s.dir.fd(), s.name, unix.AT_REMOVEDIR)
	switch {
	case notAFolder(err):
		return nil
	case !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, fs.ErrExist):
		return err
	case s.After.Exists():
		return errChanged
	}
	return errNoChange
}
