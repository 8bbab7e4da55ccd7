package assets

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"agentflow/assets/internal/discover"
	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace/hiding"
)

// Options say where the assets are, and whose keys and revocations to trust.
type Options struct {
	// Workspace is the project's folder. State and Config are the operator's state and
	// configuration folders. All three paths have their links resolved.
	Workspace, State, Config string
	// Controls are the paths of the control files and folders, such as .claude, that a survey of
	// the workspace found. The search for assets starts from them.
	Controls []string
	// Hidden reports whether a path is hidden from every worker.
	Hidden func(rel string) bool
	// Judge decides which files of an asset must not be published. If it is nil, the default policy does.
	Judge *hiding.Judge
	// CI means that there is no operator, so State and Config are not read. Base is the base
	// branch's lock file, whose keys are then trusted. If Base is nil, CI trusts the keys in the
	// workspace's own lock file.
	CI   bool
	Base *Lock
}

// A Gate verifies, reviews and approves the assets of one workspace. It knows where the assets are,
// and reads their content only when a method needs it.
type Gate struct {
	Options
	// LockData is the lock file as it was parsed, or nil if there is none.
	LockData []byte

	records *records
	found   []discover.Found
	trust   *trust
}

// An Opening is a gate whose lock file is being read.
type Opening struct {
	read sync.WaitGroup
	lock *lockfile.Lock
	data []byte
	err  error
}

// Begin starts to read the lock file, which takes as long as the survey that
// the caller can make meanwhile.
func Begin(workspace string) *Opening {
	o := &Opening{}
	o.read.Go(func() {
		if o.lock, o.data, o.err = lockfile.Load(filepath.Join(workspace, lockfile.Name)); finding.Has(o.err, finding.LockMissing) {
			o.lock, o.err = &lockfile.Lock{}, nil
		}
	})
	return o
}

// Open finds the assets. It changes nothing.
func (o *Opening) Open(options Options) (g *Gate, err error) {
	g = &Gate{Options: options, found: discover.Find(options.Workspace, options.Controls)}
	o.read.Wait()
	if o.err != nil {
		return nil, o.err
	}
	g.records, g.LockData = indexLock(o.lock, g.Workspace), o.data
	g.addRecorded()
	g.trust, err = g.loadTrust()
	return g, err
}

// addRecorded adds to g.found the pinned and approved assets that discovery did not find. It skips
// a path that no longer exists, since nothing can be loaded from it. It also skips a path that now
// goes through a link, since the asset is verified at the link's target.
func (g *Gate) addRecorded() {
	known := make(map[string]bool, len(g.found))
	for _, f := range g.found {
		known[f.Path] = true
	}
	add := func(e lockfile.Entry, kind string) {
		if !known[e.Path] && existsWithoutLinks(g.abs(e.Path)) {
			known[e.Path] = true
			g.found = append(g.found, discover.Found{Name: e.Name, Kind: kind, Path: e.Path})
		}
	}
	for _, a := range g.records.lock.Approvals {
		add(a.Entry, a.Kind)
	}
	for _, pin := range g.records.lock.Skills {
		add(pin, kindSkill)
	}
	slices.SortFunc(g.found, func(a, b discover.Found) int { return cmp.Compare(a.Path, b.Path) })
}

func (g *Gate) abs(rel string) string { return filepath.Join(g.Workspace, rel) }

// existsWithoutLinks reports whether path exists and no part of it is a symbolic link.
func existsWithoutLinks(path string) bool {
	resolved, _, err := fsutil.Resolve(path)
	if err == nil {
		_, err = os.Lstat(resolved)
	}
	return err == nil && resolved == path
}
