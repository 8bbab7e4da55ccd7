package workspace

import (
	"math"
	"path/filepath"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
	"agentflow/internal/git"
)

// HideHardLinks hides, in each survey, every other name of a file that one of the surveys hides.
// A survey's root may be a single file.
func HideHardLinks(surveys ...*Survey) {
	// Usually a few hidden files have one name each, and nothing else has to be looked at. If there are
	// many, it is quicker to ask first whether any visible file has a second name.
	const few = 1000
	secrets, complete := linkedSecrets(surveys, few)
	if complete && len(secrets) == 0 {
		return
	}
	for _, s := range surveys {
		visible, _ := linkedFiles(s.Root, []string{"."}, git.SetOf(s.Hidden, s.rules.Skip), math.MaxInt)
		if !complete && len(visible) > 0 {
			secrets, complete = linkedSecrets(surveys, math.MaxInt)
		}
		for _, f := range visible {
			if secrets[f.id] == "" || s.rules.Judge != nil && s.rules.Judge.Reveals(s.rules.Prefix+f.rel, false) {
				continue
			}
			if s.HardLinks == nil {
				s.HardLinks = map[string]string{}
			}
			s.Hidden, s.HardLinks[f.rel] = append(s.Hidden, f.rel), secrets[f.id]
		}
		s.Sort()
	}
}

// protectHardLinks protects each other name that a protected file has in the write paths.
func (s *Survey) protectHardLinks(write []string) {
	if len(write) == 0 {
		return
	}
	protected, _ := linkedFiles(s.Root, s.Protected, git.SetOf(s.Hidden), math.MaxInt)
	if len(protected) == 0 {
		return
	}
	ids := map[fileID]bool{}
	for _, f := range protected {
		ids[f.id] = true
	}
	writable, _ := linkedFiles(s.Root, write, git.SetOf(s.Hidden, s.Protected), math.MaxInt)
	for _, f := range writable {
		if ids[f.id] {
			s.Protected = append(s.Protected, f.rel)
		}
	}
	s.Sort()
}

// A fileID is the same for all the names of one file.
type fileID struct{ device, inode uint64 }

type linkedFile struct {
	rel string
	id  fileID
}

// linkedSecrets returns an absolute path for each hidden file that has several names. limit and
// complete are as for linkedFiles.
func linkedSecrets(surveys []*Survey, limit int) (secrets map[fileID]string, complete bool) {
	secrets = map[fileID]string{}
	for _, s := range surveys {
		files, complete := linkedFiles(s.Root, s.Hidden, nil, limit)
		if !complete {
			return nil, false
		}
		for _, f := range files {
			secrets[f.id] = filepath.Join(s.Root, f.rel)
		}
	}
	return secrets, true
}

// linkedFiles returns the files at or beneath starts that are not empty and have several names. It
// gives up, and reports false, once it has met more than limit entries. It leaves out the stores of
// Git and Beads, which are large and, after a local clone, full of hard links.
func linkedFiles(root string, starts []string, skipped map[string]bool, limit int) (files []linkedFile, complete bool) {
	type result struct {
		files   []linkedFile
		folders []string
		entries int
	}
	visit := func(r *result, folder int, name, rel string) {
		var stat unix.Stat_t
		if base := filepath.Base(rel); skipped[rel] || base == ".git" || base == ".beads" || unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return
		}
		switch kind := stat.Mode & unix.S_IFMT; {
		case kind == unix.S_IFDIR:
			r.folders = append(r.folders, rel)
		case kind == unix.S_IFREG && stat.Nlink > 1 && stat.Size > 0:
			r.files = append(r.files, linkedFile{rel, fileID{uint64(stat.Dev), stat.Ino}}) //nolint:unconvert,nolintlint // Dev is narrower on macOS.
		}
	}
	var level result
	for _, rel := range starts {
		visit(&level, unix.AT_FDCWD, filepath.Join(root, rel), rel)
	}
	for files = level.files; len(level.folders) > 0; {
		results := parallel.Map(level.folders, func(dir string) (r result) {
			_ = withListing(root, dir, func(fd int, listing []dirent) { // The survey has hidden what cannot be listed.
				if r.entries = len(listing); r.entries <= limit {
					for _, d := range listing {
						visit(&r, fd, d.name, d.rel)
					}
				}
			})
			return r
		})
		level.folders = nil
		for _, r := range results {
			files, level.folders, limit = append(files, r.files...), append(level.folders, r.folders...), limit-r.entries
		}
		if limit < 0 {
			return nil, false
		}
	}
	return files, true
}

// HideLinkTargets hides, in each survey, the target of every symbolic link that one of the surveys hides.
func HideLinkTargets(surveys ...*Survey) {
	var targets []string
	for _, s := range surveys {
		for _, rel := range s.Hidden {
			if target, links, err := fsutil.Resolve(filepath.Join(s.Root, rel)); err == nil && len(links) > 0 && !fsutil.Within(s.Root, target) {
				targets = append(targets, target)
			}
		}
	}
	for _, s := range surveys {
		for _, target := range targets {
			if rel, inside := fsutil.Rel(s.Root, target); inside && rel != "." && !fsutil.WithinAny(s.rules.Skip, rel) && fsutil.Exists(target) {
				s.Hidden = append(s.Hidden, rel)
			}
		}
		s.Sort()
	}
}
