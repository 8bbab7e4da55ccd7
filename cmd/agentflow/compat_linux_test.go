//go:build integration

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/registrytest"
	"agentflow/internal/testkit/testenv"
)

// These tests hold the promise of docs/reference/compatibility.md. Under -rewrite they add
// examples to testdata/compat, and never change one that is there.

var compatProgram = flag.String("compat-program", "", "run the compatibility scripts with this agentflow, such as a release's")

// TestWhatIsWrittenKeepsItsFields runs the scripts in write/. Each has today's
// program print JSON and write files, and holds both against what is stored.
func TestWhatIsWrittenKeepsItsFields(t *testing.T) {
	t.Parallel()
	commands := scriptCommands()
	commands["example"], commands["files"] = positive(cmdExample), positive(cmdFiles)
	commands["model"], commands["image"] = positive(cmdModel), positive(cmdImage)
	testscript.Run(t, testscript.Params{Dir: compatDir("write"), RequireExplicitExec: true, Setup: setUpInSrv, Cmds: commands})
}

// TestStoredFilesOpen lays out each set in files/ as it was written, and runs the
// script in open/ that has its name.
func TestStoredFilesOpen(t *testing.T) {
	t.Parallel()
	sets, err := os.ReadDir(compatDir("files"))
	check(t, err)
	for _, set := range sets {
		t.Run(set.Name(), func(t *testing.T) {
			t.Parallel()
			name, _, _ := strings.Cut(set.Name(), "@")
			testscript.Run(t, testscript.Params{
				Files: []string{compatDir("open", name+".txtar")}, RequireExplicitExec: true, Cmds: scriptCommands(),
				Setup: func(env *testscript.Env) error {
					copyExamples(t, compatDir("files", set.Name()), env.WorkDir)
					return setUpInSrv(env)
				},
			})
		})
	}
}

// Stored files name absolute paths, and some are named after a hash of one. So in
// these scripts agentflow sees $WORK as /srv, on a machine called "example"
// that has next to nothing in /etc. Claude Code is found if $AGENTS is set.
const inSrv = `#!/bin/sh
umask 022
exec env HOME=/srv/home PATH=/srv/bin:/usr/bin:/bin${AGENTS:+:/srv/agents} TMPDIR=/tmp TZ=UTC %s --dev-bind / / --bind "$WORK" /srv \
	--ro-bind %s /srv/bin/agentflow --ro-bind %s /srv/bin/bd --ro-bind %s /srv/agents/claude \
	--bind "$WORK/.tmp" /tmp --tmpfs /etc --ro-bind /etc/passwd /etc/passwd \
	--unshare-uts --hostname example --chdir "/srv${PWD#"$WORK"}" %s "$@"
`

func setUpInSrv(env *testscript.Env) error {
	tb, shims := env.T().(testing.TB), filepath.Join(env.WorkDir, "shims")
	err := errors.Join(setUpScript(env), os.Mkdir(shims, 0o755))
	agentflow := *compatProgram
	if agentflow == "" {
		agentflow = testenv.Agentflow(tb)
	}
	tool := func(name string) string { return ui.Word(testenv.Tool(tb, name)) }
	// `inside PROGRAM` runs any other program with the same view.
	for name, program := range map[string]string{"agentflow": "agentflow", "inside": ""} {
		text := fmt.Sprintf(inSrv, tool("bwrap"), ui.Word(agentflow), tool("bd"), tool("claude"), program)
		err = errors.Join(err, os.WriteFile(filepath.Join(shims, name), []byte(text), 0o755))
	}
	env.Setenv("PATH", shims+":"+os.Getenv("PATH"))
	env.Setenv("REGISTRY", registrytest.Serve(tb, registrytest.Handler(true)))
	return err
}

// model COMMAND offers Claude Code, and a model that has it run the command.
func cmdModel(ts *testscript.TestScript, args []string) {
	ts.Setenv("AGENTS", "yes")
	ts.Setenv("ANTHROPIC_API_KEY", madeUpKey)
	ts.Setenv("ANTHROPIC_BASE_URL", modeltest.Start(tbOf(ts), modeltest.Shell(args[0]), modeltest.Say("All done.")).URL)
}

// image TAG publishes an image with one file.
func cmdImage(ts *testscript.TestScript, args []string) {
	registrytest.PushImage(tbOf(ts), args[0], registrytest.Image{Env: []string{"LANG=C"}, Layers: [][]registrytest.Entry{registrytest.Entries("greeting=hello")}})
}

// generations returns STEM@1, STEM@2 and so on, and the name that comes next.
func generations(tb testing.TB, stem, ext string) (stored []string, next string) {
	stored, err := filepath.Glob(stem + "@*" + ext)
	check(tb, err)
	return stored, fmt.Sprintf("%s@%d%s", stem, len(stored)+1, ext)
}

