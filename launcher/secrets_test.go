package launcher_test

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/launcher"
)

const (
	passedValue     = "Zq7c41e09b52d8a6f3Xw"
	secretsManifest = "command: [sh]\nwrite: [src]\nbudget: {attempts: 2}\nchecks: ['true']\n"
	privateKey      = "-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIMadeUpk3Vb9Tn2Ld8Rs5HyZq7c41e09b52d8a6f3Xq1\n-----END PRIVATE KEY-----"
	// notPassed gives a script the same variable, without agentflow knowing that it is a secret.
	notPassed = "THING=" + passedValue + "; "
)

var passing = []string{"THING=" + passedValue}

func newSecretsProject(t *testing.T, files ...string) *project {
	return newProject(t, secretsManifest, append(files, "src/a", "old\n", ".gitignore", "*.log\n")...).inGit().with(first())
}

// holders names each place that has value in it: the state folder's files apart from the worktrees,
// the repository's objects, and the tasks.
func (p *project) holders(value string) (places []string) {
	look := func(place, text string) {
		if strings.Contains(strings.ToLower(text), strings.ToLower(value)) {
			places = append(places, place)
		}
	}
	check(p.t, filepath.WalkDir(p.state, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && filepath.Dir(filepath.Dir(path)) == p.state+"/worktrees" {
			return fs.SkipDir
		}
		target, _ := os.Readlink(path)
		content, _ := os.ReadFile(path)
		if inflater, err := zlib.NewReader(bytes.NewReader(content)); err == nil {
			content, _ = io.ReadAll(inflater)
		}
		look(filepath.Base(path), path+target+string(content))
		return err
	}))
	look("objects", p.git("cat-file", "--batch-all-objects", "--batch"))
	tasks, err := json.Marshal(slices.Collect(p.tasks.Snapshot().All()))
	check(p.t, err)
	look("tasks", string(tasks))
	return places
}

func (p *project) wantNowhere(value string) {
	p.t.Helper()
	if places := p.holders(value); len(places) > 0 {
		p.t.Errorf("the secret is in %q", places)
	}
}

// hasFingerprints reports whether a run or a worktree still has fingerprints.
func (p *project) hasFingerprints() bool { return len(p.holders(`"prints"`)) > 0 }

func TestWorkThatHoldsASecretIsNotCommitted(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte("u:" + passedValue))
	for name, c := range map[string]struct{ script, file, stored string }{
		"content":     {`echo "token: $THING" >src/b`, "src/b", passedValue},
		"base64":      {`printf "u:$THING" | base64 >src/b`, "src/b", encoded},
		"file name":   {`mkdir src/$THING; echo >src/$THING/b`, "src/[withheld]/b", passedValue},
		"link target": {`ln -s "$THING" src/b`, "src/b", passedValue},
	} {
		t.Run(name, func(t *testing.T) {
			control := newSecretsProject(t)
			control.start(launch{Script: notPassed + c.script}).ends(done, "")
			want(t, "the control's commit holds it", slices.Contains(control.holders(c.stored), "objects"), true)

			p := newSecretsProject(t)
			r := p.start(launch{Script: "echo new >src/a; " + c.script, Env: passing}).ends(blocked, "the work holds a secret")
			want(t, "findings", codes(r.Findings), finding.SecretInWork)
			want(t, "problem", r.Findings[0].Problem, "nothing was committed, because "+c.file+" holds the value of $THING")
			p.wantTask("t-1", `blocked "" attempts=0 comments=1`)
			p.wantNowhere(c.stored)

			// Neither does a retry that is not given the variable commit it, or log it.
			retry := p.start(launch{Script: `cat "$AGENTFLOW_BRIEF"; ls -lR src; cat src/b; true`, Retry: true})
			retry.prints("taken it out.\n\n- "+c.file+"\n").ends(blocked, "the work holds a secret")
			p.wantNowhere(c.stored)

			p.start(launch{Script: "rm -rf src/b src/*/", Retry: true}).ends(done, "")
			want(t, "the kept work", p.git("show", "agentflow/t-1:src/a"), "new")
			p.wantNowhere(c.stored)
			want(t, "fingerprints are left", p.hasFingerprints(), false)
		})
	}
}

func TestAFailedWorkerThatLeftASecretBlocksItsTask(t *testing.T) {
	p := newSecretsProject(t)
	p.start(launch{Script: `echo "$HTTPS_PROXY" >src/b; exit 1`}).ends(failed, "status 1")
	p.wantTask("t-1", `blocked "" attempts=0 comments=1`)
	wantText(t, "the comment", p.tasks.Get("t-1").Comments[0].Text, "src/b holds the password in $HTTP_PROXY")
}

func TestARetryIsRidOfAHiddenFileThatHoldsASecret(t *testing.T) {
	p := newSecretsProject(t)
	p.start(launch{Script: `echo new >src/a; echo "A=$THING" >src/.env; echo "$PEM" >src/deploy`, Env: append(passing, "PEM="+privateKey)}).ends(blocked, "the work holds a secret")
	r := p.start(launch{Script: "true", Retry: true}).ends(done, "")
	kept, err := os.ReadFile(r.Record + "/withheld/src/.env")
	check(t, err)
	want(t, "the kept file", string(kept), "A="+strings.Repeat("*", len(passedValue))+"\n")
	p.wantNowhere(passedValue)
}

