package sources

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/fsutil"
)

// A Root is a folder in which one provider keeps its state. It need not exist.
type Root struct{ Provider, Dir string }

// Roots are the places to look in.
type Roots []Root

// Find returns the roots for an environment and agentflow's state folder. If a variable moves a
// CLI's home, Find returns both that folder and the default one. Otherwise the sessions in the
// default folder would look deleted in a shell that sets the variable.
func Find(getenv func(string) string, stateDir string) (roots Roots) {
	add := func(provider, base string, below ...string) {
		root := Root{provider, filepath.Join(base, filepath.Join(below...))}
		if filepath.IsAbs(base) && !slices.ContainsFunc(roots, root.same) {
			roots = append(roots, root)
		}
	}
	home := getenv("HOME")
	for _, agent := range catalog.All() {
		if agent.Home != "" {
			add(agent.Name, home, agent.Home)
			add(agent.Name, getenv(agent.HomeVariable))
		}
	}
	for _, edition := range []string{"Code", "Code - Insiders"} {
		add(VSCode, home, ".config", edition, "User")
		add(VSCode, getenv("XDG_CONFIG_HOME"), edition, "User")
		add(VSCode, home, "Library", "Application Support", edition, "User")
	}
	add(Agentflow, stateDir)
	return roots
}

func (r Root) same(other Root) bool {
	if r.Provider != other.Provider {
		return false
	}
	a, errA := os.Stat(r.Dir)
	b, errB := os.Stat(other.Dir)
	return r == other || errA == nil && errB == nil && os.SameFile(a, b)
}

// A Gap is something that List skipped. If the mark is Unreadable, a session may exist even though
// it is not listed.
type Gap struct {
	// Path must not be stored.
	Path string
	Mark Mark
}

// List returns every session of the [Providers], in a fixed order. It opens only folders. A root
// and the provider's own folders in it may be links; none below them is followed.
func (roots Roots) List() ([]File, []Gap) {
	l := lister{seen: map[string]int{}}
	for _, root := range roots {
		l.provider = root.Provider
		if reader, ok := formatOf(root.Provider); ok {
			reader.list(&l, root.Dir)
		}
	}
	return l.files, l.gaps
}

type lister struct {
	provider string
	files    []File
	gaps     []Gap
	seen     map[string]int
}

func (l *lister) gap(path string, mark Mark) { l.gaps = append(l.gaps, Gap{path, mark}) }

// failed reports whether err is not nil. It records a gap, unless the error only says that nothing
// is at path.
func (l *lister) failed(path string, err error) bool {
	if err != nil && !fsutil.Absent(err) {
		l.gap(path, Unreadable)
	}
	return err != nil
}

func (l *lister) entries(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	l.failed(dir, err)
	return entries
}

// isFolder reports whether e is a real folder. It records a gap for a link, which may lead to a
// folder.
func (l *lister) isFolder(dir string, e fs.DirEntry) bool {
	if e.Type() == fs.ModeSymlink {
		l.gap(dir+"/"+e.Name(), NotRegular)
	}
	return e.IsDir()
}

// folders visits the folders in dir.
func (l *lister) folders(dir string, visit func(path, name string)) {
	for _, e := range l.entries(dir) {
		if l.isFolder(dir, e) {
			visit(dir+"/"+e.Name(), e.Name())
		}
	}
}

// hasFolder reports whether path is a folder, and not a link to one.
func (l *lister) hasFolder(path string) bool {
	info, err := os.Lstat(path)
	return !l.failed(path, err) && l.isFolder(filepath.Dir(path), fs.FileInfoToDirEntry(info))
}

// add lists the file at path, if there is one. An empty id means that the name was not valid, and
// records a gap.
func (l *lister) add(path, id string) {
	info, err := os.Lstat(path)
	if l.failed(path, err) {
		return
	} else if id == "" {
		l.gap(path, Misnamed)
		return
	}
	f := File{Provider: l.provider, ID: id, Locator: locator(l.provider, id), Path: path, Stamp: fsutil.StampOf(info)}
	l.seen[f.Locator]++
	if l.seen[f.Locator] > 1 {
		f.Locator += "~" + strconv.Itoa(l.seen[f.Locator])
	}
	l.files = append(l.files, f)
}
