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
)

// Options say where to look, and whom to believe.
type Options struct {
	// Workspace, State and Config are real paths.
	Workspace, State, Config string
	// Controls are the control entries that a survey of the workspace has met.
	Controls []string
	// Hidden reports whether no worker can read a path.
	Hidden func(rel string) bool
	// CI means that there is no operator: State and Config are not read. The
	// keys of Base are then believed or, without one, the lock file's own.
	CI   bool
	Base *Lock
}

// A Gate is one workspace's assets, found but not yet read.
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

// addRecorded adds to what agents would load whatever else the lock file names. A path
// that is gone loads nothing, and one that now leads elsewhere is judged there.
func (g *Gate) addRecorded() {
	known := make(map[string]bool, len(g.found))
	for _, f := range g.found {
		known[f.Path] = true
	}
	add := func(e lockfile.Entry, kind string) {
		if !known[e.Path] && isReal(g.abs(e.Path)) {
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

// isReal reports whether something is at path, with no link on the way.
func isReal(path string) bool {
	resolved, _, err := fsutil.Resolve(path)
	if err == nil {
		_, err = os.Lstat(resolved)
	}
	return err == nil && resolved == path
}
