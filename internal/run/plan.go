package run

import (
	"fmt"
	"strings"

	"agentflow/internal/base/strictyaml"
	"agentflow/sandbox"
)

// A Plan says what a launch runs, and under which limits.
type Plan struct {
	Version   int    `json:"version"`
	Task      string `json:"task"`
	Workspace string `json:"workspace"`
	Manifest  string `json:"manifest"`
	Worktree  bool   `json:"worktree"`
	// Private is set if the worker writes a private copy, which is published afterwards.
	Private  bool            `json:"private,omitempty"`
	Backend  sandbox.Backend `json:"backend"`
	Role     string          `json:"role"`
	Provider string          `json:"provider"`
	Network  []string        `json:"network"`
	Command  []string        `json:"command"`
	Write    []string        `json:"write"`
	Scratch  []string        `json:"scratch"`
	// LocalServers is set if the manifest or a flag lets the worker listen on TCP ports.
	LocalServers bool `json:"local_servers,omitempty"`
	// Image is set if the manifest names one.
	Image *Image `json:"image,omitempty"`
	// Line is set for a correction or a fix. It is the id of the original task, whose branch they
	// share.
	Line string `json:"line,omitempty"`
	// Env holds the names of variables, never their values.
	Env []string `json:"env"`
	// Digests maps the manifest, the lock file, inputs and assets to their digests.
	Digests  map[string]string `json:"digests"`
	Checks   []string          `json:"checks"`
	Attempts int               `json:"attempts"`
	Silence  string            `json:"silence"`
	Deadline string            `json:"deadline"`
	Limits   Limits            `json:"limits"`
	// The predicates and the cleanup owner of the wait contract.
	Progress []string `json:"progress"`
	Success  []string `json:"success"`
	Failure  []string `json:"failure"`
	Cleanup  string   `json:"cleanup"`
	// Title is the task's title.
	Title string `json:"title,omitempty"`
	// Profile is the rendered sandbox. Only a dry run sets it.
	Profile string `json:"profile,omitempty"`
}

// Limits are the policy's limits on each sandbox. Sizes are in bytes, and zero means none.
type Limits struct {
	Processes int     `json:"processes"`
	Memory    int64   `json:"memory,omitempty"`
	CPUs      float64 `json:"cpus,omitempty"`
	FileSize  int64   `json:"file_size,omitempty"`
}

// String lists the limits that are set, with the names and units of a policy file.
func (l Limits) String() string {
	parts := []string{fmt.Sprint("processes ", l.Processes)}
	if l.Memory > 0 {
		parts = append(parts, "memory "+strictyaml.FormatSize(l.Memory))
	}
	if l.CPUs > 0 {
		parts = append(parts, fmt.Sprint("cpus ", l.CPUs))
	}
	if l.FileSize > 0 {
		parts = append(parts, "file_size "+strictyaml.FormatSize(l.FileSize))
	}
	return strings.Join(parts, ", ")
}
