package launcher

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"agentflow/internal/base/strictyaml"
	"agentflow/policies"
	"agentflow/sandbox"
)

// Limits are the policy's limits on each sandbox. Sizes are in bytes, and zero means none.
type Limits struct {
	Processes int     `json:"processes"`
	Memory    int64   `json:"memory,omitempty"`
	CPUs      float64 `json:"cpus,omitempty"`
	FileSize  int64   `json:"file_size,omitempty"`
}

func limitsOf(l policies.Limits) Limits { return Limits{l.Processes, l.Memory, l.CPUs, l.FileSize} }

// String lists the limits that are set, as a policy spells them.
func (l Limits) String() string {
	parts := []string{fmt.Sprint("processes ", l.Processes)}
	if l.Memory > 0 {
		parts = append(parts, "memory "+strictyaml.SpellSize(l.Memory))
	}
	if l.CPUs > 0 {
		parts = append(parts, fmt.Sprint("cpus ", l.CPUs))
	}
	if l.FileSize > 0 {
		parts = append(parts, "file_size "+strictyaml.SpellSize(l.FileSize))
	}
	return strings.Join(parts, ", ")
}

// exceeded is the verdict on a command that a limit has ended.
func (l Limits) exceeded(limit sandbox.Limit, who string) verdict {
	reason := " was killed for exceeding the limit on processes"
	switch limit {
	case sandbox.LimitMemory:
		reason = " was killed for exceeding the memory limit of " + strictyaml.SpellSize(l.Memory) + ", which counts files in /tmp and HOME too"
	case sandbox.LimitFileSize:
		reason = " failed at the file size limit of " + strictyaml.SpellSize(l.FileSize)
	default:
		limit = sandbox.LimitProcesses
	}
	return verdict{Stopped, exitStopped, who + reason, "raise limits." + string(limit) + " in a policy file if it needs more"}
}

// slowed adds the limit on processors to the verdict on a command that ran out of time.
func (l Limits) slowed(v verdict) verdict {
	v.reason += fmt.Sprintf("; the CPU limit of %v had slowed it", l.CPUs)
	v.next += ", or raise limits.cpus in the policy file"
	return v
}

// noteFullFile blames the file size limit if a worker failed with a changed
// file at exactly that size. Go, Node and Python ignore the signal that would say so.
func (l *launch) noteFullFile(e *evidence) {
	full := func(rel string) bool {
		info, err := os.Lstat(l.place.Abs(rel))
		return err == nil && info.Mode().IsRegular() && info.Size() == e.limits.FileSize
	}
	if w := &e.worker; e.limits.FileSize > 0 && w.Status != 0 && !w.met && !w.OverLimit && slices.ContainsFunc(e.changed, full) {
		w.OverLimit, w.Limit = true, sandbox.LimitFileSize
	}
}
