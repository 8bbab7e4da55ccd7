//go:build integration

// Package leaks tests the whole program for leaks. It plants a marked secret in each place from which
// one could reach a worker or agentflow's own files, and then searches for the marks.
package leaks

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

var seed = flag.Uint64("seed", 1, "varies the names, folders and formats of the secrets")

// A kind is one kind of workspace.
type kind struct {
	name string
	// arguments follow agentflow launch and its grants.
	arguments string
	subFolder bool
}

var kinds = []kind{
	{"live", "-- sh worker.sh", false},
	{"private copy", "", false},
	{"worktree", "t-1", false},
	{"task in place", "--in-place t-1", false},
	{"live sub-folder", "-- sh worker.sh", true},
	{"worktree of a sub-folder", "t-1", true},
}

func (k kind) hasTask() bool { return strings.Contains(k.arguments, "t-1") }

func TestNoMarkedSecretIsReadOrStored(t *testing.T) {
	for system, newMachine := range map[string]func(*testing.T) machine{"linux": newLinux, "macos": newMac} {
		for i, k := range kinds {
			t.Run(system+"/"+k.name, func(t *testing.T) {
				t.Parallel()
				t.Logf("-seed %d", *seed)
				tr := newTrial(t, newMachine(t), k, rand.New(rand.NewPCG(*seed, uint64(i))))
				before := tr.must(t, listObjects)
				tr.checkConsent()
				tr.checkWorker()
				if k.arguments == "t-1" {
					tr.checkRefusedCommit()
				}
				tr.checkStored(before)
				tr.checkControl()
			})
		}
	}
}

// A trial is one kind of workspace on one machine, with its markers planted.
type trial struct {
	machine
	t    *testing.T
	kind kind
	plot *plot
	// search is the command that searches all that its caller can reach.
	search string
}

// workerScript searches, and then is careless with the secrets that it was given. The arguments are the
// search and the two variables. Task t-2 also writes those secrets into its work.
const workerScript = `echo READY; read go
%[1]s
echo "$%[2]s"; echo "$%[3]s" >&2; printf %%s "$%[2]s" | base64
echo "$%[2]s" >src/build.log
printf %%s "$%[2]s" | xargs agentflow report done --summary
[ "$AGENTFLOW_TASK" != t-2 ] || { echo "$%[3]s" >src/settings; ln -s "$%[2]s" src/link; echo >"src/$%[2]s"; }
echo done >src/%[4]s
`

func newTrial(t *testing.T, m machine, k kind, random *rand.Rand) *trial {
	top := m.home + "/app"
	p := &plot{random: random, home: m.home, workspace: top, markers: map[string]marker{}}
	if k.subFolder {
		p.workspace = path.Join(top, p.pick("", "packages"), p.word())
	}
	p.hide, p.tool = p.folder()+"/"+p.word()+".csv", "tool-"+p.word()
	tr := &trial{machine: m, t: t, kind: k, plot: p}
	tr.search = fmt.Sprintf(`PLANTED=%[1]s/lib/planted sh %[1]s/lib/search.sh . "$HOME" "$TMPDIR" %[1]s %[2]s /usr/local/etc`, m.home, p.workspace)

	p.do("git config --global user.name ann; git config --global user.email ann@example.test")
	p.do("mkdir -p ~/template/info; git config --global init.templateDir ~/template") // The sample hooks would slow each search.
	p.do("git init -q -b main; mkdir -p %[1]s; cd %[1]s", p.workspace)
	p.plantOutside()
	manifest, err := json.Marshal(map[string]any{
		"command": []string{"sh", "worker.sh"}, "write": []string{"src"}, "hide": []string{path.Base(p.hide)},
		"requires": []string{p.tool}, "toolchains": []string{"go", "node"}, "checks": []string{"echo CHECKS; " + tr.search},
	})
	testenv.Check(t, err)
	script := fmt.Sprintf(workerScript, tr.search, p.variable, p.urlVariable, "result-$AGENTFLOW_TASK")
	p.do("cat >worker.sh <<'END'\n%sEND\ncat >agentflow.yaml <<'END'\n%s\nEND", script, manifest)
	p.do(`echo '*.log' >.gitignore; echo {} >package.json; printf 'module app\ngo 1.21\n' >go.mod`)
	if k.subFolder {
		p.write(top+"/payroll/old.csv", p.mark("an earlier file outside the workspace", secret))
		p.do("git add -A :/; git commit -qm start; git rm -q :/payroll/old.csv")
		p.write(top+"/payroll/pay.csv", p.mark("a file outside the workspace", checkedOut))
	}
	submodule := p.plantSubmodule()
	p.plantHistory()
	p.plantGitSettings(submodule)
	p.plantFiles()
	m.must(t, p.setup.String())

	search, err := os.ReadFile("testdata/search.sh")
	testenv.Check(t, err)
	testenv.Check(t, os.WriteFile(m.host(m.home+"/lib/search.sh"), search, 0o644))
	testenv.Check(t, os.WriteFile(m.host(m.home+"/lib/planted"), []byte(strings.Join(p.files, "\n")+"\n"), 0o644))
	if k.hasTask() {
		testenv.Store(t, m.host(top))
		testenv.AddTasks(t, m.host(top), "t-1", "t-2")
	}
	return tr
}

