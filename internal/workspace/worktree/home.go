package worktree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/git"
	"agentflow/internal/run"
)

// A repository's worktrees are in STATE/worktrees/KEY. The repository stores its key, and KEY.json
// stores where the repository was last seen. If the two disagree, the repository was moved or copied:
//
//   - After a move it keeps its key, and the links between it and its worktrees are repaired.
//   - A copy gets a new key and copies of the records. It makes its own worktrees from its branches.
//
// Nothing here runs git, so it may come before the sweep of a dead run.

const (
	homeVersion = 1
	keyLength   = 16
)

// A keyRecord is stored in the repository's Git folder.
type keyRecord struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
}

// An ownerRecord names the Git folder of the repository that has a key.
type ownerRecord struct {
	Version int    `json:"version"`
	GitDir  quoted `json:"git_dir"`
}

func isKey(key string) bool {
	return len(key) == keyLength && strings.Trim(key, "0123456789abcdef") == ""
}

func keyFile(commonDir string) state.File[keyRecord] {
	return state.File[keyRecord]{Path: filepath.Join(commonDir, "agentflow.json"), Version: homeVersion, Format: state.Line, MaxMiB: 1}
}

// A home finds the folder of one repository's worktrees.
type home struct {
	repo *git.Repo
	// root is STATE/worktrees, without links.
	root, stateDir string
}

func (h home) ownerFile(key string) state.File[ownerRecord] {
	return state.File[ownerRecord]{Path: filepath.Join(h.root, key+".json"), Version: homeVersion, Format: state.Line}
}

// find returns the repository's key, and follows a move or a copy. With keep, it stores the key even
// if it is the one that the repository's path gives.
func (h home) find(keep bool) (string, error) {
	here := h.repo.CommonDir
	if stored, err := keyFile(here).Load(); err == nil && isKey(stored.Key) && h.storedOwner(stored.Key) == here {
		return stored.Key, nil
	}
	lock, err := fsutil.LockFolder(h.root)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	key, err := claimedKey(here)
	if err != nil {
		return "", err
	}
	switch owner := h.owner(key); {
	case key == "":
		key = h.freeKey()
	case owner == "" || owner == here:
	case stillOwns(owner, key, here):
		original := key
		key, keep = h.freeKey(), true
		err = h.copyFrom(original, key)
	default:
		keep = true
		err = errors.Join(h.relink(key), run.NoteMove(h.stateDir, git.BareAt(owner).Home(), h.repo.Home()))
	}
	if err != nil || !keep {
		return key, err
	}
	// After a crash between these two, the next call finds no owner, or finds the same move again.
	if err := keyFile(here).Save(keyRecord{homeVersion, key}); err != nil {
		return "", err
	}
	return key, h.ownerFile(key).Save(ownerRecord{homeVersion, quoted(here)})
}

// claimedKey returns the key that the repository in commonDir has used, or "". An earlier release stored
// none, so then the paths of the repository's worktrees tell.
func claimedKey(commonDir string) (key string, err error) {
	stored, err := keyFile(commonDir).Load()
	if state.ProblemOf(err) == state.Newer {
		return "", finding.Finding{Code: finding.WorktreeRecordNewer, Path: keyFile(commonDir).Path, Problem: err.Error(), Next: "upgrade agentflow"}
	} else if err == nil && isKey(stored.Key) {
		return stored.Key, nil
	}
	for _, w := range registeredIn(commonDir) {
		if key == "" || w.key == keyFor(commonDir, 0) {
			key = w.key
		}
	}
	return key, nil
}

// keyFor returns the nth key that a repository at commonDir may take.
func keyFor(commonDir string, n int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(commonDir+strings.Repeat("/", n))))[:keyLength]
}

// freeKey returns the repository's first key that no other has taken. An earlier repository at
// the same path may only have been moved. Its key is free only if this one has its branches, as a restored backup does.
func (h home) freeKey() string {
	for n := 0; ; n++ {
		key := keyFor(h.repo.CommonDir, n)
		if owner := h.storedOwner(key); owner == "" || owner == h.repo.CommonDir && h.hasBranchOf(key) {
			return key
		}
	}
}

