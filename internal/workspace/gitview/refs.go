package gitview

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentflow/internal/git"
)

// shownRefs are the refs that a view has. That leaves out the stash, and what tools keep under names
// of their own, such as an editor's checkpoints of the working tree.
var shownRefs = []string{"refs/heads", "refs/remotes", "refs/tags", notesRef}

// notesRef holds the notes that `git log` prints.
const notesRef = "refs/notes/commits"

// pendingHeads are the files that name the other commits of an unfinished merge, cherry-pick or revert.
var pendingHeads = []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"}

// pendingTexts are the files that hold the message and the options of the commit that finishes one.
var pendingTexts = []string{"MERGE_MSG", "MERGE_MODE", "SQUASH_MSG"}

// readPendingTexts returns pendingTexts by name. The message of a pull names the remote's address.
func readPendingTexts(repo *git.Repo) map[string]string {
	texts := map[string]string{}
	for _, name := range pendingTexts {
		if text := readText(filepath.Join(repo.GitDir, name)); text != "" {
			texts[name] = regexp.MustCompile(`\S+://\S+|\S+[.@]\S+:\S+/\S+`).ReplaceAllStringFunc(text, withoutCredentials)
		}
	}
	return texts
}

// A ref has the id of a commit, or of a tag that leads to commit. A symbolic ref also has a target.
type ref struct{ name, id, commit, target string }

// refs are the starting points of a view's history.
type refs struct {
	list []ref
	// head is the ref HEAD. Its commit is empty before the first commit.
	head ref
	// notes is the commit of notesRef, or "".
	notes   string
	pending map[string][]string
	// unnamed are further commits, which no ref need lead to.
	unnamed []string
}

// maxWatchedRefs is how many refs in one folder are watched singly. Git replaces a ref by a rename,
// which changes the folder's stamp. Only other programs write refs in place.
const maxWatchedRefs = 50

// refFiles returns the paths whose stamps change when a shown ref does.
func refFiles(repo *git.Repo) []string {
	paths := []string{filepath.Join(repo.GitDir, "reftable")}
	for _, name := range slices.Concat([]string{"HEAD"}, pendingHeads, pendingTexts) {
		paths = append(paths, filepath.Join(repo.GitDir, name))
	}
	for _, name := range slices.Concat(shownRefs, []string{"packed-refs", "reftable", "shallow"}) {
		paths = append(paths, filepath.Join(repo.CommonDir, name))
	}
	for i := 0; i < len(paths); i++ {
		if !stampOf(paths[i]).Mode.IsDir() {
			continue
		}
		listing, _ := os.ReadDir(paths[i]) // If it cannot be read, git says so.
		for _, d := range listing {
			if d.IsDir() || len(listing) <= maxWatchedRefs && d.Type()&fs.ModeSymlink == 0 {
				paths = append(paths, filepath.Join(paths[i], d.Name()))
			}
		}
	}
	return paths
}

func readRefs(ctx context.Context, g git.Runner, repo *git.Repo, unnamed []string) (r refs, err error) {
	const fields = "--format=%(HEAD)%00%(refname)%00%(symref)%00%(objectname)%00%(objecttype)%00%(*objectname)%00%(*objecttype)"
	lines, err := g.Lines(ctx, nil, append([]string{"for-each-ref", fields}, shownRefs...)...)
	if err != nil {
		return r, err
	}
	for _, line := range lines {
		f := strings.Split(line, "\x00")
		if len(f) != 7 {
			return r, fmt.Errorf("git for-each-ref printed %q", line)
		}
		one := ref{name: f[1], target: f[2], id: f[3], commit: f[3]}
		switch {
		case f[4] == "tag" && f[6] == "commit":
			one.commit = f[5]
		case f[4] != "commit":
			continue // A tag of a blob or a tree has no path by which to judge it.
		}
		if f[0] == "*" {
			r.head = ref{target: one.name, commit: one.commit}
		}
		if one.name == notesRef {
			r.notes = one.commit
		} else if !strings.HasPrefix(one.name, notesRef) {
			r.list = append(r.list, one)
		}
	}
	if r.head.commit == "" {
		if r.head.commit, err = g.Resolve(ctx, "HEAD"); err == nil && r.head.commit == "" {
			r.head.target, err = g.Query(ctx, "symbolic-ref", "--quiet", "HEAD")
		}
	}
	if err == nil && len(unnamed) > 0 {
		var trees map[string]string
		trees, err = g.Objects().Trees(ctx, unnamed)
		r.unnamed = slices.Collect(maps.Keys(trees))
	}
	r.pending = map[string][]string{}
	for _, name := range pendingHeads {
		if ids := readIDs(filepath.Join(repo.GitDir, name)); len(ids) > 0 {
			r.pending[name] = ids
		}
	}
	return r, err
}

// readIDs returns the object ids in a file, sorted.
func readIDs(file string) []string {
	ids := slices.DeleteFunc(strings.Fields(readText(file)), func(word string) bool { return !git.IsID(word) })
	return slices.Sorted(slices.Values(ids))
}

// tips returns the commits from which the history is reached, sorted.
func (r refs) tips() []string {
	tips := set{r.head.commit: true}
	tips.add(r.unnamed...)
	for _, one := range r.list {
		tips.add(one.commit)
	}
	for _, ids := range r.pending {
		tips.add(ids...)
	}
	delete(tips, "")
	return slices.Sorted(maps.Keys(tips))
}

// keepOnly drops the refs whose commit is not among commits. HEAD and the unnamed commits stay.
func (r *refs) keepOnly(commits set) {
	r.list = slices.DeleteFunc(r.list, func(one ref) bool { return !commits[one.commit] })
	maps.DeleteFunc(r.pending, func(_ string, ids []string) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return !commits[id] })
	})
}

// tagObjects returns the ids of the annotated tags.
func (r refs) tagObjects() (ids []string) {
	for _, one := range r.list {
		if one.id != one.commit {
			ids = append(ids, one.id)
		}
	}
	return ids
}

// files returns the refs as files of a Git folder, by name.
func (r refs) files() map[string]string {
	text := func(one ref) string {
		if one.target != "" {
			return "ref: " + one.target + "\n"
		}
		return one.commit + "\n"
	}
	files := map[string]string{"HEAD": text(r.head)}
	if id := r.head.commit; r.head.target == "" {
		// `git status` reads from the reflog where HEAD was detached.
		files["logs/HEAD"] = fmt.Sprintf("%[1]s %[1]s agentflow <agentflow@localhost> 1 +0000\tcheckout: moving from %[1]s to %[1]s\n", id)
	}
	var packed strings.Builder
	for _, one := range r.list {
		if one.target != "" && filepath.IsLocal(one.name) {
			files[one.name] = text(one)
		} else {
			packed.WriteString(one.id + " " + one.name + "\n")
		}
	}
	if r.notes != "" {
		packed.WriteString(r.notes + " " + notesRef + "\n")
	}
	files["packed-refs"] = packed.String()
	for name, ids := range r.pending {
		files[name] = strings.Join(ids, "\n") + "\n"
	}
	return files
}
