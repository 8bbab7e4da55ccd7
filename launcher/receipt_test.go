package launcher_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/receipt"
	"agentflow/internal/task"
	"agentflow/internal/verify"
	"agentflow/launcher"
)

const (
	writesSrc = "write: src/\nchecks: test -d src\n"
	firstRef  = "refs/heads/agentflow/t-1"
)

func withSrc(t *testing.T) *project {
	return newProject(t, writesSrc, "src/first", "first\n").inGit().with(first())
}

// receiptIn returns the one receipt in the message of a commit, as git's own parser of trailers finds it.
func (p *project) receiptIn(commit string) *receipt.Receipt {
	p.t.Helper()
	r, err := receipt.Open(strings.TrimSpace(p.git("log", "-1", "--format=%(trailers:key=Agentflow-Receipt,valueonly)", commit)))
	check(p.t, err)
	return r
}

func (p *project) rev(name string) string { return p.git("rev-parse", name) }

// ownConfig gives the project's launches a configuration folder of their own, and returns it.
func (p *project) ownConfig() string {
	p.t.Setenv("XDG_CONFIG_HOME", filepath.Dir(p.dir)+"/config")
	return filepath.Dir(p.dir) + "/config/agentflow"
}

func TestTheProvedCommitCarriesItsReceipt(t *testing.T) {
	const policy = "extends: strict\n"
	p := newProject(t, writesSrc+"policy: policy.yaml\n", "src/first", "first\n", "policy.yaml", policy).inGit().with(first())
	config := p.ownConfig()
	result := p.start(launch{Script: "echo one > src/one"}).ends(done, "")

	evidence, tip := p.tasks.Get("t-1").Evidence, p.rev(firstRef)
	want(t, "the result's commit", result.Commit.ID, tip)
	want(t, "the evidence's commit", evidence.Work.Commit, tip)
	want(t, "the branch", p.git("log", "--format=%s", "main.."+tip), "t-1: about t-1")
	want(t, "the worktree", p.git("-C", result.Commit.Worktree, "status", "--porcelain"), "")

	r := p.receiptIn(tip)
	want(t, "the recorded digests", fmt.Sprint(evidence.Receipts), fmt.Sprintf("[sha256:%x]", sha256.Sum256([]byte(r.Envelope()))))
	want(t, "the result's receipt", result.Receipts[0], launcher.Receipt{Digest: r.Digest(), Tree: r.Tree.ID, Commit: tip, Branch: "agentflow/t-1", Ref: r.Ref()})
	want(t, "the kept copy", p.git("cat-file", "blob", r.Ref()), r.Envelope())
	key, err := receipt.OwnKey(config)
	check(t, err)
	want(t, "the tree", r.Tree.ID, p.rev(tip+"^{tree}"))
	want(t, "the predicate", asJSON(t, r.Predicate), asJSON(t, receipt.Predicate{
		Verdict: receipt.Proved, Repository: p.rev("main^{tree}"), Base: p.rev("main"), BaseTree: p.rev("main^{tree}"),
		Task: "t-1", Run: result.Run, Actor: "writer", Time: r.Time, Key: key.Public().Text(),
		Manifest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(writesSrc+"policy: policy.yaml\n"))),
		Policy:   fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(policy))),
		Agent:    receipt.Agent{Name: "command"}, Sandbox: receipt.Sandbox{Backend: r.Sandbox.Backend, Probe: "blocked"},
		Hosts: []string{}, Checks: []receipt.Check{{Command: "test -d src", Passed: true}},
	}))
}

func asJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	check(t, err)
	return string(text)
}

func TestAReceiptNamesTheHostsReachedAndNothingPrivate(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	host, home := strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1), os.Getenv("HOME")
	const passed, shaped = "MARKED-passed-0123456789", "ghp_MARKEDa1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6"
	manifest := fmt.Sprintf("write: src/\nchecks:\n- test ! -e %s/MARKED/file\n- true %s '/srv/two MARKED' --password=MARKED7x9q2w\n- true %s\n", home, passed, shaped)
	p := newProject(t, manifest, "src/first", "").inGit().with(task.Task{ID: "t-1", Description: "MARKED description"})
	script := fmt.Sprintf("git ls-remote http://%s/MARKED; git ls-remote http://denied.test/; echo MARKED > src/MARKED; agentflow report done --summary MARKED", host)
	options := p.complete(launch{Actor: "me " + home + "/MARKED", Script: script, Env: []string{"API_TOKEN=" + passed}}).options(p.tasks, nil, t.Output())
	options.Prompt, options.AllowHosts = "MARKED prompt", []string{host}
	result := launcher.Launch(t.Context(), options)
	want(t, "the state ("+result.Reason+")", result.State, launcher.Done)

	r := p.receiptIn(firstRef)
	want(t, "hosts", fmt.Sprint(r.Hosts), "["+host+"]")
	want(t, "checks", fmt.Sprint(r.Checks), "[{test ! -e [path] true} {true [withheld] '[path]' --password=[withheld] true} {true [withheld] true}]")
	statement := string(r.Bundle().Envelope.Payload)
	for _, private := range []string{"MARKED", home, p.dir, p.state} {
		if strings.Contains(statement, private) {
			t.Errorf("the statement holds %s: %s", private, statement)
		}
	}
}

