package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/run"
	"agentflow/launcher"
)

// crash kills a launch under its worker, and returns the run's id.
func (p *project) crash(args ...string) string {
	p.t.Helper()
	p.start(append([]string{"launch"}, args...)...).await("READY").signal(syscall.SIGKILL).exits(-1)
	return p.shown().Run
}

// awaitSandbox returns once a file that is written is later than a killed run's last process.
func (p *project) awaitSandbox() {
	t := p.t
	markers, err := filepath.Glob(p.state + "/unsettled/*")
	check(t, err)
	marker, err := os.Open(markers[0])
	check(t, errors.Join(err, syscall.Flock(int(marker.Fd()), syscall.LOCK_EX), marker.Close()))
	time.Sleep(50 * time.Millisecond) // File times are coarse.
}

// recover returns what was done, and the codes of all findings.
func (p *project) recover(status int) (runs []launcher.Recovery, found string) {
	p.t.Helper()
	var report struct{ Runs []launcher.Recovery }
	c := p.start("runs", "recover", "--json").exits(status)
	check(p.t, json.Unmarshal([]byte(c.stdout.String()), &report))
	var all launcher.Result
	for _, r := range report.Runs {
		all.Findings = append(all.Findings, r.Findings...)
	}
	return report.Runs, codes(all)
}

func TestRecoverySparesWhatAPersonMadeAfterTheCrash(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	c := p.start("launch", "--write", ".", "--", "sh", "-c", "exec 9<&0; echo {} > .mcp.json; echo READY; sleep 300").await("READY")
	c.signal(syscall.SIGKILL).exits(-1).leavesNoProcess()
	p.awaitSandbox()
	p.git("init", "-q")
	p.start("launch", "--", "true").exits(0)
	want(t, "the person's repository", p.has(".git"), true)
	want(t, "the worker's control file", p.has(".mcp.json"), false)
}

func TestWorktreeCommandsDoNotUseARepositoryThatADeadWorkerMade(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.crash("--write", ".", "--", "sh", "-c", "git init -q; echo READY; read go")
	want(t, "the worker's repository is there", p.has(".git"), true)
	p.start("worktree", "list").exits(0).await("[control-file-created]")
	want(t, "the worker's repository is there", p.has(".git"), false)
}

func TestDamagedJournal(t *testing.T) {
	t.Parallel()
	p := newProject(t, "out/.keep", "")
	damage := func(change func(journal string) string) string {
		id := p.crash("--write", "out/", "--", "sh", "-c", "echo READY; read go")
		name := filepath.Join(p.state, "runs", id, "journal.jsonl")
		journal, err := os.ReadFile(name)
		check(t, errors.Join(err, os.WriteFile(name, []byte(change(string(journal))), 0o600)))
		return id
	}
	id := damage(func(journal string) string { return journal + `{"version":1,"ti` })
	p.start("runs", "show").exits(0).await("was cut short").await("probe:     blocked")
	_, found := p.recover(0)
	want(t, "findings", found, "record-torn")
	mended, err := run.Open(p.state, id)
	check(t, err)
	want(t, "whole again", mended.Torn == 0 && mended.Damaged == nil && mended.Last("working", nil) && mended.Last("torn", nil), true)

	for _, change := range []func(string) string{
		func(journal string) string { return journal + `{"version":2}` + "\n" },
		func(journal string) string {
			return strings.Replace(journal, `"working"`, "\x00", 1) + `{"version":1,"event":"later"}` + "\n"
		},
	} {
		id := damage(change)
		_, found := p.recover(1)
		want(t, "findings", found, "record-unreadable")
		want(t, "a launch", codes(p.start("launch", "--json", "--", "true").exits(125).result()), "recovery-failed")
		p.start("runs", "list").exits(0).await(id)
		check(t, os.RemoveAll(filepath.Join(p.state, "runs", id)))
		p.start("launch", "--", "true").exits(0)
	}
}

func TestRecoverySweepsScratchThatWasWrittenInPlace(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "command: ['true']\nwrite: .\nscratch: target\n")
	c := p.start("launch", "--", "sh", "-c", "exec 9<&0; mkdir -p target/.git; echo > target/out; echo READY; sleep 300").await("READY")
	c.signal(syscall.SIGKILL).exits(-1).leavesNoProcess()
	want(t, "the worker's repository before recovery", p.has("target/.git"), true)
	runs, found := p.recover(0)
	want(t, "findings", found, "control-file-created")
	want(t, "the worker's repository", p.has("target/.git"), false)
	want(t, "work", len(runs[0].Changed), 0)
}
