package sandbox

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/program"
	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/wire"
)

// findRuntime returns the runtime's absolute path. It runs unconfined, so it
// must not be a file that a command could replace.
func (s Spec) findRuntime() (string, error) {
	names := program.Runtimes()
	if s.Runtime != "" {
		names = []string{s.Runtime}
	}
	for _, name := range names {
		if file, err := exec.LookPath(name); err == nil && filepath.IsAbs(file) && !s.mayReplace(file) {
			return file, nil
		}
	}
	return "", finding.Finding{
		Code:    finding.RuntimeMissing,
		Problem: fmt.Sprintf("the OCI runtime %s is missing, or is where a worker could replace it", strings.Join(names, " or ")),
		Next:    "install runc, or name a runtime with --runtime",
	}
}

// mayReplace reports whether a command could replace file, or a link on the way to it.
func (s Spec) mayReplace(file string) bool {
	resolved, links, err := fsutil.Resolve(file)
	return err != nil || slices.ContainsFunc(s.Rules, func(r Rule) bool {
		return r.Access == Write && slices.ContainsFunc(append(links, resolved), func(p string) bool {
			return fsutil.Within(r.Path, p) || r.Source != "" && fsutil.Within(r.Source, p)
		})
	})
}

// isRuntime reports whether the runtime's file name contains name, as runsc-20240101 contains
// runsc.
func isRuntime(runtime, name string) bool { return strings.Contains(filepath.Base(runtime), name) }

func (s Spec) onGVisor() bool { return isRuntime(s.Runtime, "runsc") }

// runtimeInvocation returns a Container with the command line for the runtime. The command runs the
// bundle in the foreground, keeps the runtime's state in the bundle's tmpfs, and makes no cgroup.
// An unknown runtime is given runc's flags.
func runtimeInvocation(runtime, folder string) *confine.Container {
	c := &confine.Container{Folder: wire.Raw(folder)}
	flags := []string{"--rootless=true", "run", "--preserve-fds=2"}
	switch {
	case isRuntime(runtime, "runsc"):
		// Its "host" network is the empty namespace that the bundle names.
		flags = []string{"--ignore-cgroups", "--network=host", "--oci-seccomp", "run"}
	case isRuntime(runtime, "crun"):
		flags[0] = "--cgroup-manager=disabled"
	}
	c.Command = wire.Convert[wire.Raw](slices.Concat([]string{runtime, "--root", folder + "/state"}, flags, []string{"--bundle", folder, "agentflow"}))
	return c
}
