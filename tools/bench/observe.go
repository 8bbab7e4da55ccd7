package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"agentflow/sandbox"
)

// observing compares the processor time of the same work in a sandbox whose calls are observed, and
// in one whose calls are not. agentflow always observes, so this uses its sandbox package.
func (r rig) observing(ctx context.Context, _ string, rounds int) (string, error) {
	n := min(10_000, 200*rounds)
	r, err := r.repository(ctx, "observe", goProject(n))
	if err != nil {
		return "", err
	}
	goRoot, err := r.output(ctx, "go", "env", "GOROOT")
	if err != nil {
		return "", err
	}
	goRoot = strings.TrimSpace(goRoot)
	contenders := []contender{{name: "observed"}, {name: "not observed"}}
	boxes := make([]*sandbox.Box, len(contenders))
	for i := range boxes {
		if boxes[i], _, err = sandbox.Open(ctx, r.readOnlySpec(fmt.Sprint("box", i), goRoot)); err != nil {
			return "", err
		}
		defer func() { _, _ = boxes[i].Close() }() // The rig's folder is removed anyway.
	}
	attempts, env := boxes[0].Observe(), []string{"PATH=" + goRoot + "/bin:/usr/bin:/bin", "GOFLAGS=-buildvcs=false", "GOTOOLCHAIN=local", "CGO_ENABLED=0"}
	if _, err := processorTime(boxes[0], env, "! (: >src/mark)"); err != nil || len(attempts) != 1 {
		return "", errors.Join(errors.New("a denied write was not observed"), err)
	}
	var goals []goal
	for _, w := range []struct{ name, before, script string }{
		{"`go build` of 10 changed packages", "", `go build -gcflags="-D=$RANDOM$RANDOM" ./src/area00/package0?`},
		{fmt.Sprintf("warm `go build`, %d packages", n/20), "rm -f /tmp/program", "go build -o /tmp/program ."},
		{fmt.Sprintf("`cp -r` and `rm -r`, %d files", n), "", "cp -r src /tmp/copy; rm -r /tmp/copy"},
		{fmt.Sprintf("`git grep` for a word, %d files", n), "", fmt.Sprintf("git grep -qF 'Convert%d(' -- src", n-1)},
		// The worst case: every call is announced.
		{fmt.Sprintf("a shell that makes %d empty files", n), "rm -rf /tmp/empty; mkdir /tmp/empty", fmt.Sprintf("for i in {1..%d}; do : >/tmp/empty/$i; done", n)},
	} {
		t, err := interleave(contenders, max(min(rounds, 5), rounds/4), func(i int) (time.Duration, error) {
			if _, err := processorTime(boxes[i], env, w.before+"\n:"); err != nil {
				return 0, err
			}
			return processorTime(boxes[i], env, w.script)
		})
		if err != nil {
			return "", err
		}
		goals = append(goals, goal{w.name, t[0], t[1], 1.03})
	}
	goals[len(goals)-1].maxRatio = 0
	return goalTable(goals...), nil
}

func (r rig) readOnlySpec(private string, also ...string) sandbox.Spec {
	spec := sandbox.Spec{Backend: sandbox.Native(), Dir: r.workspace, Private: filepath.Join(r.dir, private), Processes: 1000}
	for _, path := range append(also, "/usr", "/bin", "/lib", "/lib64", r.workspace) {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: path, Access: sandbox.Read})
	}
	return spec
}

// processorTime runs a script that must succeed. It returns the processor time of the script's
// processes and of this one, which answers their calls.
func processorTime(box *sandbox.Box, env []string, script string) (time.Duration, error) {
	out, drain, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer out.Close()
	before := ownProcessorTime()
	p, err := box.Start(sandbox.Command{
		Argv: []string{"bash", "-ec", "TIMEFORMAT='took %3U %3S'; time {\n" + script + "\n}"}, Env: env,
		Stdin: out, Stdout: drain, Stderr: drain, Limit: 10 * time.Minute,
	})
	if err := errors.Join(err, drain.Close()); err != nil {
		return 0, err
	}
	printed, readErr := io.ReadAll(out)
	<-p.Done()
	own := ownProcessorTime() - before
	exit, err := p.Stop()
	var user, system float64
	_, times, _ := strings.Cut(string(printed), "took ")
	if _, scanErr := fmt.Sscan(times, &user, &system); errors.Join(err, readErr, scanErr) != nil || exit.Status != 0 {
		return 0, errors.Join(fmt.Errorf("%s failed: %s", script, printed), err, readErr)
	}
	return own + time.Duration((user+system)*float64(time.Second)), nil
}

func ownProcessorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail with these arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
