package workspace

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
	"agentflow/internal/git"
	"agentflow/internal/workspace/hiding"
)

// A Hides function reports whether an entry is hidden from the worker. It must be safe for
// concurrent use.
type Hides func(rel string, folder bool) bool

// A Survey lists the paths that a worker must not read (Hidden) or change (Protected). Paths are
// relative to Root.
type Survey struct {
	Root      string
	Hidden    []string
	Protected []string
	// Dependencies lists the outermost dependency folders, such as node_modules.
	Dependencies []string
	// Controls lists the control files outside dependency folders, whether hidden or not.
	Controls []string
	// Redacted lists those of the hidden files that a worker may read without their logins.
	Redacted []string
	// Excepted lists the files that a hide pattern matches but that are shown, such as certificates.
	Excepted []string
	// HardLinks maps each file that is hidden only as another name of a hidden file to that file's absolute path.
	HardLinks map[string]string

	rules Rules
}

// Rules say what a survey hides and protects, in addition to the built-in names.
type Rules struct {
	// Judge decides which files are secrets. It may be nil.
	Judge *hiding.Judge
	// Prefix is put before each path that Judge is asked about. It is empty, or ends in a slash.
	Prefix string
	// Cache names the folder that remembers which files held no credential. It may be empty.
	Cache string
	// Hides matches further entries to hide outside dependency folders, and Own inside them. Either may be nil.
	Hides, Own Hides
	// Foreign is set for a folder other than the workspace. Git's folders are hidden there.
	Foreign bool
	// Skip lists folders that are not entered.
	Skip []string
	// Protect lists further paths to protect.
	Protect []string
	// Write lists what a worker may write. Dependency folders there are searched
	// for repositories, such as a submodule under vendor.
	Write []string
}

// Take walks the workspace at root, and returns its hidden and protected paths.
func Take(root string, rules Rules) (*Survey, error) {
	s, level := newSurveyor(root, rules)
	if rules.Judge != nil {
		s.clean, level[0].checkout = openCleanFiles(rules.Cache, root), checkoutAbove(root)
	}
	// The walk is breadth-first, and reads the folders of one depth in parallel.
	for len(level) > 0 {
		var next []folder
		for _, r := range parallel.Map(level, s.read) {
			next = s.record(r, next)
		}
		level = next
	}
	for _, rel := range rules.Protect {
		s.protect(rel)
	}
	// A link such as .npmrc -> .env must not get part of a hidden file shown.
	s.Redacted = slices.DeleteFunc(s.Redacted, func(rel string) bool { return fsutil.WithinAny(s.Hidden, rel) })
	s.Hidden = append(s.Hidden, s.Redacted...)
	s.Sort()
	HideHardLinks(&s.Survey)
	s.protectHardLinks(rules.Write)
	if s.clean != nil {
		s.clean.save(s.cleanStamps, s.cost)
	}
	return &s.Survey, s.err
}

// Sort sorts the lists and removes duplicates. Call it after adding paths.
func (s *Survey) Sort() {
	for _, list := range []*[]string{&s.Hidden, &s.Protected, &s.Dependencies, &s.Controls, &s.Redacted, &s.Excepted} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
}

// A surveyor holds the state of one survey's walk.
type surveyor struct {
	Survey
	followed, write, towardsWrite map[string]bool
	// listed caches the listings of protected folders that the main walk has not reached yet.
	listed map[string][]dirent
	// imaginary is set if the files need not exist, and so are judged by name.
	imaginary bool
	clean     *cleanFiles
	// cleanStamps and cost add up those of each folderScan.
	cleanStamps []uint64
	cost        int
	err         error
}

// newSurveyor returns a surveyor, and the first level of its walk, which is the root.
func newSurveyor(root string, rules Rules) (*surveyor, []folder) {
	s := &surveyor{
		Survey: Survey{Root: root, rules: rules}, followed: map[string]bool{}, listed: map[string][]dirent{},
		write: git.SetOf(rules.Write), towardsWrite: fsutil.Lineage(rules.Write),
	}
	return s, []folder{{rel: ".", writable: s.write["."]}}
}

func (s *surveyor) abs(rel string) string { return filepath.Join(s.Root, rel) }

// A folder is a folder that the walk has not read yet.
type folder struct {
	rel                      string
	inDependencies, writable bool
	checkout                 checkout
	// besidePackage is set if the folder above has a package.json.
	besidePackage bool
	// installed is set for a third-party package. sealed is set for one in a package store such as
	// node_modules, where only the project's own patterns apply.
	installed, sealed bool
}

// A folderScan is the result of reading one folder. It leaves out ordinary files.
type folderScan struct {
	folder
	notable    []notable
	repository bool
	tracked    *git.TrackedNames
	// holdsPackage is set by a package.json, and holdsInstalled by a package manager's own files.
	holdsPackage, holdsInstalled bool
	excepted                     []string
	// clean holds the hashed stamps of the files without a credential. cost is what it took to read those that were not cached.
	clean []uint64
	cost  int
	err   error
}

