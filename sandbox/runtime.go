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
		if file, err := exec.LookPath(name); err == nil && filepath.IsAbs(file) && !s.writes(file) {
			return file, nil
		}
	}
	return "", finding.Finding{
		Code: finding.RuntimeMissing, Problem: fmt.Sprintf("there is no OCI runtime %s out of a worker's reach", strings.Join(names, " or ")),
		Next: "install runc, or name a runtime with --runtime",
	}
}

// writes reports whether a rule lets a command decide what file is.
func (s Spec) writes(file string) bool {
	resolved, links, err := fsutil.Resolve(file)
	return err != nil || slices.ContainsFunc(s.Rules, func(r Rule) bool {
		return r.Access == Write && slices.ContainsFunc(append(links, resolved), func(p string) bool {
			return fsutil.Within(r.Path, p) || r.Source != "" && fsutil.Within(r.Source, p)
		})
	})
}

// is tells runtimes apart by their file's name, as in runsc-20240101.
func is(runtime, name string) bool { return strings.Contains(filepath.Base(runtime), name) }

func (s Spec) onGVisor() bool { return is(s.Runtime, "runsc") }

// invoke runs the bundle in the foreground, with the runtime's state in the
// bundle's own memory and no cgroup. An unknown program is given runc's flags.
func invoke(runtime, folder string) *confine.Container {
	c := &confine.Container{Folder: wire.Raw(folder)}
	flags := []string{"--rootless=true", "run", "--preserve-fds=2"}
	switch {
	case is(runtime, "runsc"):
		// Its "host" network is the empty namespace that the bundle names.
		flags = []string{"--ignore-cgroups", "--network=host", "--oci-seccomp", "run"}
	case is(runtime, "crun"):
		flags[0] = "--cgroup-manager=disabled"
	}
	c.Command = wire.Convert[wire.Raw](slices.Concat([]string{runtime, "--root", folder + "/state"}, flags, []string{"--bundle", folder, "agentflow"}))
	return c
}
