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

// SelfTest tries every case and every installed agent with this program's own launcher. release names
// that program; backend and runtime are as for a launch.
func SelfTest(ctx context.Context, release string, backend sandbox.Backend, runtime string) (*selftest.Report, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// The controls run git, a compiler, Node and Python unconfined, so none may be the project's.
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

// describeRuntime gives a known name and a version, and never a file's name.
func describeRuntime(ctx context.Context, file string) string {
	if file == "" {
		return ""
	}
	// One that fails here fails the launches too, and they say why.
	said, _ := hosttool.Command{Path: file, Args: []string{"--version"}, Timeout: 10 * time.Second}.Output(ctx)
	if m := regexp.MustCompile(`^(runc|crun|runsc) version (?:release-)?([0-9][0-9.~]*)`).FindSubmatch(said); m != nil {
		return string(m[1]) + " " + string(m[2])
	}
	return "unknown"
}
