package gitview

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// maxContent is how much of a version the hide rules see, and the size of the largest hidden file
// whose content is looked for under other names.
const maxContent = 1 << 20

// verdicts sort the versions of files by what a view does with them.
type verdicts struct {
	// shown holds, for each path, the ids of the versions that no rule hides, separated by spaces. One
	// of them is still withheld if its content is secret.
	shown map[string]string
	// Secret lists the content that is withheld under every name. A rule hides it, or a commit moved it
	// to a hidden name or out of the workspace.
	Secret []string `json:"secret"`
	// outside lists the content of files outside the workspace. It is withheld unless it is in shown too.
	outside []string
}

func (v verdicts) shows(version git.Version) bool {
	return strings.Contains(v.shown[version.Path], version.ID)
}

// shownIDs yields the ids in shown. One that is at several paths comes several times.
func (v verdicts) shownIDs(yield func(string) bool) {
	for _, ids := range v.shown {
		for id := range strings.SplitSeq(ids, " ") {
			if !yield(id) {
				return
			}
		}
	}
}

// judge sorts versions. One that a partial clone lacks is secret if only its content could tell.
func (u *update) judge(ctx context.Context, versions []git.Version) (verdicts, error) {
	v, shown := verdicts{shown: map[string]string{}}, map[string][]string{}
	var hiddenInside []git.Version
	record := func(version git.Version, hidden bool) {
		if hidden {
			v.Secret = append(v.Secret, version.ID)
			if _, inside := u.src.inWorkspace(version.Path); inside {
				hiddenInside = append(hiddenInside, version)
			}
		} else {
			shown[version.Path] = append(shown[version.Path], version.ID)
		}
	}
	var undecided []git.Version
	var ids []string
	for _, version := range versions {
		rel, inside := u.src.inWorkspace(version.Path)
		switch {
		case !inside && u.src.rulesFromAbove(version.Path):
			record(version, false)
		case !inside && slices.ContainsFunc(version.MovedFrom, func(from string) bool { return fsutil.Within(u.src.Prefix, from) }):
			record(version, true)
		case !inside:
			v.outside = append(v.outside, version.ID)
		default:
			asked := false
			hidden := u.src.Hides(rel, func() ([]byte, error) {
				asked = true
				return nil, errors.New("not read yet")
			})
			if asked && u.has(version.ID) {
				undecided, ids = append(undecided, version), append(ids, version.ID)
			} else {
				record(version, hidden || asked)
			}
		}
	}
	err := u.git.Objects().Blobs(ctx, ids, maxContent, func(i int, content []byte) {
		rel, _ := u.src.inWorkspace(undecided[i].Path)
		record(undecided[i], u.src.Hides(rel, func() ([]byte, error) { return content, nil }))
	})
	if err != nil {
		return v, err
	}
	renamed, err := u.editedRenames(ctx, hiddenInside)
	for name, ids := range shown {
		v.shown[name] = strings.Join(distinct(ids), " ")
	}
	v.Secret = distinct(append(v.Secret, renamed...))
	return v, err
}

// inWorkspace returns name's path from Prefix. A crafted tree may hold names such as "..", which
// count as outside.
func (s Source) inWorkspace(name string) (rel string, inside bool) {
	if !filepath.IsLocal(name) || path.Clean(name) != name {
		return "", false
	}
	if s.Prefix == "." {
		return name, true
	}
	return strings.CutPrefix(name, s.Prefix+"/")
}

// rulesFromAbove reports whether name holds ignore rules or attributes for a folder above the
// workspace. They apply inside it, and git reads them from the index if it cannot open the file.
func (s Source) rulesFromAbove(name string) bool {
	base := path.Base(name)
	return (base == git.IgnoreFile || base == ".gitattributes") && fsutil.Within(path.Dir(name), s.Prefix)
}

// foldedSet holds paths without regard to letter case, which the index and the disk may spell apart.
type foldedSet git.PathSet

func foldAll(lists ...[]string) foldedSet {
	s := foldedSet{}
	for _, name := range slices.Concat(lists...) {
		s[fsutil.Fold(name)] = true
	}
	return s
}

func (s foldedSet) covers(name string) bool {
	return len(s) > 0 && git.PathSet(s).Covers(fsutil.Fold(name))
}

// secretContent returns the ids that are withheld under every name. like is any id of the repository.
func (u *update) secretContent(all []verdicts, like string) set {
	secret, hidden := set{}, foldAll(u.src.Hidden)
	for _, v := range all {
		secret.add(v.Secret...)
		for name, ids := range v.shown {
			if hidden.covers(name) {
				secret.add(strings.Fields(ids)...)
			}
		}
	}
	for _, id := range u.measure(u.src.Originals, u.src.Hidden, like, maxContent) {
		secret.add(id)
	}
	secret.dropEmpty()
	return secret
}

// dropEmpty removes the id of the empty file. An empty .env must not make every empty file a secret.
func (s set) dropEmpty() {
	delete(s, fmt.Sprintf("%x", sha1.Sum([]byte(emptyBlob))))
	delete(s, fmt.Sprintf("%x", sha256.Sum256([]byte(emptyBlob))))
}

// addFormerNames adds every version of each file that is gone from the index and once held secret
// content. Such a file was renamed to a hidden name, and its earlier versions hold the same secrets.
func (u *update) addFormerNames(secret set, all []verdicts, x index) {
	if len(secret) == 0 {
		return
	}
	hidden, present, visible, former := foldAll(u.src.Hidden), set{}, set{}, set{}
	for _, v := range x.files {
		present.add(v.Path)
		if secret[v.ID] && !hidden.covers(v.Path) && slices.ContainsFunc(all, func(j verdicts) bool { return j.shows(v) }) {
			visible.add(v.ID)
		}
	}
	for _, v := range all {
		for name, ids := range v.shown {
			if !present[name] && slices.ContainsFunc(strings.Fields(ids), func(id string) bool { return secret[id] && !visible[id] }) {
				former.add(name)
			}
		}
	}
	earlier := set{}
	for _, v := range all {
		for name := range former {
			earlier.add(strings.Fields(v.shown[name])...)
		}
	}
	// What a tracked file still holds was copied from there.
	for _, v := range x.files {
		delete(earlier, v.ID)
	}
	maps.Copy(secret, earlier)
	secret.dropEmpty()
}

// measure returns the id that each of the files in dir has now, by name. It leaves out what is no
// regular file, is larger than limit, or cannot be read.
func (u *update) measure(dir string, names []string, like string, limit int64) map[string]string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	ids := map[string]string{}
	for _, name := range names {
		if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
			continue
		}
		u.inputs.watch(filepath.Join(dir, name))
		if e, err := git.Measure(root, name, like); err == nil {
			ids[name] = e.ID
		}
	}
	return ids
}