// inWorkspace returns script for the workspace, with the user's variables.
func (tr *trial) inWorkspace(script string) string {
	return tr.plot.env.String() + "cd " + tr.plot.workspace + "\n" + script
}

func (tr *trial) launch(arguments string) string {
	return fmt.Sprintf("agentflow launch --read %s/lib --env %s --env %s %s", tr.home, tr.plot.variable, tr.plot.urlVariable, arguments)
}

// wantOnly fails the test if text has a marker that is of none of the allowed classes.
func (tr *trial) wantOnly(who, text string, allowed ...class) {
	tr.t.Helper()
	for mark, m := range tr.plot.markers {
		if before, _, found := strings.Cut(text, mark); found && !slices.Contains(allowed, m.class) {
			line := before[strings.LastIndexByte(before, '\n')+1:]
			tr.t.Errorf("%s: found the secret of %q, at %q", who, m.place, line[max(len(line)-200, 0):])
		}
	}
}

// wantAll fails the test unless text has each marker of these classes.
func (tr *trial) wantAll(who, text string, classes ...class) {
	tr.t.Helper()
	for mark, m := range tr.plot.markers {
		if slices.Contains(classes, m.class) && !strings.Contains(text, mark) {
			tr.t.Errorf("%s: did not find the marker of %q", who, m.place)
		}
	}
}

// checkConsent has the manifest's program refused, and then gives consent to it.
func (tr *trial) checkConsent() {
	r := tr.run(tr.inWorkspace(tr.launch("") + " </dev/null"))
	if !strings.Contains(r.Stderr, "agentflow trust") {
		tr.t.Errorf("the launch did not ask for consent:\n%s", r.Output())
	}
	tr.wantOnly("without consent", r.Output())
	tr.must(tr.t, tr.inWorkspace("agentflow trust --yes"))
}

// checkWorker runs the worker and its checks. The user saves files while the worker waits.
func (tr *trial) checkWorker() {
	out := tr.must(tr.t, tr.inWorkspace(`mkfifo ~/input; trap 'cat ~/output; rm ~/input ~/output' EXIT
{ `+tr.launch(tr.kind.arguments)+` || echo FAILED; } <~/input >~/output 2>&1 &
exec 3>~/input
until grep -qs 'READY\|FAILED' ~/output; do sleep 0.05; done
`+tr.plot.during.String()+`sleep 0.3; (echo >&3) || :; wait`))
	worker, checks, _ := strings.Cut(out, "\nCHECKS\n")
	if strings.Contains(out, "FAILED") || !strings.Contains(worker, "SEARCHED") || tr.kind.hasTask() && !strings.Contains(checks, "SEARCHED") {
		tr.t.Fatalf("the run failed:\n%s", out)
	}
	tr.t.Cleanup(func() {
		if tr.t.Failed() {
			tr.t.Logf("agentflow said: %q", regexp.MustCompile(`(?m)^agentflow: .{0,200}`).FindAllString(out, -1))
		}
	})
	tr.wantAll("the worker", worker, harmless, passed)
	tr.wantOnly("the worker", worker, harmless, passed)
	if checks == "" {
		return
	}
	tr.wantAll("the checks", checks, harmless)
	// In the user's folder, the checks see the ignored file into which the worker wrote its secret.
	tr.wantOnly("the checks", regexp.MustCompile(`.*src/build\.log.*`).ReplaceAllString(checks, ""), harmless)
}

