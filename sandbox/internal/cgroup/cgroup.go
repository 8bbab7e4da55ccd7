// Package cgroup limits the memory and processor time of a sandbox as a whole,
// under version 1 or 2 of Linux's control groups. A Group is always beneath the
// caller's own cgroup, so whatever limits the caller limits the Group too.
package cgroup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const prefix = "agentflow-"

// The controllers.
const (
	Memory = "memory"
	CPU    = "cpu"
)

// Period is the time, in microseconds, over which processor time is shared out.
const Period = 100_000

// Quota returns the microseconds per Period that equal the given number of processors.
func Quota(cpus float64) int64 { return int64(math.Round(cpus * Period)) }

// ErrSwapUncounted means that swap would be a way around a limit on memory.
var ErrSwapUncounted = errors.New("this machine has swap, and its kernel does not count a cgroup's use of it")

// An Error says why a controller's limit cannot be enforced.
type Error struct {
	Controller string
	// Parent is the caller's own cgroup, if that was found, and V2 its version.
	Parent string
	V2     bool
	Err    error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	if e.Parent == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("agentflow is in the cgroup %s, and cannot make a limited one beneath it: %v", e.Parent, e.Err)
}

// A setting is a cgroup file and the value to write to it. The same value must read back.
type setting struct {
	file, value string
	// swap marks a file that a kernel without swap accounting lacks.
	swap bool
}

// A part is one controller's share of a Group.
type part struct {
	place
	controller string
	settings   []setting
}

// A Group is the cgroups of one sandbox: one in each hierarchy that it needs.
type Group struct{ parts []part }

// Plan chooses the cgroups for the given limits. Zero means no limit. It changes nothing.
func Plan(memory int64, cpus float64) (*Group, error) {
	g, name := &Group{}, prefix+strings.ToLower(rand.Text()[:16])
	for _, controller := range []string{Memory, CPU} {
		if controller == Memory && memory == 0 || controller == CPU && cpus == 0 {
			continue
		}
		own, err := locateSelf(controller)
		if err != nil {
			return nil, &Error{Controller: controller, Err: err}
		}
		if own.v2 && filepath.Base(own.dir) == leaf {
			own.dir = filepath.Dir(own.dir)
		}
		p := part{place{filepath.Join(own.dir, name), own.v2}, controller, cpuSettings(own.v2, cpus)}
		if controller == Memory {
			p.settings = memorySettings(own.v2, memory)
		}
		g.parts = append(g.parts, p)
	}
	return g, nil
}

func memorySettings(v2 bool, bytes int64) []setting {
	// The kernel counts whole pages.
	maximum := strconv.FormatInt(bytes-bytes%int64(os.Getpagesize()), 10)
	if v2 {
		return []setting{
			{file: "memory.max", value: maximum},
			{file: "memory.swap.max", value: "0", swap: true},
			{file: "memory.oom.group", value: "1"},
		}
	}
	return []setting{{file: "memory.limit_in_bytes", value: maximum}, {file: "memory.memsw.limit_in_bytes", value: maximum, swap: true}}
}

func cpuSettings(v2 bool, cpus float64) []setting {
	if v2 {
		return []setting{{file: "cpu.max", value: fmt.Sprint(Quota(cpus), Period)}}
	}
	return []setting{{file: "cpu.cfs_period_us", value: fmt.Sprint(Period)}, {file: "cpu.cfs_quota_us", value: fmt.Sprint(Quota(cpus))}}
}

// Dirs returns the folders that Create makes, for Remove.
func (g *Group) Dirs() (dirs []string) {
	for _, p := range g.parts {
		dirs = append(dirs, p.dir)
	}
	return slices.Compact(dirs)
}

// each calls do for each part, and returns the first failure as an *Error.
func (g *Group) each(do func(p *part) error) error {
	for i := range g.parts {
		p := &g.parts[i]
		if err := do(p); err != nil {
			return &Error{p.controller, filepath.Dir(p.dir), p.v2, err}
		}
	}
	return nil
}

