package facts

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/oci/image"
	"agentflow/internal/run/stdio"
	"agentflow/sandbox"
)

// LookUpPrograms opens a read-only sandbox, and reports the job's programs that cannot run in it.
func LookUpPrograms(ctx context.Context, j *job.Job) finding.List {
	if j.Unpulled() {
		return finding.List{image.NotPulled(j.Image.Ref)}
	}
	return withBox(ctx, j.State, func(private string) sandbox.Spec { return j.ReadOnlySpec(j.Place, private) },
		func(box *sandbox.Box) finding.List { return append(j.Unrunnable(box), j.UnstartableChecks(box)...) })
}

// withBox opens a sandbox that belongs to no run, calls use, and closes the sandbox.
func withBox(ctx context.Context, state string, spec func(private string) sandbox.Spec, use func(*sandbox.Box) finding.List) finding.List {
	if err := os.MkdirAll(state, 0o700); err != nil {
		return finding.From(err)
	}
	temp, err := os.MkdirTemp(state, "preflight-")
	if err != nil {
		return finding.From(err)
	}
	defer os.Remove(temp)
	box, _, err := sandbox.Open(ctx, spec(filepath.Join(temp, "box")))
	if err != nil {
		return finding.From(err)
	}
	findings := use(box)
	_, err = box.Close()
	return append(findings, finding.From(err)...)
}

// outputOf runs a command in box, and returns what it printed. It fails if the exit status is not 0.
func outputOf(ctx context.Context, box *sandbox.Box, argv, env []string) (string, error) {
	text := &headBuffer{}
	streams, err := stdio.Open(nil, nil, nil, text)
	if err != nil {
		return "", err
	}
	defer streams.Close()
	process, err := box.Start(sandbox.Command{Argv: argv, Env: env, Stdin: streams.Stdin, Stdout: streams.Stdout, Stderr: streams.Stderr, Limit: versionWithin})
	if err != nil {
		return "", err
	}
	streams.Start()
	select {
	case <-process.Done():
	case <-ctx.Done():
	}
	exit, err := process.Stop()
	if err != nil {
		return "", err
	}
	<-streams.Drained()
	output := strings.TrimSpace(string(text.kept))
	if exit.Status != 0 {
		return "", fmt.Errorf("status %d: %.300s", exit.Status, output)
	}
	return output, nil
}
