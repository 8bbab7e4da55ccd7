package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/run/contract"
	"agentflow/internal/run/wait"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/workdir"
	"agentflow/sandbox"
)

// warmInBackground fills the checks' caches while the worker runs. The function that it returns
// ends the filling, and waits for that.
func warmInBackground(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace) (stop func()) {
	if len(p.Job.Checks) == 0 || len(p.Job.Toolchains) == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	warmer := checkWarmer(ctx, s, p, ws, func(string) {}) // After a failure, the checks try again and report.
	var warming sync.WaitGroup
	warming.Go(func() { p.Job.Warm(ctx, warmer) })
	return func() {
		cancel()
		warming.Wait()
	}
}

// checkWarmer returns what runs warm-ups, each in a sandbox of its own. Another goroutine may use it.
func checkWarmer(ctx context.Context, s *session.Session, p plan, ws workdir.Workspace, say func(string)) job.Warmer {
	saved := slices.Clone(s.SavedSecrets)
	return job.Warmer{Place: ws.Layout().Place, Say: say, Run: func(spec sandbox.Spec, script string, env []string) error {
		// A dependency's build script may run here, so what is kept from the worker is kept from it.
		spec.Watch = p.Job.WarmupWatch(s.Started)
		for _, path := range saved {
			spec.Rules = append(spec.Rules, sandbox.Rule{Path: path, Access: sandbox.Hidden})
		}
		port, err := addProxy(&spec, p.Job)
		if err != nil {
			return err
		}
		box, _, err := sandbox.Open(ctx, spec)
		if err != nil {
			return err
		}
		egress, tools, err := serveProxy(s, p.Job, port, box)
		if err == nil {
			_, err = runScript(ctx, p.Job, box, script, tools.Apply(job.Overlay(env, egress.Env())), io.Discard)
			egress.Close()
		}
		_, closeErr := box.Close()
		return errors.Join(err, closeErr)
	}}
}

// prepareChecks runs the scripts that the toolchains need before the first check.
func prepareChecks(ctx context.Context, j *job.Job, b *openBox) error {
	for _, setup := range j.Toolchains {
		if setup.BeforeChecks == "" {
			continue
		}
		var output strings.Builder
		status, err := runScript(ctx, j, b.box, "set -e\n"+setup.BeforeChecks, b.env, &output)
		if err != nil {
			return err
		}
		if status != 0 {
			return fmt.Errorf("old %s caches in the workspace cannot be kept from the checks; remove them: %.300s", setup.Name, ui.Line(output.String()))
		}
	}
	return nil
}

// runScript runs one of the toolchains' scripts, and returns its exit status. It returns an error
// unless the script ended by itself.
func runScript(ctx context.Context, j *job.Job, box *sandbox.Box, script string, env []string, output io.Writer) (int, error) {
	end, err := command{
		argv: []string{"/bin/sh", "-c", script}, env: env, log: commandLog{Writer: output},
		wait: wait.Job{Contract: contract.Contract{Deadline: j.Deadline}, Site: wait.Confined{Box: box}},
	}.run(ctx, box)
	const lastOwnStatus = 128 // A higher one stands for a signal.
	if err == nil && end.Cause == nil && (end.OverLimit || end.Status > lastOwnStatus) {
		err = fmt.Errorf("a toolchain's script was killed, with status %d", end.Status)
	}
	return end.Status, errors.Join(err, end.Cause, end.Err)
}