func TestAReceiptCoversOnlyTheCommitsOfRuns(t *testing.T) {
	p := withSrc(t)
	attempt := p.start(launch{Script: "echo one > src/one; false"}).ends(failed, "").Commit
	want(t, "receipts of a failed attempt", len(receipt.Find(p.git("log", "--format=%B", firstRef))), 0)
	p.commitIn(attempt.Worktree, "src/mine")
	mine := p.rev(firstRef)
	p.start(launch{Script: "echo two > src/two", Retry: true}).ends(done, "")

	r := p.receiptIn(firstRef)
	want(t, "the parent", p.rev(firstRef+"^"), mine)
	want(t, "attempts", fmt.Sprint(r.Attempts), "["+p.rev(attempt.ID+"^{tree}")+"]")
	want(t, "others", fmt.Sprint(r.Others), "["+p.rev(mine+"^{tree}")+"]")
}

// wantVerified checks the status of each commit of the first task's branch, newest first.
func (p *project) wantVerified(config, statuses string) {
	p.t.Helper()
	report, err := verify.Run(p.t.Context(), verify.Request{Revision: "main.." + firstRef, Dir: p.dir, Config: config})
	check(p.t, err)
	var got []string
	for _, e := range report.Commits {
		got = append(got, string(e.Status))
	}
	want(p.t, fmt.Sprint("the statuses, with the findings ", report.Findings), strings.Join(got, " "), statuses)
}

func TestAttemptsThatRepeatATreeVerify(t *testing.T) {
	p := withSrc(t)
	config := p.ownConfig()
	for _, script := range []string{"echo one > src/one", "rm src/one", "echo one > src/one"} {
		p.start(launch{Script: script + "; false", Retry: true}).ends(failed, "")
	}
	p.start(launch{Script: "echo two > src/one", Retry: true}).ends(done, "")
	p.wantVerified(config, "proved attempt attempt attempt")
}

// `status` advises a rebase and another launch, when a branch holds commits that it must not bring.
func TestABranchThatIsRebasedAndProvedAgainVerifies(t *testing.T) {
	for script, statuses := range map[string]string{
		"true":               "empty empty proved attempt",
		"echo two > src/two": "proved empty attempt attempt",
	} {
		t.Run(script, func(t *testing.T) {
			p := withSrc(t)
			config := p.ownConfig()
			p.start(launch{Script: "echo zero > src/one; false"}).ends(failed, "")
			p.start(launch{Script: "echo one > src/one; false", Retry: true}).ends(failed, "")
			worktree := p.start(launch{Script: "true", Retry: true}).ends(done, "").Commit.Worktree
			p.commitIn(p.dir, "src/mine")
			p.git("-C", worktree, "rebase", "-q", "main")
			p.wantVerified(config, "unproved unproved unproved")
			p.setStatus("t-1", task.Open)
			p.tasks.Edit("t-1", func(t *task.Task) { t.Assignee = "" })
			p.start(launch{Script: script, Retry: true}).ends(done, "")
			p.wantVerified(config, statuses)
		})
	}
}

func TestAReceiptListsACheckOnce(t *testing.T) {
	p := newProject(t, "write: src/\nchecks: sh src/check\n", "src/check", "true\n").inGit().with(first())
	result := p.start(launch{Script: "echo true >> src/check"}).ends(done, "also with the base's version")
	want(t, "the runs of the check", len(result.Checks), 2)
	want(t, "checks", fmt.Sprint(p.receiptIn(firstRef).Checks), "[{sh src/check true}]")
}

func TestACommitThatOthersMayHaveIsNotRewritten(t *testing.T) {
	p := withSrc(t)
	earlier := p.start(launch{Script: "echo one > src/one; false"}).ends(failed, "").Commit.ID
	result := p.start(launch{Script: "true", Retry: true}).ends(done, "")
	want(t, "the result's commit", result.Commit.ID, p.rev(firstRef))
	want(t, "its parent", p.rev(firstRef+"^"), earlier)
	want(t, "the proved tree", p.receiptIn(firstRef).Tree.ID, p.rev(earlier+"^{tree}"))
}

func TestATaskDoesNotCloseWithoutItsReceipt(t *testing.T) {
	p := withSrc(t).with(reviewOf("t-r", "t-1"))
	for _, l := range []launch{{Task: "t-1", Script: "echo one > src/one", Retry: true}, review("t-r", approve)} {
		// Git cannot make a ref below one that exists.
		for ref := range strings.Lines(p.git("for-each-ref", "--format=%(refname)", receipt.RefPrefix)) {
			p.git("update-ref", "-d", strings.TrimSpace(ref))
		}
		p.git("update-ref", "refs/agentflow", "main")
		result := p.start(l).ends(blocked, "its receipt could not be written")
		want(t, "findings", codes(result.Findings), finding.ReceiptFailed)
		wantText(t, "the cause", result.Reason, "refs/agentflow")
		stored := p.tasks.Get(l.Task)
		want(t, "the task", fmt.Sprint(stored.Status, stored.Evidence.Verdict, stored.Evidence.Receipts), fmt.Sprint(task.Blocked, "", []string{}))

		p.git("update-ref", "-d", "refs/agentflow")
		want(t, "receipts", len(p.start(l).ends(done, "").Receipts), 1)
	}
}