// A notable is an entry that the survey must act on: a control file, a hidden file, a .git or a
// folder.
type notable struct {
	dirent
	control, git bool
	verdict      hiding.Verdict
}

// read lists a folder, and decides for each entry whether it is hidden and whether it is a control
// file. It does not modify the surveyor, so it can run in parallel.
func (s *surveyor) read(f folder) folderScan {
	r := folderScan{folder: f}
	classify := func(fd int, listing []dirent) {
		r.repository = f.rel != "." && isBareRepository(listing)
		if s.rules.Judge != nil && !f.sealed {
			s.learn(&r, listing)
		}
		for _, d := range listing {
			name := fsutil.Fold(d.name)
			n := notable{
				dirent: d, git: name == ".git", verdict: s.verdict(&r, fd, d, name),
				control: !f.inDependencies && isControlEntry(d.rel, name, d.kind),
			}
			if n.control || n.verdict != hiding.Shown || n.git || d.kind.IsDir() {
				r.notable = append(r.notable, n)
			}
		}
	}
	if listing, known := s.listed[f.rel]; known {
		classify(unix.AT_FDCWD, listing)
	} else {
		r.err = withListing(s.Root, f.rel, classify)
	}
	return r
}

// record adds a folder's hidden and protected entries to the survey. It appends the subfolders that
// must be read to next, and returns next.
func (s *surveyor) record(r folderScan, next []folder) []folder {
	delete(s.listed, r.rel)
	if errors.Is(r.err, fs.ErrPermission) && r.rel != "." {
		s.Hidden = append(s.Hidden, r.rel) // A folder that cannot be inspected is hidden whole.
		return next
	} else if r.err != nil {
		s.err = errors.Join(s.err, r.err)
	}
	if r.repository && s.hidesRepository(r.rel) {
		s.Hidden = append(s.Hidden, r.rel)
		return next
	} else if r.repository {
		s.protect(r.rel)
	}
	s.Excepted, s.cleanStamps, s.cost = append(s.Excepted, r.excepted...), append(s.cleanStamps, r.clean...), s.cost+r.cost
	for _, n := range r.notable {
		if n.control {
			s.Controls = append(s.Controls, n.rel)
		}
		switch {
		case slices.Contains(s.rules.Skip, n.rel):
			continue
		case n.verdict == hiding.Redacted:
			s.redact(n.dirent)
			continue
		case n.verdict == hiding.Hidden:
			s.hide(n.dirent)
			continue
		case n.control || n.git:
			s.protect(n.rel)
		}
		if !n.kind.IsDir() || n.name == ".git" {
			continue
		}
		f := r.below(n.dirent)
		f.writable = r.writable || s.write[n.rel]
		if f.inDependencies && !r.inDependencies {
			s.Dependencies = append(s.Dependencies, n.rel)
		}
		judged := s.rules.Judge != nil && (!f.sealed || s.rules.Judge.HasOwn())
		if !f.inDependencies || judged || s.rules.Own != nil || f.writable || s.towardsWrite[n.rel] {
			next = append(next, f)
		} else {
			s.findInPackage(n.rel)
		}
	}
	return next
}

// verdict decides about one entry of a folder. name is the entry's name, case-folded.
func (s *surveyor) verdict(r *folderScan, fd int, d dirent, name string) hiding.Verdict {
	hides := s.rules.Hides
	if r.inDependencies {
		hides = s.rules.Own
	}
	switch judge := s.rules.Judge; {
	// A socket or a pipe can reach a process outside the sandbox, even on a read-only mount.
	case d.kind&(fs.ModeSocket|fs.ModeNamedPipe) != 0, isPrivateName(d.rel, name), hides != nil && s.matches(d, hides),
		name == ".git" && s.hidesRepository(d.rel):
		return hiding.Hidden
	case judge == nil:
	case !r.sealed:
		return s.judge(r, fd, d)
	case s.matches(d, func(rel string, folder bool) bool { return judge.HidesOwn(s.rules.Prefix+rel, folder) }):
		return hiding.Hidden
	}
	return hiding.Shown
}

// hidesRepository reports whether a Git folder is hidden. Another project's holds its tokens and the history of its secrets.
func (s *surveyor) hidesRepository(rel string) bool {
	return s.rules.Foreign && !s.rules.Judge.Reveals(s.rules.Prefix+rel, true)
}

// matches applies hides to d. A pattern for folders, such as .aws/, also matches a link to a folder.
func (s *surveyor) matches(d dirent, hides Hides) bool {
	return hides(d.rel, d.kind.IsDir()) || d.kind == fs.ModeSymlink && hides(d.rel, true) && isFolder(s.abs(d.rel))
}