// hasBranchOf reports whether the repository has a local branch for one of the tasks that are recorded under key.
func (h home) hasBranchOf(key string) bool {
	packed, _ := os.ReadFile(filepath.Join(h.repo.CommonDir, "packed-refs")) // A repository may have none.
	return slices.ContainsFunc(recordedTasks(filepath.Join(h.root, key)), func(task string) bool {
		ref := "refs/heads/" + branchPrefix + task
		return fsutil.Exists(filepath.Join(h.repo.CommonDir, ref)) || strings.Contains(string(packed), " "+ref+"\n")
	})
}

func (h home) storedOwner(key string) string {
	stored, _ := h.ownerFile(key).Load() // A lost record is written again.
	return string(stored.GitDir)
}

// owner returns the Git folder that last used key, or "". Without a record, its worktrees tell.
func (h home) owner(key string) string {
	if owner := h.storedOwner(key); owner != "" || key == "" {
		return owner
	}
	for _, w := range registeredIn(h.repo.CommonDir) {
		link, _ := git.ReadFile(filepath.Join(h.root, key, w.name, ".git"))
		owner := filepath.Dir(filepath.Dir(strings.TrimPrefix(string(link), "gitdir: ")))
		if keyFor(owner, 0) == key {
			return owner
		}
	}
	return ""
}

// stillOwns reports whether another repository than the one at here is at owner, and uses key.
func stillOwns(owner, key, here string) bool {
	there, errThere := os.Stat(owner)
	own, errHere := os.Stat(here)
	if fsutil.Absent(errThere) || errThere == nil && errHere == nil && os.SameFile(there, own) {
		return false
	}
	claimed, err := claimedKey(owner)
	return claimed == key || err != nil || errThere != nil
}

// A registration is a repository's entry for one of agentflow's worktrees.
type registration struct{ gitDir, key, name string }

func registeredIn(commonDir string) (found []registration) {
	dir := filepath.Join(commonDir, "worktrees")
	entries, _ := os.ReadDir(dir) // Most repositories have none.
	for _, e := range entries {
		gitDir := filepath.Join(dir, e.Name())
		top := git.WorktreeOf(gitDir)
		if parent := filepath.Dir(top); isKey(filepath.Base(parent)) && filepath.Base(filepath.Dir(parent)) == state.WorktreesDir {
			found = append(found, registration{gitDir, filepath.Base(parent), filepath.Base(top)})
		}
	}
	return found
}

// relink makes the repository and its worktrees name each other again. Unlike `git worktree repair`,
// it leaves the user's own worktrees alone. The state folder may have moved too, with the user's home.
func (h home) relink(key string) (err error) {
	for _, w := range registeredIn(h.repo.CommonDir) {
		link := filepath.Join(h.root, key, w.name, ".git")
		if info, statErr := os.Lstat(link); w.key == key && statErr == nil && info.Mode().IsRegular() {
			err = errors.Join(err, writeLine(link, "gitdir: "+w.gitDir), writeLine(filepath.Join(w.gitDir, "gitdir"), link))
		}
	}
	return err
}

// writeLine writes in place, since a temporary file that a crash left in a worktree would count as work.
func writeLine(file, line string) error {
	return errors.Join(os.WriteFile(file, []byte(line+"\n"), 0o666), fsutil.Sync(filepath.Dir(file), filepath.Base(file)))
}

// copyFrom gives a copied repository the original's records, and makes it forget the original's worktrees.
func (h home) copyFrom(original, key string) (err error) {
	from := filepath.Join(h.root, original)
	for _, task := range recordedTasks(from) {
		theirs, ours := newSlot(h.repo, from, task), newSlot(h.repo, filepath.Join(h.root, key), task)
		if theirs.load() != nil || fsutil.Exists(ours.recordFile().Path) {
			continue
		}
		ours.record = theirs.record
		ours.record.Busy, ours.record.Injected, ours.record.Fingerprints = false, nil, nil
		err = errors.Join(err, ours.save())
	}
	for _, w := range registeredIn(h.repo.CommonDir) {
		if w.key == original && err == nil {
			err = os.RemoveAll(w.gitDir)
		}
	}
	return err
}