func TestACommitMadeDuringTheChecksIsNotLost(t *testing.T) {
	p, mine := withSrc(t), ""
	options := p.complete(launch{Script: "echo one > src/one"}).options(p.tasks, nil, t.Output())
	options.Progress = func(text string) {
		if strings.HasPrefix(text, "check: ") {
			mine = p.git("commit-tree", "-m", "by hand", "-p", firstRef, "main^{tree}")
			p.git("update-ref", firstRef, mine)
		}
	}
	result := launcher.Launch(t.Context(), options)
	want(t, "the ending", fmt.Sprintln(result.State, codes(result.Findings)), fmt.Sprintln(launcher.Blocked, finding.ReceiptFailed))
	wantText(t, "the cause", result.Reason, "agentflow/t-1 has moved during the run")
	want(t, "the branch", p.rev(firstRef), mine)
}

func TestTheKeyIsCheckedFirstAndHiddenFromWorkers(t *testing.T) {
	p := withSrc(t)
	key := receipt.KeyPath(p.ownConfig())
	writeFile(t, key, "half a key")
	l := launch{Script: "echo one > src/one; cat " + key + " || echo UNREADABLE"}
	want(t, "findings", codes(p.start(l).ends(refused, "cannot use the signing key").Findings), finding.KeyInvalid)
	p.wantTask("t-1", `open "" attempts=0 comments=0`)

	check(t, os.Remove(key))
	r := p.start(l)
	r.ends(done, "")
	r.prints("UNREADABLE").neverPrinted("PRIVATE KEY")
	made, err := os.ReadFile(key)
	check(t, err)
	wantText(t, "the new key", string(made), "PRIVATE KEY")
}

func TestWorkInPlaceNeedsNoKey(t *testing.T) {
	p := withSrc(t)
	writeFile(t, receipt.KeyPath(p.ownConfig()), "half a key")
	want(t, "receipts", len(p.start(launch{Script: "echo one > src/one", InPlace: true}).ends(done, "").Receipts), 0)
}

// dieAfter cuts the journal of the project's latest run after an event. It returns that event's data.
func (p *project) dieAfter(event string) (data struct{ From, To string }) {
	p.t.Helper()
	journals, err := filepath.Glob(p.state + "/runs/*/journal.jsonl")
	check(p.t, err)
	for _, journal := range journals {
		text, err := os.ReadFile(journal)
		check(p.t, err)
		if strings.Contains(string(text), `"ended"`) {
			continue
		}
		kept := ""
		for line := range strings.Lines(string(text)) {
			if kept += line; strings.Contains(line, `"`+event+`"`) {
				writeFile(p.t, journal, kept)
				check(p.t, json.Unmarshal([]byte(line), &struct{ Data any }{&data}))
				return data
			}
		}
	}
	p.t.Fatalf("no dead run has the event %s", event)
	return data
}

func TestRecoveryAgreesWithTheBranchAboutTheReceiptsCommit(t *testing.T) {
	for name, c := range map[string]struct {
		last    string
		unmoved bool
		status  task.Status
	}{
		"inside git":           {"moving", true, task.Blocked},
		"just after git":       {"moving", false, task.Blocked},
		"before the outcome":   {"moved", false, task.Blocked},
		"once that is decided": {"finishing", false, task.Closed},
	} {
		t.Run(name, func(t *testing.T) {
			p := withSrc(t)
			p.crash("before Finish", launch{Script: "echo one > src/one"})
			carrier := p.rev(firstRef)
			if move := p.dieAfter(c.last); c.unmoved {
				p.git("update-ref", firstRef, move.From, move.To)
				p.write(".git/"+firstRef+".lock", "")
			}
			want(t, "the recovered commit", p.recoverOne().Commit.ID, carrier)
			want(t, "the branch", p.rev(firstRef), carrier)
			want(t, "the status", p.tasks.Get("t-1").Status, c.status)
			if c.status != task.Closed {
				p.start(launch{Script: "true", Retry: true}).ends(done, "")
			}
			want(t, "the recorded digests", fmt.Sprint(p.tasks.Get("t-1").Evidence.Receipts), "["+p.receiptIn(firstRef).Digest()+"]")
		})
	}
}

func TestRecoveryLeavesABranchThatAPersonHasMoved(t *testing.T) {
	p := withSrc(t)
	p.crash("before Finish", launch{Script: "echo one > src/one"})
	move := p.dieAfter("moving")
	p.git("update-ref", firstRef, "main")
	want(t, "the recovered commit", p.recoverOne().Commit.ID, move.From)
	want(t, "the branch", p.rev(firstRef), p.rev("main"))
}