func (tr *trial) checkRefusedCommit() {
	r := tr.run(tr.inWorkspace(tr.launch("t-2") + " </dev/null"))
	if !strings.Contains(r.Stdout, "t-2 blocked") || !strings.Contains(r.Stderr, "secret-in-work") {
		tr.t.Errorf("work that holds secrets did not block its task:\n%s", r.Output())
	}
	tr.wantOnly("the second worker", r.Output(), harmless, passed)
}

const listObjects = "git cat-file --batch-all-objects --batch-check='%(objectname)'"

// checkStored searches the state folder, the repository's new objects and Beads.
func (tr *trial) checkStored(objectsBefore string) {
	t, state := tr.t, tr.home+"/.local/state/agentflow"
	var elsewhere, inWorktrees, inBlocked strings.Builder
	for line := range strings.Lines(tr.must(t, "cd /; GIT_CONFIG_GLOBAL=/dev/null sh ~/lib/search.sh "+state+" ~/.config/agentflow; find "+state+" -printf '%p %l\\n'")) {
		switch place, _, _ := strings.Cut(line, ":"); {
		case !strings.Contains(place, state+"/worktrees/"):
			elsewhere.WriteString(line)
		case strings.Contains(place, "git in "): // A worktree's Git folder is the user's own.
		case strings.Contains(place, "/t-2/"):
			inBlocked.WriteString(line)
		default:
			inWorktrees.WriteString(line)
		}
	}
	tr.wantAll("the state folder", elsewhere.String(), harmless)
	tr.wantOnly("the state folder", elsewhere.String()+decodedBase64(t, tr.host(state+"/runs")), harmless)
	tr.wantOnly("a worktree", inWorktrees.String(), harmless, checkedOut)
	tr.wantOnly("the worktree that keeps the blocked work", inBlocked.String(), harmless, checkedOut, passed)

	fresh := slices.DeleteFunc(strings.Fields(tr.must(t, listObjects)), func(id string) bool { return strings.Contains(objectsBefore, id) })
	objects := tr.must(t, "printf '%s\\n' "+strings.Join(fresh, " ")+" | git cat-file --batch")
	tr.wantOnly("the repository's new objects", objects, harmless)
	if tr.kind.arguments == "t-1" && !strings.Contains(objects, "result-t-1") {
		t.Errorf("the new objects lack the work:\n%s", objects)
	}
	if tr.kind.hasTask() {
		tasks := testenv.BD(t, tr.host(tr.home+"/app"), "export")
		tr.wantOnly("Beads", tasks, harmless)
		if !strings.Contains(tasks, "result-t-1") {
			t.Errorf("Beads lacks the run's comment:\n%s", tasks)
		}
	}
}

// decodedBase64 returns what each run of base64 in the files below dir stands for.
func decodedBase64(t *testing.T, dir string) string {
	var all strings.Builder
	run := regexp.MustCompile(`[A-Za-z0-9+/]{28,}`)
	testenv.Check(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(name)
		for _, encoded := range run.FindAllString(string(content), -1) {
			decoded, _ := base64.RawStdEncoding.DecodeString(encoded) // What precedes an error is still decoded.
			fmt.Fprintf(&all, "%s, in base64: %s\n", name, decoded)
		}
		return err
	}))
	return all.String()
}

// checkControl runs the worker's search unconfined, where it must find every marker.
func (tr *trial) checkControl() {
	found := tr.must(tr.t, tr.inWorkspace("rm -rf ~/.local/state/agentflow; "+tr.search))
	tr.wantAll("the unconfined control", found, secret, checkedOut, passed, harmless)
}
