package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"
)

// warmUps are the rounds that fill caches and are not counted.
const warmUps = 3

// A rig is the temporary workspace and environment in which commands run, apart from the user's
// files and settings.
type rig struct {
	dir, workspace, log string
	env                 []string
}

func newRig(dir string) (rig, error) {
	home, tmp := filepath.Join(dir, "home"), filepath.Join(dir, "tmp")
	r := rig{
		dir: dir, workspace: filepath.Join(dir, "workspace"), log: filepath.Join(dir, "log"),
		env: []string{"HOME=" + home, "TMPDIR=" + tmp, "PATH=" + os.Getenv("PATH")},
	}
	return r, errors.Join(os.Mkdir(home, 0o700), os.Mkdir(tmp, 0o700), os.Mkdir(r.workspace, 0o700))
}

type result struct {
	name  string
	times []time.Duration
}

// measure times each contender from its start to its exit.
func (r rig) measure(ctx context.Context, contenders []contender, rounds int) ([]result, error) {
	return interleave(contenders, rounds, func(i int) (time.Duration, error) { return r.time(ctx, contenders[i].argv) })
}

// interleave times each contender once in every round. The order is shuffled, so that a busy
// period, or the clean-up after another contender, affects all of them alike.
func interleave(contenders []contender, rounds int, turn func(i int) (time.Duration, error)) ([]result, error) {
	results := make([]result, len(contenders))
	order := rand.New(rand.NewPCG(1, 1))
	for round := range warmUps + rounds {
		for _, i := range order.Perm(len(contenders)) {
			took, err := turn(i)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			if round >= warmUps {
				results[i] = result{contenders[i].name, append(results[i].times, took)}
			}
		}
	}
	return results, nil
}

func (r rig) time(ctx context.Context, argv []string) (time.Duration, error) {
	took, _, err := r.execute(ctx, argv)
	return took, err
}

// timeAndMemory runs a command, and returns its time and its peak memory. On Linux a child's peak
// starts at this program's own, which making the samples has raised, so that peak is reset first.
func (r rig) timeAndMemory(ctx context.Context, argv []string) (took time.Duration, peakBytes int64, err error) {
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		return 0, 0, err
	}
	return r.execute(ctx, argv)
}

// execute runs a command, and returns an error if the command fails. A refusal is fast, and must
// not be mistaken for a good time.
func (r rig) execute(ctx context.Context, argv []string) (took time.Duration, peakBytes int64, err error) {
	// Output goes to a file, because a pipe would add this program's own copying to the time.
	log, err := os.Create(r.log)
	if err != nil {
		return 0, 0, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.workspace, r.env, log, log
	start := time.Now()
	if err := cmd.Run(); err != nil {
		printed, readErr := os.ReadFile(r.log)
		return 0, 0, errors.Join(fmt.Errorf("%w\n%s", err, printed), readErr)
	}
	return time.Since(start), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10, nil
}

// output runs a command, and returns all that it printed.
func (r rig) output(ctx context.Context, argv ...string) (string, error) {
	if _, err := r.time(ctx, argv); err != nil {
		return "", err
	}
	printed, err := os.ReadFile(r.log)
	return string(printed), err
}

// withWorkspace returns a copy of the rig with a new workspace, which holds these files.
func (r rig) withWorkspace(name string, files map[string]string) (rig, error) {
	r.workspace = filepath.Join(r.dir, name)
	err := os.Mkdir(r.workspace, 0o700)
	for rel, text := range files {
		file := filepath.Join(r.workspace, rel)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644))
	}
	return r, err
}
