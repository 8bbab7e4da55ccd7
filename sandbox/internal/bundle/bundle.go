// Package bundle renders the steps that build a Linux root as the config.json
// of an OCI bundle. It does no I/O and builds on every system.
//
// A runtime follows links in a mount's source and destination, creates the
// mount points that it misses, and makes only the top of a tree read-only. So
// it is never given a path of the host. The steps are first carried out as for
// the linux back end, and the bundle's sources are copies of those mounts, each
// with everything beneath it.
package bundle

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/wire"
)

const (
	// Root is the bundle's folder that becomes the container's root.
	Root = "rootfs"
	// Init is where the container finds its first program.
	Init = "/run/agentflow/init"
	// OOMScore is the oom_score_adj of commands. It is the highest, so the kernel kills them first.
	OOMScore = 1000
	// version is the oldest that has every field used here.
	version = "1.0.2"
)

// A Config is what a bundle is rendered from.
type Config struct {
	Steps []mounts.Step
	// Image is the folder beneath the steps, if any.
	Image string
	// Role is the argument of Init.
	Role string
	// GVisor is set for runsc, whose own kernel provides /dev and the users.
	GVisor bool
	// Tasks limits processes and threads, and FileSize, if set, each file.
	Tasks, FileSize int64
}

// A Bundle is a config.json, and what must be in its folder.
type Bundle struct {
	Spec specs.Spec
	// Sources has an entry for each of Spec.Mounts that binds.
	Sources []Source
}

// A Source is a copy of the mounts at and beneath Target.
type Source struct {
	// Path is relative to the bundle.
	Path, Target string
	// Before is the index of the step that mounts over Target. The copy is made before that step.
	// If there is no such step, Before is the number of steps.
	Before int
	// Optional is as for the step.
	Optional bool
}

// Render returns the bundle for c. It fails only for a path that JSON cannot hold.
func Render(c Config) (Bundle, error) {
	b := Bundle{Spec: baseSpec(c)}
	if !c.GVisor {
		b.bind(Source{Path: "sources/dev", Target: "/dev", Before: len(c.Steps)}, "ro")
	}
	// exposed tells for each mount whether it is, or lies in, a writable folder of the host.
	exposed := map[wire.Raw]bool{}
	for i, s := range c.Steps {
		b.Spec.Annotations[fmt.Sprintf("agentflow.step.%05d", i)] = s.String()
		inWritable, nested := enclosing(exposed, s.Target)
		switch target := string(s.Target); {
		case s.Kind == mounts.Link, s.Kind == mounts.Pin:
			continue
		case !utf8.ValidString(target) && !nested:
			return b, fmt.Errorf("config.json cannot name %q, which is not UTF-8", target)
		case !utf8.ValidString(target), s.Symlink:
		case !inWritable && (s.Make || !s.Optional):
			// The runtime could not create this mount point again if it were removed.
			b.mount(c.Steps, i)
		case hasMountsBeneath(c.Steps, i), s.Writable:
		case s.Kind == mounts.Memory:
			b.Spec.Linux.MaskedPaths = append(b.Spec.Linux.MaskedPaths, target)
		case s.Kind == mounts.Bind:
			b.Spec.Linux.ReadonlyPaths = append(b.Spec.Linux.ReadonlyPaths, target)
		}
		exposed[s.Target] = inWritable || s.Writable && s.Kind != mounts.Memory
	}
	return b, nil
}

// enclosing looks up the nearest mount above target in exposed.
func enclosing(exposed map[wire.Raw]bool, target wire.Raw) (isExposed, found bool) {
	for p := path.Dir(string(target)); p != "/" && !found; p = path.Dir(p) {
		isExposed, found = exposed[wire.Raw(p)]
	}
	return isExposed, found
}

// hasMountsBeneath reports whether anything is mounted beneath step i.
func hasMountsBeneath(steps []mounts.Step, i int) bool {
	return i+1 < len(steps) && strings.HasPrefix(string(steps[i+1].Target), string(steps[i].Target)+"/")
}

func (b *Bundle) mount(steps []mounts.Step, i int) {
	s := steps[i]
	name := strings.ToValidUTF8(cmp.Or(string(s.Source), string(s.Kind)), "_")
	source := Source{Path: path.Join(fmt.Sprint("sources/", i), name), Target: string(s.Target), Before: len(steps), Optional: s.Optional}
	// Pins hold only while they are mounted in the container's own namespace.
	next := i + 1
	for next < len(steps) && steps[next].Kind == mounts.Pin {
		next++
	}
	if next > i+1 {
		source.Before = next
	}
	mode := "ro"
	if s.Writable {
		mode = "rw"
	}
	b.bind(source, mode)
}

// bind adds a recursive bind mount of source. mode applies to the topmost mount only.
func (b *Bundle) bind(source Source, mode string) {
	b.Sources = append(b.Sources, source)
	b.Spec.Mounts = append(b.Spec.Mounts, specs.Mount{
		Destination: source.Target, Type: "bind", Source: source.Path, Options: []string{"rbind", mode, "nosuid", "nodev"},
	})
}

// baseSpec returns the part of config.json that does not depend on the steps. It assumes that the
// runtime runs as root of the helper's namespaces, in which the helper is process 1.
func baseSpec(c Config) specs.Spec {
	spec := specs.Spec{
		Version: version,
		Root:    &specs.Root{Path: Root, Readonly: true},
		Process: &specs.Process{
			Args: []string{Init, c.Role}, Cwd: "/",
			Capabilities: &specs.LinuxCapabilities{}, NoNewPrivileges: true,
		},
		// The kernel lets uid 0 write the host's /proc/sys without any capability.
		Mounts:      []specs.Mount{{Destination: "/proc", Type: "proc", Source: "proc", Options: []string{"ro", "nosuid", "nodev", "noexec"}}},
		Annotations: map[string]string{},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.MountNamespace}, {Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
				// This one holds only 127.0.0.1/32, ::1 and the launcher's listeners.
				{Type: specs.NetworkNamespace, Path: "/proc/1/ns/net"},
			},
			MaskedPaths: mounts.ProcMasks(true),
			Seccomp:     seccomp(),
		},
	}
	if c.Image != "" {
		spec.Annotations["agentflow.image"] = c.Image
	}
	if l, caller := spec.Linux, []specs.LinuxIDMapping{{Size: 1}}; !c.GVisor {
		l.Namespaces = append(l.Namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
		l.UIDMappings, l.GIDMappings = caller, caller
	}
	if c.GVisor {
		spec.Process.OOMScoreAdj = new(OOMScore)
	}
	addLimits(&spec, c)
	return spec
}

// addLimits adds the rlimits. The limits that need a cgroup are set by the launcher.
func addLimits(spec *specs.Spec, c Config) {
	limit := func(name string, maximum int64) {
		spec.Process.Rlimits = append(spec.Process.Rlimits, specs.POSIXRlimit{Type: name, Hard: uint64(maximum), Soft: uint64(maximum)})
	}
	limit("RLIMIT_CORE", 0)
	limit("RLIMIT_NPROC", c.Tasks)
	if c.FileSize > 0 {
		limit("RLIMIT_FSIZE", c.FileSize)
	}
}
