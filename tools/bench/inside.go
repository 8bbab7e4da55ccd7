package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"
)

// sameTools gives both shells one build cache, and the same disk for temporary files.
const sameTools = `export GOCACHE=$PWD/out/cache GOTMPDIR=$PWD/out GOFLAGS=-buildvcs=false GOTOOLCHAIN=local GOPROXY=off CGO_ENABLED=0`

// workInside times the same commands in a shell under agentflow and in one that is not.
func (r rig) workInside(ctx context.Context, agentflow string, rounds int) (string, error) {
	n := min(10_000, 200*rounds)
	r, err := r.repository(ctx, "inside", goProject(n))
	if err != nil {
		return "", err
	}
	contenders := []contender{launch(agentflow, nil, "sh"), {"unconfined", []string{"sh"}}}
	shells := make([]*openShell, len(contenders))
	for i, c := range contenders {
		if shells[i], err = r.openShell(ctx, c.argv); err != nil {
			return "", err
		}
		defer shells[i].close()
		// Verify the confinement: only the confined shell must fail to write in src.
		if _, err := shells[i].time(sameTools+"; (: >src/mark) 2>&- && echo 1 || echo 0", fmt.Sprint(i)); err != nil {
			return "", fmt.Errorf("%s: %w", c.name, err)
		}
	}
	var goals []goal
	for _, w := range []struct{ name, script, want string }{
		{fmt.Sprintf("warm `go build`, %d packages", n/20), "rm -f out/program; go build -o out/program . && out/program 2>&1", "built"},
		{fmt.Sprintf("`git grep` for a pattern, %d files", n), fmt.Sprintf("git grep -lE '[A-Z][a-z]+%d\\(' -- src", n-1), sourcePath(n - 1)},
		// The worst case for a sandbox: this does little but open files.
		{fmt.Sprintf("`git grep` for a word, %d files", n), fmt.Sprintf("git grep -lF 'Convert%d(' -- src", n-1), sourcePath(n - 1)},
	} {
		t, err := interleave(contenders, max(min(rounds, 5), rounds/4), func(i int) (time.Duration, error) { return shells[i].time(w.script, w.want) })
		if err != nil {
			return "", err
		}
		goals = append(goals, goal{w.name, t[0], t[1], 1.05})
	}
	return goalTable(goals...), nil
}

// goProject is a program that imports n source files.
func goProject(n int) map[string]string {
	files, imports := sourceFiles(n), ""
	for i := 0; i < n; i += 20 {
		imports += fmt.Sprintf("import _ \"sample/%s\"\n", path.Dir(sourcePath(i)))
	}
	files["main.go"] = "package main\n" + imports + "func main() { println(\"built\") }\n"
	files["go.mod"], files["out/.gitignore"] = "module sample\n\ngo 1.24\n", "*\n"
	files["agentflow.yaml"] = "command: sh\ntoolchains: [go]\nrequires: [git]\nwrite: out\n"
	return files
}

// An openShell runs one line at a time.
type openShell struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func (r rig) openShell(ctx context.Context, argv []string) (*openShell, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.workspace, r.env, os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	return &openShell{cmd, in, bufio.NewReader(out)}, errors.Join(inErr, outErr, cmd.Start())
}

// time fails unless the script prints want, and nothing else.
func (s *openShell) time(script, want string) (time.Duration, error) {
	start := time.Now()
	_, writeErr := fmt.Fprintf(s.in, "%s; printf '\\0'\n", script)
	printed, err := s.out.ReadString(0)
	if strings.TrimRight(printed, "\n\x00") != want {
		err = errors.Join(fmt.Errorf("%s printed %q, and not %q", script, printed, want), err)
	}
	return time.Since(start), errors.Join(writeErr, err)
}

func (s *openShell) close() { _, _ = s.in.Close(), s.cmd.Wait() }
