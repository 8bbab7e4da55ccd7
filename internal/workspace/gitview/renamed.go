package gitview

import (
	"bytes"
	"context"
	"path"
	"slices"
	"unicode"

	"agentflow/internal/git"
)

// editedRenames returns the content of each file that a commit both edited and renamed to one of the
// hidden versions. Git records no renames, so these are the files that the commit removed, and that
// have the name or a third of the words of a hidden one. Git's own test compares whole lines, and
// misses most edits of a short file.
func (u *update) editedRenames(ctx context.Context, hidden []git.Version) (secret []string, err error) {
	written := map[*git.Removals][]git.Version{}
	for _, v := range hidden {
		if v.Removed != nil {
			written[v.Removed] = append(written[v.Removed], v)
		}
	}
	// Each commit's hidden versions are read first, and then the files that it removed.
	type step struct {
		git.Version
		commit *git.Removals
	}
	var steps []step
	var ids []string
	for commit, versions := range written {
		for _, v := range slices.Concat(versions, commit.Files) {
			if u.has(v.ID) {
				steps, ids = append(steps, step{v, commit}), append(ids, v.ID)
			}
		}
	}
	var names, words set
	err = u.git.Objects().Blobs(ctx, ids, maxContent, func(i int, content []byte) {
		s := steps[i]
		if i == 0 || s.commit != steps[i-1].commit {
			names, words = set{}, set{}
		}
		all, shared := 0, 0
		for word := range bytes.FieldsFuncSeq(content, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if all += len(word); s.Removed != nil {
				words.add(string(word))
			} else if words[string(word)] {
				shared += len(word)
			}
		}
		if s.Removed != nil {
			names.add(path.Base(s.Path))
		} else if names[path.Base(s.Path)] || shared > 0 && 3*shared >= all {
			secret = append(secret, s.ID)
		}
	})
	return secret, err
}