func TestASecretThatTheBaseHoldsIsNotTheWorkersDoing(t *testing.T) {
	p := newSecretsProject(t, "src/known", passedValue+"\n", "src/"+passedValue+"/a", "").with(task.Task{ID: "t-2"})
	p.start(launch{Script: "echo more >>src/known; echo >src/$THING/b", Env: passing}).ends(done, "")
	p.start(launch{Task: "t-2", Script: "cp src/known src/copy", Env: passing}).ends(blocked, "the work holds a secret")
}

func TestSettingsDoNotBlockWork(t *testing.T) {
	p := newSecretsProject(t)
	env := []string{"NODE_ENV=production", "API=https://api.example/v1", "CACHE=/var/cache/shop"}
	r := p.start(launch{Script: `echo $NODE_ENV $API $CACHE | tee src/b`, Env: env}).ends(done, "")
	log, err := os.ReadFile(r.Record + "/output.log")
	check(t, err)
	wantText(t, "the log", string(log), "production https://api.example/v1 /var/cache/shop\n")
}

func TestARunsRecordHoldsNoSecret(t *testing.T) {
	// The secret is in the command, in both streams, in an ignored file, and split around a write to the other stream.
	const script = `echo new >src/a; echo "$THING" | tee src/$THING.log; printf %.5s "$THING" >&2; sleep 0.05; echo between; sleep 0.05; echo "${THING#?????}" >&2 # ` + passedValue
	control := newSecretsProject(t)
	control.start(launch{Script: notPassed + script}).ends(done, "")
	for _, place := range []string{"journal.jsonl", "output.log", passedValue + ".log", "tasks"} {
		want(t, "the control has it in "+place, slices.Contains(control.holders(passedValue), place), true)
	}

	p := newSecretsProject(t)
	stdin, err := os.Open(os.DevNull)
	check(t, err)
	defer stdin.Close()
	var stdout, stderr strings.Builder
	options := p.complete(launch{Script: script, Env: passing}).options(p.tasks, stdin, &stdout)
	options.Stderr, options.Progress = &stderr, nil
	r := launcher.Launch(t.Context(), options)
	want(t, "state", r.State, launcher.Done)
	want(t, "the caller's output", stdout.String()+stderr.String(), passedValue+"\nbetween\n"+passedValue+"\n")
	p.wantNowhere(passedValue[5:])
	result, err := json.Marshal(r)
	check(t, err)
	want(t, "the result holds it", strings.Contains(string(result), passedValue), false)
}

func TestRecoveryCommitsNoSecret(t *testing.T) {
	const script = `echo "$THING" >src/b; echo >"src/$THING"` + hold
	control := newSecretsProject(t)
	control.crash(underWorker, launch{Script: notPassed + script, Pulled: true})
	want(t, "the control's task", control.recoverOne().Status, "open")
	want(t, "the control's commit holds it", slices.Contains(control.holders(passedValue), "objects"), true)
	want(t, "fingerprints are left", control.hasFingerprints(), false)

	for _, keyLost := range []bool{false, true} {
		p := newSecretsProject(t)
		p.crash(underWorker, launch{Script: script, Env: passing, Pulled: true})
		if keyLost {
			check(t, os.Remove(p.state+"/fingerprint.key"))
		}
		r := p.recoverOne()
		want(t, "the task", r.Status, "blocked")
		wantText(t, "findings", codes(r.Findings), finding.SecretInWork)
		want(t, "a commit holds it", slices.Contains(p.holders(passedValue), "objects"), false)
		if keyLost {
			p.start(launch{Script: "true", Retry: true}).ends(refused, "cannot be recognised any more")
		} else {
			p.wantNowhere(passedValue)
		}
	}
}

func TestWhatIsSetAsideHoldsNoSecret(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		write  []string
		ends   ending
	}{
		"a control file":               {script: `echo "$THING" >src/.mcp.json`, ends: blocked},
		"a file beside a granted file": {script: `echo new >src/a; echo "$THING" >src/beside`, write: []string{"src/a"}, ends: failed},
		"a stash":                      {script: `echo "a $THING b" >src/a; git stash -q; echo new >src/a`, ends: done},
	} {
		t.Run(name, func(t *testing.T) {
			for _, known := range []bool{false, true} {
				manifest, l := secretsManifest, launch{Script: c.script, Write: c.write, Env: passing}
				if c.write != nil {
					manifest = "checks: 'true'\n"
				}
				if !known {
					l.Script, l.Env = `THING=$(cat value); `+c.script, nil
				}
				p := newProject(t, manifest, "src/a", "old\n", "value", passedValue).inGit().with(first())
				p.start(l).ends(c.ends, "")
				places := slices.DeleteFunc(p.holders(passedValue), func(place string) bool { return place == "objects" })
				want(t, fmt.Sprint("it is kept in ", places), len(places) > 0, !known)
			}
		})
	}
}

func TestAReviewersDiffHoldsNoSecret(t *testing.T) {
	for _, known := range []bool{false, true} {
		// The project has no repository, so the secret is published. The reviewer is not given it.
		p := newProject(t, "write: src/\nchecks: 'true'\n", "src/a", "old\n").with(first(), reviewOf("t-r", "t-1"))
		writer := launch{Script: `echo new >src/a; echo "$THING" >src/b`, Env: passing}
		if !known {
			writer.Script, writer.Env = notPassed+writer.Script, nil
		}
		p.start(writer).ends(done, "")
		r := p.start(review("t-r", `cat "$AGENTFLOW_DIFFS"/*; `+approve))
		r.ends(done, "")
		r.prints("\n+new\n")
		want(t, "the diff shows it", strings.Contains(r.output(), passedValue), !known)
	}
}
