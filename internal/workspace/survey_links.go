package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
)

// HideHardLinks hides, in each survey, every other name of a file that one of the surveys hides.
// It walks the folders only if a hidden file has several names.
func HideHardLinks(surveys ...*Survey) {
	type secret struct {
		path string
		info fs.FileInfo
	}
	byInode := map[uint64][]secret{}
	note := func(p string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return nil //nolint:nilerr // What the launcher cannot list, it cannot compare.
		}
		if info, err := d.Info(); err == nil && info.Size() > 0 && info.Sys().(*syscall.Stat_t).Nlink > 1 {
			inode := fsutil.StampOf(info).Inode
			byInode[inode] = append(byInode[inode], secret{p, info})
		}
		return nil
	}
	for _, s := range surveys {
		for _, rel := range s.Hidden {
			// The stores of Git and Beads are large, and a local clone links all of Git's objects.
			if name := filepath.Base(rel); name != ".git" && name != ".beads" {
				_ = filepath.WalkDir(filepath.Join(s.Root, rel), note) // note returns no error.
			}
		}
	}
	if len(byInode) == 0 {
		return
	}
	for _, s := range surveys {
		for _, rel := range s.filesWhere(func(stamp fsutil.Stamp) bool { return byInode[stamp.Inode] != nil }) {
			info, err := os.Lstat(filepath.Join(s.Root, rel))
			if err != nil || s.rules.Judge != nil && s.rules.Judge.Reveals(s.rules.Prefix+rel, false) {
				continue
			}
			secrets := byInode[fsutil.StampOf(info).Inode]
			if at := slices.IndexFunc(secrets, func(other secret) bool { return os.SameFile(info, other.info) }); at >= 0 {
				if s.HardLinks == nil {
					s.HardLinks = map[string]string{}
				}
				s.Hidden, s.HardLinks[rel] = append(s.Hidden, rel), secrets[at].path
			}
		}
		s.Sort()
	}
}

// filesWhere returns the regular files that are not hidden, and whose stamp is wanted.
func (s *Survey) filesWhere(wanted func(fsutil.Stamp) bool) (rels []string) {
	type result struct{ files, folders []string }
	skipped := set(s.Hidden, s.rules.Skip)
	for level := []string{"."}; len(level) > 0; {
		results := parallel.Map(level, func(dir string) (r result) {
			_ = withListing(s.Root, dir, func(fd int, listing []dirent) { // The survey has hidden what cannot be listed.
				for _, d := range listing {
					switch {
					case skipped[d.rel], d.name == ".git":
					case d.kind.IsDir():
						r.folders = append(r.folders, d.rel)
					case d.kind.IsRegular():
						if stamp, err := fsutil.StampAt(fd, d.name); err == nil && wanted(stamp) {
							r.files = append(r.files, d.rel)
						}
					}
				}
			})
			return r
		})
		level = nil
		for _, r := range results {
			rels, level = append(rels, r.files...), append(level, r.folders...)
		}
	}
	return rels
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