// Create makes the cgroups and sets their limits. Call Remove afterwards, even after an error.
func (g *Group) Create() error {
	return g.each(func(p *part) error {
		if p.v2 {
			if err := enableController(filepath.Dir(p.dir), p.controller); err != nil {
				return err
			}
		}
		// Controllers may share a hierarchy.
		if err := os.Mkdir(p.dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return p.set(hasSwap)
	})
}

func (p *part) set(hasSwap func() bool) error {
	var made []setting
	for _, s := range p.settings {
		switch err := write(p.dir, s.file, s.value); {
		case err == nil:
			made = append(made, s)
		case !s.swap || !errors.Is(err, fs.ErrNotExist):
			return err
		case hasSwap():
			return ErrSwapUncounted
		}
	}
	p.settings = made
	if p.controller == Memory && !p.v2 {
		// A parent cgroup may have turned the OOM killer off, and children inherit that setting.
		if err := write(p.dir, "memory.oom_control", "0"); err != nil {
			return err
		}
	}
	return p.verify()
}

func hasSwap() bool {
	table, err := read("/proc", "swaps") // A heading, and a line for each area.
	return strings.Contains(table, "\n") || err != nil && !errors.Is(err, fs.ErrNotExist)
}

func (p *part) verify() error {
	for _, s := range p.settings {
		if got, err := read(p.dir, s.file); err != nil {
			return err
		} else if got != s.value {
			return fmt.Errorf("%s is %q, and not %q", s.file, got, s.value)
		}
	}
	return nil
}

// Verify reads the limits back, and returns an error if one has changed. A service manager that has
// not delegated the parent cgroup may take a controller away at any time.
func (g *Group) Verify() error {
	for _, p := range g.parts {
		if err := p.verify(); err != nil {
			return err
		}
	}
	return nil
}

// Join moves the process root and its descendants into the Group, from whichever cgroup an OCI
// runtime has put them in. It returns once the kernel shows all of them in the Group.
func (g *Group) Join(root int) error {
	return g.each(func(p *part) error {
		return retry(func() (bool, error) {
			pids, err := family(root)
			pids = slices.DeleteFunc(pids, p.contains)
			if err != nil || len(pids) == 0 {
				return true, err
			}
			for _, pid := range pids {
				if err := write(p.dir, "cgroup.procs", strconv.Itoa(pid)); err != nil && (pid == root || !errors.Is(err, syscall.ESRCH)) {
					return true, err
				}
			}
			return false, errors.New("the sandbox's processes did not all move")
		})
	})
}

func (p part) contains(pid int) bool {
	membership, _ := read(procOf(pid), "cgroup") // What cannot be read is not known to be inside.
	in, _ := memberOf(p.controller, membership)
	return filepath.Base(in) == filepath.Base(p.dir)
}

// Kill ends every process in the Group. It returns nil only once none is left.
func (g *Group) Kill() error { return empty(g.parts[0].dir) }

// OutOfMemory reports whether the kernel has killed a process because of this Group's own limit. A
// kill because the whole machine ran out of memory does not count.
func (g *Group) OutOfMemory() bool {
	p := g.part(Memory)
	if p.v2 {
		events := p.text("memory.events")
		return field(events, "oom_kill") > 0 && field(events, "oom") > 0
	}
	if field(p.text("memory.oom_control"), "oom_kill") == 0 {
		return false
	}
	// Not every kernel counts failures against the limit with swap, but all keep the peak.
	peak, _ := strconv.ParseInt(p.text("memory.max_usage_in_bytes"), 10, 64)
	withSwap, _ := strconv.ParseInt(p.text("memory.memsw.max_usage_in_bytes"), 10, 64)
	limit, _ := strconv.ParseInt(p.settings[0].value, 10, 64)
	return max(peak, withSwap) > limit-limit/16
}

// Throttled reports whether the processor limit has slowed the Group down.
func (g *Group) Throttled() bool { return field(g.part(CPU).text("cpu.stat"), "nr_throttled") > 0 }

// part returns the part for a controller, or a zero part if the controller is not in use.
func (g *Group) part(controller string) part {
	if i := slices.IndexFunc(g.parts, func(p part) bool { return p.controller == controller }); i >= 0 {
		return g.parts[i]
	}
	return part{}
}

// text returns a cgroup file's content, or "" if it cannot be read. Verify reports a missing
// cgroup.
func (p part) text(file string) string {
	if p.dir == "" {
		return ""
	}
	text, _ := read(p.dir, file)
	return text
}
