package inplace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/run"
)

// A RestoreReport says what Restore did. Files are relative to the workspace.
type RestoreReport struct {
	Workspace string   `json:"workspace"`
	Restored  []string `json:"restored"`
	Removed   []string `json:"removed"`
	// Replaced is the folder that holds what was overwritten or removed.
	Replaced string `json:"replaced,omitempty"`
	// Findings name each file that was left as it is.
	Findings finding.List `json:"findings"`
}

var errChanged = errors.New("it was changed after the run")

type restorer struct {
	*ledger
	root *os.Root
	// run is the run's folder, and copies is the folder of the ledger.
	run    *os.Root
	copies string
	report RestoreReport
}

// replacedName is the folder, in a run's folder, that holds what Restore overwrote or removed.
const replacedName = "replaced"

// Restore undoes a run that has ended or been recovered. It first waits for a lock on the run's
// write paths. It is safe to repeat.
func Restore(ctx context.Context, stateDir, runDir string, waiting func(ahead LockRequest, path string)) (RestoreReport, error) {
	r := restorer{copies: backupDir(runDir)}
	var err error
	if r.ledger, err = loadToRestore(stateDir, runDir); err != nil {
		return RestoreReport{}, err
	}
	request := LockRequest{Who: "the restoring of run " + filepath.Base(runDir)}
	for _, rel := range r.Write {
		request.Paths = append(request.Paths, filepath.Join(r.Root, rel))
	}
	lock, err := Acquire(ctx, stateDir, request, waiting)
	if err != nil {
		return RestoreReport{}, err
	}
	defer lock.Release()
	if now, err := fsutil.Canonical(r.Root); err != nil || now != r.Root {
		return RestoreReport{}, finding.Finding{Code: finding.RestoreUnavailable, Path: r.Root, Problem: "the run's workspace is gone, or has become a link", Next: "move it back"}
	}
	if r.root, err = os.OpenRoot(r.Root); err != nil {
		return RestoreReport{}, err
	}
	defer r.root.Close()
	if r.run, err = os.OpenRoot(runDir); err != nil {
		return RestoreReport{}, err
	}
	defer r.run.Close()
	if !r.Sealed {
		// The launcher could not seal the ledger, as on a full disk.
		if _, err := Recover(runDir, time.Time{}, func() error { return nil }); err != nil {
			return RestoreReport{}, finding.Unwritable(finding.RestoreUnavailable, "what the run changed cannot be recorded", runDir, err)
		}
		if r.ledger, err = loadToRestore(stateDir, runDir); err != nil {
			return RestoreReport{}, err
		}
	}
	r.report = RestoreReport{Workspace: r.Root, Restored: []string{}, Removed: []string{}, Findings: finding.List{}}
	if err := r.takeCopies(ctx, r.copies); err != nil {
		r.report.Findings = finding.From(finding.Unwritable(finding.RestoreIncomplete, "not all copies could be fetched", runDir, err))
	}
	r.restore(ctx)
	return r.report, ctx.Err()
}

// loadToRestore returns a run's ledger, or a finding that says why the run cannot be undone.
func loadToRestore(stateDir, runDir string) (*ledger, error) {
	l, err := load(backupDir(runDir))
	switch id := filepath.Base(runDir); {
	case err != nil:
		return nil, err
	case l == nil:
		return nil, finding.Finding{
			Code: finding.RestoreUnavailable, Problem: "run " + id + " kept nothing to restore",
			Next: "only a run that changed files in your folder has copies; see others with: agentflow runs list",
		}
	case !l.Sealed && !run.Settled(stateDir, id):
		return nil, finding.Finding{Code: finding.RestoreUnavailable, Problem: "run " + id + " is not recovered yet", Next: "run: agentflow runs recover " + id}
	}
	return l, nil
}

// restore removes what the run created before it puts the old files back. The run may have replaced
// a file with a folder, or a folder with a link.
func (r *restorer) restore(ctx context.Context) {
	paths := slices.Sorted(maps.Keys(r.After))
	each := func(paths []string, step func(rel string, before, after state) error) {
		for _, rel := range paths {
			if ctx.Err() == nil {
				r.reportSkipped(rel, r.withUnlock(rel, func(after state) error { return step(rel, r.Before[rel], after) }))
			}
		}
	}
	deepestFirst := slices.Clone(paths)
	slices.Reverse(deepestFirst)
	each(paths, r.makeAccessible)
	each(deepestFirst, r.removeCreated)
	each(paths, r.putBack)
	each(deepestFirst, r.restoreMode)
	slices.Sort(r.report.Removed)
}

