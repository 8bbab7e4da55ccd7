package launcher_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const fixedWork = "echo work > out/work"

// objectFile returns the file of a loose object.
func (p *project) objectFile(id string) string {
	id = strings.TrimSpace(id)
	return filepath.Join(p.dir, ".git/objects", id[:2], id[2:])
}

// cut shortens a file to size, as a power cut can.
func cut(t *testing.T, file string, size int64) {
	t.Helper()
	check(t, os.Chmod(file, 0o644))
	check(t, os.Truncate(file, size))
}

func TestRecoveryClosesOnlyOnACommitThatCanBeRead(t *testing.T) {
	const branch = "agentflow/t-1"
	cutTo := func(size int64, revision string) func(*project) {
		return func(p *project) { cut(p.t, p.objectFile(p.git("rev-parse", revision)), size) }
	}
	for _, c := range []struct {
		name   string
		damage func(*project)
		// next is part of the advice, or "" if the task closes.
		next string
	}{
		{"whole", func(*project) {}, ""},
		{"packed", func(p *project) { p.git("gc", "-q") }, ""},
		{"merged and deleted", func(p *project) { p.git("merge", "-q", branch); p.git("update-ref", "-d", "refs/heads/"+branch) }, ""},
		{"an empty commit file", cutTo(0, branch), "git fsck"},
		{"an empty tree file", cutTo(0, branch+":out"), "git fsck"},
		{"an empty blob file", cutTo(0, branch+":out/work"), "git fsck"},
		{"half a blob file", cutTo(15, branch+":out/work"), "git fsck"},
		{"a blob of the base", cutTo(0, "main:agentflow.yaml"), "git fsck"},
		{"a lost move of the branch", func(p *project) { p.git("update-ref", "refs/heads/"+branch, "main") }, "git update-ref"},
		{"an empty ref file", func(p *project) { cut(p.t, p.dir+"/.git/refs/heads/"+branch, 0) }, "git update-ref"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := waiter(t, "").inGit().with(first())
			p.crash("before Finish", launch{Script: fixedWork})
			c.damage(p)
			r := p.recoverOne()
			if c.next == "" {
				p.wantTask("t-1", `closed "writer" attempts=1 comments=1`)
				return
			}
			p.wantTask("t-1", `blocked "" attempts=1 comments=1`)
			wantText(t, "the reason", r.Reason, "its commit is lost or damaged")
			wantText(t, "the advice", r.Findings[len(r.Findings)-1].Next, c.next)
		})
	}
}

func TestTheAdviceAfterALostCommitWorks(t *testing.T) {
	p := waiter(t, "").inGit().with(first())
	p.crash("before Finish", launch{Script: fixedWork})
	for id := range strings.FieldsSeq(p.git("rev-list", "--objects", "--no-object-names", "main..agentflow/t-1")) {
		cut(t, p.objectFile(id), 0)
	}
	r := p.recoverOne()
	advice := r.Findings[len(r.Findings)-1].Next
	wantText(t, "the advice", advice, r.Commit.Worktree+", delete that folder")
	check(t, os.RemoveAll(r.Commit.Worktree))
	_, command, _ := strings.Cut(advice, "and run: git ")
	p.git(strings.Fields(command)...)
	p.start(launch{Script: fixedWork, Retry: true}).ends(done, "")
	want(t, "the committed file", strings.TrimSpace(p.git("show", "agentflow/t-1:out/work")), "work")
}

func TestADamagedObjectFileIsNotTakenForTheObject(t *testing.T) {
	damaged := func(size int64) (*project, string) {
		p := waiter(t, "").inGit().with(first())
		writeFile(t, p.dir+"/../work", "work\n")
		file := p.objectFile(p.git("hash-object", "-w", "../work"))
		cut(t, file, size)
		return p, file
	}
	p, _ := damaged(0)
	p.start(launch{Script: fixedWork}).ends(done, "")
	want(t, "the committed file", strings.TrimSpace(p.git("show", "agentflow/t-1:out/work")), "work")

	p, file := damaged(15)
	r := p.start(launch{Script: fixedWork}).ends(failed, "")
	wantText(t, "the advice", r.Findings[0].Next, "git fsck")
	want(t, "the branch", p.git("rev-parse", "agentflow/t-1"), p.git("rev-parse", "main"))
	check(t, os.Remove(file))
	p.start(launch{Script: fixedWork, Retry: true}).ends(done, "")
}

func TestRecoveryLeavesAClosedTaskWhoseBranchWasSquashed(t *testing.T) {
	p := waiter(t, "").inGit().with(first())
	p.crash("after Finish", launch{Script: fixedWork})
	p.git("merge", "-q", "--squash", "agentflow/t-1")
	p.git("commit", "-qm", "squashed")
	p.git("update-ref", "-d", "refs/heads/agentflow/t-1")
	r := p.recoverOne()
	p.wantTask("t-1", `closed "writer" attempts=1 comments=1`)
	wantText(t, "the reason", r.Reason, "was delivered")
	want(t, "findings", codes(r.Findings), "")
}
