package worktree

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/testkit/testenv"
)

// The script git_lfs holds this code to the real git-lfs.

func pointerTo(content string) string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", sha256.Sum256([]byte(content)), len(content))
}

func objectOf(content string) string {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	return ".git/lfs/objects/" + id[:2] + "/" + id[2:4] + "/" + id
}

// newLFSProject has old.bin and kept.bin in LFS. Its git-lfs always fails.
func newLFSProject(t *testing.T) *project {
	t.Helper()
	p := newProject(t, ".gitattributes", "*.bin filter=lfs -text\n", "old.bin", pointerTo("old"), "kept.bin", pointerTo("kept"), "raw.bin", "raw")
	write(t, p.top, objectOf("old"), "old", objectOf("kept"), "kept", "old.bin", "old", "kept.bin", "kept")
	p.git("config", "filter.lfs.process", "false")
	p.git("config", "filter.lfs.required", "true")
	return p
}

func TestLFSFilesHaveTheirContent(t *testing.T) {
	p, large := newLFSProject(t), strings.Repeat("large", 50_000)
	tree := p.open()
	dir := tree.Tree.Dir
	equal(t, read(dir, "old.bin")+read(dir, "raw.bin"), "oldraw")
	same(t, commitAll(t, tree))

	// `git checkout kept.bin` in the sandbox writes the pointer.
	write(t, dir, "old.bin", "changed", "dir/new.bin", large, "empty.bin", "", "kept.bin", pointerTo("kept"))
	same(t, commitAll(t, tree), "old.bin", "dir/new.bin", "empty.bin")
	equal(t, p.git("show", tree.Branch+":dir/new.bin")+"\n", pointerTo(large))
	equal(t, read(p.top, objectOf(large)), large)
	_, err := tree.Tree.Reset(t.Context())
	check(t, err)
	equal(t, read(dir, "old.bin")+read(dir, "kept.bin"), "changedkept")
	versions, err := tree.Tree.Versions(t.Context(), tree.Tree.Base, []string{"old.bin"}, func(string) bool { return false })
	check(t, err)
	equal(t, string(versions[0].Old.Content)+" "+string(versions[0].New.Content), "old changed")
	left, err := tree.Uncommitted(t.Context())
	check(t, err)
	same(t, left)
	check(t, tree.Close(t.Context()))

	view, err := p.viewOf(tree.Tree.Base, p.git("rev-parse", tree.Branch))
	check(t, err)
	equal(t, read(view.Tree.Dir, "dir/new.bin"), large)
	_, err = p.store().Retire(t.Context(), "t-1", RetireOptions{KeepBranch: true})
	check(t, err)
}

func TestMissingLFSContentIsNamed(t *testing.T) {
	p := newLFSProject(t)
	write(t, p.top, objectOf("old"), "bad", "kept.bin", pointerTo("kept"))
	check(t, os.Remove(p.top+"/"+objectOf("kept")))
	tree := p.open()
	neverFetched, err := tree.Tree.FillLFS(t.Context())
	testenv.Refused(t, err, finding.LFSObjectMissing, "old.bin")
	same(t, neverFetched, "kept.bin")

	write(t, p.top, objectOf("old"), "old", objectOf("kept"), "kept")
	neverFetched, err = tree.Tree.FillLFS(t.Context())
	check(t, err)
	same(t, neverFetched)
	equal(t, read(tree.Tree.Dir, "old.bin")+read(tree.Tree.Dir, "kept.bin"), "oldkept")
	same(t, commitAll(t, tree))
}

func TestAWorkerCannotPointAtOtherContent(t *testing.T) {
	p := newLFSProject(t)
	tree := p.open()
	write(t, tree.Tree.Dir, "copy.bin", pointerTo("hidden"))
	same(t, commitAll(t, tree), "copy.bin")
	write(t, p.top, objectOf("other"), "other")
	write(t, tree.Tree.Dir, "copy.bin", pointerTo("other"))
	_, err := tryCommit(t, tree)
	testenv.Refused(t, err, finding.GitPathRefused, "LFS pointer")
}

func TestASecretNeverReachesTheLFSStore(t *testing.T) {
	const secret = "a-made-up-secret-value"
	p := newLFSProject(t)
	tree := p.open()
	write(t, tree.Tree.Dir, "old.bin", secret)
	_, _, err := tree.Commit(t.Context(), everywhere, files(t, tree.Tree.Dir), "work", redact.Filter{}.With("a key", secret).Known)
	equal(t, fmt.Sprint(err), "old.bin holds a key")
	check(t, tree.Close(t.Context()))
	equal(t, read(p.top, objectOf(secret)), "missing")
	commitAll(t, p.open())
	equal(t, read(p.top, objectOf(secret)), secret)
}

func TestOtherFiltersAreNamed(t *testing.T) {
	p := newProject(t, ".gitattributes", "*.key filter=git-crypt\n*.bin filter=lfs\n", "a.key", "encrypted", "a.bin", "")
	p.git("config", "filter.lfs.process", "false")
	_, err := p.store().Check(t.Context(), everywhere)
	check(t, err)

	p.git("config", "filter.git-crypt.smudge", "false")
	_, err = p.store().Check(t.Context(), everywhere)
	testenv.Refused(t, err, finding.GitFilter, `"git-crypt"`)
	notes, err := p.store().Check(t.Context(), func(rel string) bool { return rel != "a.key" })
	check(t, err)
	equal(t, len(notes) == 1 && strings.HasSuffix(notes[0], ": a.key"), true)

	p.git("config", "lfs.extension.zip.clean", "false")
	_, err = p.store().Check(t.Context(), func(rel string) bool { return rel != "a.key" })
	testenv.Refused(t, err, finding.GitFilter, "a.bin")
}
