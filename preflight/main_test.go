package preflight

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/sandbox"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type tree = treetest.Tree

const (
	manifestFile = "ws/agentflow.yaml"
	script       = "#!/bin/sh\n"
)

// world writes a tree in which home is HOME, home/bin is on PATH and ws is the
// current directory. It returns the tree's root.
func world(t *testing.T, files tree) string {
	t.Helper()
	root := treetest.New(t, tree{"home/": "", "ws/": ""})
	files.Write(t, root)
	t.Setenv("HOME", root+"/home")
	t.Setenv("PATH", root+"/home/bin:/usr/bin:/bin")
	t.Chdir(root + "/ws")
	return root
}

// with returns files and a manifest that has a command and these further lines.
func with(lines string, files ...tree) tree {
	all := tree{manifestFile: "command: [sh]\n" + lines}
	for _, more := range files {
		maps.Copy(all, more)
	}
	return all
}

func open(t *testing.T, request Request) *Project {
	t.Helper()
	p, err := Open(request)
	treetest.Must(t, err)
	return p
}

func plan(t *testing.T, request Request, task *Task) *job.Job {
	t.Helper()
	p, err := open(t, request).Plan(t.Context(), task)
	treetest.Must(t, err)
	return p.job
}

func refusal(t *testing.T, task *Task) finding.List {
	t.Helper()
	_, err := open(t, Request{}).Plan(t.Context(), task)
	return finding.From(err)
}

// wantCodes requires exactly these findings, in any order, and that they hold text.
func wantCodes(t *testing.T, got finding.List, codes, text string) {
	t.Helper()
	var gotCodes []string
	for _, f := range got {
		gotCodes = append(gotCodes, f.Code)
		if f.Problem == "" || f.Next == "" {
			t.Errorf("%+v lacks its problem or its next step", f)
		}
	}
	slices.Sort(gotCodes)
	if !slices.Equal(gotCodes, slices.Sorted(strings.FieldsSeq(codes))) || !strings.Contains(got.Error(), text) {
		t.Errorf("got %q:\n%v\nwant %q with %q", gotCodes, got, codes, text)
	}
}

// A pair is a project in which preflight finds nothing, and a change that it refuses.
type pair struct {
	good, change tree
	codes, text  string
}

func runPairs(t *testing.T, pairs map[string]pair) {
	for name, p := range pairs {
		t.Run(name, func(t *testing.T) {
			root := world(t, p.good)
			wantCodes(t, Check(t.Context(), Request{}), "", "")
			p.change.Write(t, root)
			wantCodes(t, Check(t.Context(), Request{}), p.codes, p.text)
		})
	}
}

// run runs a shell command in the worker's own sandbox, and returns its output.
func run(t *testing.T, j *job.Job, place *job.Place, command string) string {
	t.Helper()
	box, _, err := sandbox.Open(t.Context(), j.WorkerSpec(place, treetest.New(t, nil)+"/box"))
	treetest.Must(t, err)
	defer func() {
		_, err := box.Close()
		treetest.Must(t, err)
	}()
	in, noInput, inErr := os.Pipe()
	output, out, outErr := os.Pipe()
	treetest.Must(t, errors.Join(inErr, outErr, noInput.Close()))
	defer output.Close()
	process, err := box.Start(sandbox.Command{
		Argv: []string{"/bin/sh", "-c", command}, Env: j.WorkerEnv, Stdin: in, Stdout: out, Stderr: out, Limit: time.Minute,
	})
	treetest.Must(t, errors.Join(err, in.Close(), out.Close()))
	<-process.Done()
	_, stopErr := process.Stop()
	text, err := io.ReadAll(output)
	treetest.Must(t, errors.Join(stopErr, err))
	return strings.Join(strings.Fields(string(text)), " ")
}

// wantVisible requires that, of files under root that the host can read, the
// worker can read those in shown and none in hidden.
func wantVisible(t *testing.T, j *job.Job, place *job.Place, root, shown, hidden string) {
	t.Helper()
	for name := range strings.FieldsSeq(shown + " " + hidden) {
		_, err := os.ReadFile(root + "/" + name)
		treetest.Must(t, err)
	}
	if got := run(t, j, place, "for f in "+shown+" "+hidden+"; do cat "+root+"/$f >/dev/null 2>&1 && echo $f; done"); got != shown {
		t.Errorf("the worker reads %q, want %q", got, shown)
	}
}