// example NAME requires the JSON on stdout to have every field of the stored
// examples of that name.
func cmdExample(ts *testscript.TestScript, args []string) {
	tb, text := tbOf(ts), ts.ReadFile("stdout")
	files, next := generations(tb, compatDir("json", args[0]), ".json")
	stored, today := shape{}, shapeOf(tb, text)
	for _, file := range files {
		ts.Check(stored.read(ts.ReadFile(file)))
	}
	switch lost := today.lacks(stored); {
	case len(today) == 0:
		ts.Fatalf("there is no JSON on stdout")
	case len(lost) > 0:
		ts.Fatalf("%s has lost %q", args[0], lost)
	case testenv.Rewriting() && len(stored.lacks(today)) > 0:
		var indented bytes.Buffer
		for line := range strings.Lines(text) {
			if json.Indent(&indented, []byte(line), "", "  ") != nil {
				indented.WriteString(line) // It is indented already.
			}
		}
		ts.Check(os.WriteFile(next, indented.Bytes(), 0o644))
	case len(files) == 0:
		ts.Fatalf("%s has no stored example; run make compat", args[0])
	}
}

var storing sync.Mutex

// files requires each JSON file that the script has had written to have the fields
// of its stored examples, and each kind of file to have an example.
func cmdFiles(ts *testscript.TestScript, _ []string) {
	storing.Lock()
	defer storing.Unlock()
	t, work := tbOf(ts), ts.Getenv("WORK")
	sets, next := generations(t, compatDir("files", ts.Name()), "")
	every, _ := generations(t, compatDir("files", "*"), "")
	stored, today := kinds(t, every...), kinds(t, work)
	for kind, fields := range kinds(t, sets...) {
		if lost := today[kind].lacks(fields); len(lost) > 0 {
			ts.Fatalf("%s has lost %q", kind, lost)
		}
	}
	for kind := range maps.Keys(today) {
		switch fields, known := stored[kind]; {
		case testenv.Rewriting() && (!known || len(sets) == 0 || len(fields.lacks(today[kind])) > 0):
			copyExamples(t, work, next)
			return
		case !known:
			ts.Fatalf("%s has no stored example; run make compat", kind)
		}
	}
}

// kinds maps each format in the folders to its fields, of which only JSON has any.
// A format's name is a file's path, less what differs from run to run.
func kinds(t testing.TB, dirs ...string) map[string]shape {
	all, varies := map[string]shape{}, regexp.MustCompile(`[0-9]{8}t[0-9a-z]+|[0-9]+-[0-9A-Z]{8}|[0-9a-f]{8,}|[0-9A-Z]{26}`)
	for _, dir := range dirs {
		for _, name := range exampleFiles(t, dir) {
			text, err := os.ReadFile(filepath.Join(dir, name))
			check(t, err)
			kind := varies.ReplaceAllString(name, "*")
			if all[kind] == nil {
				all[kind] = shape{}
			}
			if ext := filepath.Ext(name); ext == ".json" || ext == ".jsonl" || ext == "" && bytes.HasPrefix(text, []byte(`{"version"`)) {
				check(t, all[kind].read(string(text)))
			}
		}
	}
	return all
}

// exampleFiles lists what is ours: not the files of Git, bd or an agent, caches, or a run's pipes, sockets and disk reserve.
func exampleFiles(t testing.TB, dir string) (names []string) {
	ours := regexp.MustCompile(`^(home/\.(config|cache|local/state)/agentflow|exported|p)/`)
	others := regexp.MustCompile(`/\.git(/|$)|/\.beads|/(worktrees/[^/]+/[^/]+|agents/[^/]+/[^/]+/cache|gitviews|surveys|(overlay|shield)-[0-9]+)/|/reserve$`)
	for _, name := range filesIn(t, dir) {
		info, err := os.Lstat(filepath.Join(dir, name))
		check(t, err)
		if info.Mode().IsRegular() && ours.MatchString(name) && !others.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// copyExamples sets the permissions that Git does not keep.
func copyExamples(t testing.TB, from, to string) {
	for _, name := range exampleFiles(t, from) {
		data, err := os.ReadFile(filepath.Join(from, name))
		check(t, err)
		file, mode := filepath.Join(to, name), os.FileMode(0o755)
		if strings.HasPrefix(name, "home/") {
			mode = 0o700
		}
		check(t, errors.Join(os.MkdirAll(filepath.Dir(file), mode), os.WriteFile(file, data, 0o600), os.Chmod(file, mode&^0o111)))
	}
}
