package doctor

import (
	"context"
	"os"
	"regexp"
	"time"

	"agentflow/internal/base/hosttool"
	"agentflow/internal/oci/ociruntime"
	"agentflow/internal/setup/selftest"
	"agentflow/sandbox"
)

// SelfTest runs every case and every installed agent under this program's own launcher. release is
// this program's version, for the report. backend and runtime are as for a launch.
func SelfTest(ctx context.Context, release string, backend sandbox.Backend, runtime string) (*selftest.Report, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// The self-test also runs git, a compiler, Node and Python outside the sandbox, so it must not
	// use copies from the workspace.
	p, _ := findProject()
	workspace := p.workspace
	if workspace == "" { // As in HOME, where no launch can start.
		if workspace, err = os.MkdirTemp("", "agentflow-doctor-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(workspace)
	}
	backend = p.backend(backend, runtime)
	if runtime, err = ociruntime.For(backend, runtime, workspace); err != nil {
		return nil, err
	}
	machine := selftest.Machine{Agentflow: release, Backend: string(backend), Runtime: describeRuntime(ctx, runtime)}
	describeTools(ctx, workspace, &machine)
	return selftest.Run(ctx, selftest.Launcher{Program: self, Backend: string(backend), Runtime: runtime}, hosttool.Path(workspace), machine)
}

// describeRuntime returns the OCI runtime's name and version, or "unknown". It never returns the
// path, because the report is meant to be published.
func describeRuntime(ctx context.Context, file string) string {
	if file == "" {
		return ""
	}
	// A runtime that fails here also fails the launches, which report the cause.
	output, _ := hosttool.Command{Path: file, Args: []string{"--version"}, Timeout: 10 * time.Second}.Output(ctx)
	if m := regexp.MustCompile(`^(runc|crun|runsc) version (?:release-)?([0-9][0-9.~]*)`).FindSubmatch(output); m != nil {
		return string(m[1]) + " " + string(m[2])
	}
	return "unknown"
}
