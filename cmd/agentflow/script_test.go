package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// TestScripts runs the fast tier's scripts. TestScriptsIntegration runs the others.
func TestScripts(t *testing.T) { runScripts(t, true) }

// isFastScript reports whether a script belongs to the fast tier. It does unless it
// uses a Beads store or unshare, or is listed here.
func isFastScript(t *testing.T, file string) bool {
	switch filepath.Base(file) {
	case "task.txtar", "flow.txtar": // These two hold the main job to the real bd.
		return true
	case "doctor_image_linux.txtar": // It needs an OCI runtime.
		return false
	}
	script, err := txtar.ParseFile(file)
	check(t, err)
	return !regexp.MustCompile(`(?m)^(tasks|(! )?exec (bd|unshare))\b`).Match(script.Comment)
}

// runScripts runs one tier of testdata/scripts against the built program. A script
// starts in $WORK/p, its project; $STATE is agentflow's state folder. One whose name
// ends in _linux.txtar runs only there.
func runScripts(t *testing.T, fast bool) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(testenv.ModuleRoot(), "testdata", "scripts", "*.txtar"))
	check(t, err)
	files = slices.DeleteFunc(files, func(name string) bool {
		return isFastScript(t, name) != fast || strings.HasSuffix(name, "_linux.txtar") && runtime.GOOS != "linux"
	})
	testscript.Run(t, testscript.Params{
		Files: files, RequireExplicitExec: true, RequireUniqueNames: true, Setup: setUpScript,
		Cmds: scriptCommands(),
	})
}

func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"status": positive(cmdStatus), "json": positive(cmdJSON), "repo": positive(cmdRepo),
		"tasks": positive(cmdTasks), "show": positive(cmdShow), "capture": positive(cmdCapture), "github": positive(cmdGitHub),
	}
}

type testKey struct{}

func setUpScript(env *testscript.Env) error {
	tb := env.T().(testing.TB)
	env.Values[testKey{}], env.Cd = tb, filepath.Join(env.WorkDir, "p")
	home := filepath.Join(env.WorkDir, "home")
	env.Vars = append(env.Vars, environment(tb, home)...)
	env.Setenv("STATE", filepath.Join(home, ".local", "state", "agentflow"))
	return errors.Join(os.MkdirAll(env.Cd, 0o755), os.MkdirAll(home, 0o700))
}

// scriptTB makes testenv's helpers fail the script, at its current line.
type scriptTB struct {
	testing.TB
	ts *testscript.TestScript
}

func (s scriptTB) Fatal(args ...any)                 { s.ts.Fatalf("%s", fmt.Sprint(args...)) }
func (s scriptTB) Fatalf(format string, args ...any) { s.ts.Fatalf(format, args...) }

func tbOf(ts *testscript.TestScript) testing.TB {
	return scriptTB{ts.Value(testKey{}).(testing.TB), ts}
}

func positive(run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		run(ts, args)
	}
}

// status N PROGRAM ARGS... is exec for a program that must exit with N.
func cmdStatus(ts *testscript.TestScript, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// json PATH=VALUE... requires stdout to be one JSON object, and nothing else,
// with these values. A path's parts are joined by dots, and goes through every
// item of a list; several values are joined by commas.
func cmdJSON(ts *testscript.TestScript, args []string) {
	for _, arg := range args {
		path, want, _ := strings.Cut(arg, "=")
		if got := jsonField(ts, path); got != want {
			ts.Fatalf("%s is %q, want %q", path, got, want)
		}
	}
}

// capture NAME PATH sets a variable to a value in the JSON on stdout, and
// capture NAME to all of stdout.
func cmdCapture(ts *testscript.TestScript, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		value = jsonField(ts, args[1])
	}
	if value == "" {
		ts.Fatalf("there is nothing to capture")
	}
	ts.Setenv(args[0], value)
}

func jsonField(ts *testscript.TestScript, path string) string {
	var object map[string]any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &object))
	var walk func(value any, keys []string) []string
	walk = func(value any, keys []string) (found []string) {
		if list, ok := value.([]any); ok {
			for _, item := range list {
				found = append(found, walk(item, keys)...)
			}
			return found
		}
		if len(keys) == 0 {
			return []string{fmt.Sprint(value)}
		}
		fields, _ := value.(map[string]any)
		return walk(fields[keys[0]], keys[1:])
	}
	return strings.Join(walk(object, strings.Split(path, ".")), ",")
}

// repo commits the current folder to a new Git repository.
func cmdRepo(ts *testscript.TestScript, _ []string) { commitAll(tbOf(ts), ts.MkAbs(".")) }

// tasks ROW... gives the current folder a Beads store with these tasks, as in
// testenv.AddTasks.
func cmdTasks(ts *testscript.TestScript, rows []string) {
	testenv.Store(tbOf(ts), ts.MkAbs("."))
	testenv.AddTasks(tbOf(ts), ts.MkAbs("."), rows...)
}

// show ID... prints each task in the current folder's store: a line of its
// state, then its close reason and its comments.
func cmdShow(ts *testscript.TestScript, ids []string) {
	for _, task := range testenv.Tasks(tbOf(ts), ts.MkAbs("."), ids...) {
		fmt.Fprintf(ts.Stdout(), "%s %s assignee=%s attempts=%d comments=%d\n",
			task.ID, task.Status, task.Assignee, task.Metadata.Agentflow.Attempts, len(task.Comments))
		if task.CloseReason != "" {
			fmt.Fprintln(ts.Stdout(), "closed:", task.CloseReason)
		}
		for _, comment := range task.Comments {
			fmt.Fprintln(ts.Stdout(), comment.Text)
		}
	}
}