// withUnlock runs step, removing any flags and ACLs in the run's write paths that deny it. A file
// that was touched after the run is not unlocked, since the user may have locked it.
func (r *restorer) withUnlock(rel string, step func(after state) error) error {
	after := r.After[rel]
	grant := slices.IndexFunc(r.Write, func(dir string) bool { return fsutil.Within(dir, rel) })
	info, err := r.root.Lstat(rel)
	isFile := err == nil && !info.IsDir()
	if grant < 0 || r.Later[rel] || isFile && fsutil.StampOf(info) != after.Stamp {
		return step(after)
	}
	return fsutil.UnlockEntry(filepath.Join(r.Root, r.Write[grant]), filepath.Join(r.Root, rel), 0, func() error {
		// A file that could not be read has no digest, and unlocking changes its stamp.
		if isFile && after.Sum == "" {
			if now, err := r.stateAt(rel); err == nil && now.Stamp.Inode == after.Stamp.Inode && now.Stamp.Modified == after.Stamp.Modified {
				after = now
			}
		}
		return step(after)
	})
}

// reportSkipped adds a finding that rel was not restored, unless why is nil.
func (r *restorer) reportSkipped(rel string, why error) {
	if why == nil {
		return
	}
	f := finding.Finding{Code: finding.RestoreSkipped, Path: rel, Problem: "was left as it is: " + why.Error(), Next: "look at it yourself"}
	if before := r.Before[rel]; before.Kept && before.Stamp.Mode.IsRegular() {
		f.Next = "compare it with the version from before the run, " + filepath.Join(r.copies, before.Sum)
	}
	r.report.Findings = append(r.report.Findings, f)
}

// isFolder reports whether rel is a real folder with this mode.
func (r *restorer) isFolder(rel string, mode fs.FileMode) bool {
	if !mode.IsDir() {
		return false
	}
	now, err := r.stateAt(rel)
	return err == nil && now.Stamp.Mode == mode
}

// makeAccessible gives the owner full access to a folder that the run left without it.
func (r *restorer) makeAccessible(rel string, _, after state) error {
	if mode := after.Stamp.Mode; mode&0o700 != 0o700 && !r.Later[rel] && r.isFolder(rel, mode) {
		return r.root.Chmod(rel, mode|0o700)
	}
	return nil
}

// restoreMode gives a folder the mode that it had before the run.
func (r *restorer) restoreMode(rel string, before, after state) error {
	if before.Stamp.Mode.IsDir() && !r.Later[rel] && (r.isFolder(rel, after.Stamp.Mode|0o700) || r.isFolder(rel, before.Stamp.Mode|0o700)) {
		return r.root.Chmod(rel, before.Stamp.Mode)
	}
	return nil
}

// removeCreated removes what the run created at rel, unless putBack will rename a file over it.
func (r *restorer) removeCreated(rel string, before, after state) error {
	if !after.exists() || before.exists() && before.Stamp.Mode.IsDir() == after.Stamp.Mode.IsDir() {
		return nil
	}
	now, err := r.stateAt(rel)
	switch {
	case err != nil, !now.exists(), r.Later[rel] && after.Stamp.Mode.IsDir():
		return err
	case now.Stamp.Mode.IsDir() && after.Stamp.Mode.IsDir():
		// If the folder is not empty, its entries are someone else's or have been reported already.
		if err := r.root.Remove(rel); !errors.Is(err, syscall.ENOTEMPTY) {
			return err
		}
		return nil
	case before.exists() && now.Stamp.Mode.IsDir() == before.Stamp.Mode.IsDir():
		return nil // An earlier restore has done this path.
	case r.Later[rel] || !now.same(after):
		return errChanged
	}
	if err := r.setAside(rel, now); err != nil {
		return err
	}
	r.report.Removed = append(r.report.Removed, rel)
	return nil
}

// putBack restores what was at rel before the run, unless rel was changed after the run.
func (r *restorer) putBack(rel string, before, after state) error {
	if !before.exists() {
		return nil
	}
	now, err := r.stateAt(rel)
	switch blocked := r.obstacle(rel); {
	case err != nil, now.same(before), before.Stamp.Mode.IsDir() && now.exists():
		return err
	case blocked != "":
		return fmt.Errorf("%s is not a folder", blocked)
	case before.Stamp.Mode.IsDir():
		return errors.Join(r.root.MkdirAll(rel, 0o700), r.root.Chmod(rel, before.Stamp.Mode|0o700))
	case !before.Kept:
		return errors.New("no copy of it could be kept")
	case !now.exists() && after.exists() && !after.Stamp.Mode.IsDir() && !r.wasSetAside(rel):
		return errors.New("it was deleted after the run")
	case now.exists() && (r.Later[rel] || now.Stamp.Mode.IsDir() || !now.same(after)):
		return errChanged
	}
	temp := path.Join(path.Dir(rel), ".agentflow-"+rand.Text())
	err = r.fetch(before, temp)
	if err == nil {
		err = r.setAside(rel, now)
	}
	if err == nil {
		err = r.root.Rename(temp, rel)
	}
	if err != nil {
		_ = r.root.Remove(temp)
		return err
	}
	r.report.Restored = append(r.report.Restored, rel)
	return nil
}
