// Package manifest reads agentflow.yaml, in which a project says what a worker runs and what it
// needs. A manifest only requests access; the operator grants it. This package checks the file's
// form, and never looks at the paths or programs that the file names.
package manifest

import (
	"maps"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/run/contract"
)

//go:generate go test -run TestSchemaIsCurrent -update

const (
	version  = 1
	maxBytes = 256 << 10
)

// A Manifest is a decoded agentflow.yaml with its defaults filled in.
type Manifest struct {
	// Provider is the name of an agent, such as "claude", or else "command".
	Provider string
	// Model is empty for the provider's own default.
	Model string
	// Class groups runs in usage reports. If it is empty, runs are grouped by the task's stage.
	Class string
	// Toolchains names toolchain presets. Packages names the presets that may download packages.
	Toolchains, Packages []string
	// Network holds host, *.domain and host:port entries, in canonical spelling.
	Network []string
	// LocalServers asks for sandbox.Spec.LocalServers.
	LocalServers bool
	// Command is the worker's argv. It is empty when the file gives none.
	Command []string
	// Role is "writer", "reviewer" or "planner".
	Role string
	// Policy is the name of a built-in policy, or a file.
	Policy string
	// Image is a container image that is pinned by digest, or empty.
	Image string
	// Write, Read and Scratch are literal paths. A trailing slash says that a
	// path which does not exist yet is a folder.
	Write, Read, Scratch []string
	// Hide holds patterns for policies.NewHider.
	Hide []string
	// Home holds readable paths that also appear at their place in the worker's HOME. Each starts with ~/.
	Home []string
	// Env holds the names of the variables that the worker gets from the operator.
	Env []string
	// Variables holds NAME=value for each variable that is set for the worker and the checks. In
	// [Manifest.Line], they follow the entries of Env.
	Variables                []string
	Skills, Requires, Checks []string
	Inputs                   []Input
	Budget                   Budget
	Wait                     Wait
	// CommitMessage is the template of a task's commit message, or empty for the default one.
	CommitMessage string
	// RequireReceipts says which commits of a pull request need a receipt: "agents" or "all". It is
	// "none" or empty if none does.
	RequireReceipts string

	stages map[string]strictyaml.Value
	// lines holds, for each dotted field name, its own line and then the line
	// of each of its entries.
	lines map[string][]int
}

// An Input is a file that the worker is given.
type Input struct {
	Path string
	// Bytes is the size that the file must have, or nil for any size.
	Bytes *int64
}

// A Budget bounds the work on one task. All limits are above zero.
type Budget struct {
	// Requests and Tokens bound one attempt's model calls.
	Requests, Tokens int
	Attempts         int
	InputBytes       int64
}

// Wait is the wait contract, which says when a run has succeeded, failed or stalled. Progress,
// Success and Failure are lists of predicates, spelled as on the command line. Silence, Deadline,
// Interval and Timeout are durations, and a Manifest always sets the first two. Cleanup names who
// cleans up.
type Wait = contract.Terms

// Default returns the manifest that applies when there is no file.
func Default() *Manifest {
	return &Manifest{
		Provider: "command",
		Role:     "writer",
		Policy:   "default",
		Budget:   Budget{Attempts: 1, Requests: 500, Tokens: 5_000_000, InputBytes: 1 << 20},
		Wait:     Wait{Silence: contract.Silence, Deadline: contract.LaunchDeadline},
	}
}

func format() strictyaml.Format {
	return strictyaml.Format{
		Kind: "manifest",
		Codes: strictyaml.Codes{
			Missing: finding.ManifestMissing, Unreadable: finding.ManifestUnreadable, Invalid: finding.ManifestInvalid,
			UnknownField: finding.ManifestUnknownField, TooLarge: finding.ManifestTooLarge, Unsupported: finding.ManifestUnsupported,
		},
		MaxBytes: maxBytes,
		Create:   `write one with at least a command, such as "command: [make, test]"`,
	}
}

// Load reads the manifest at path. It also returns the bytes that it parsed,
// so that what was checked can be what the worker sees.
func Load(path string) (*Manifest, []byte, error) {
	data, err := format().Read(path)
	if err != nil {
		return nil, nil, err
	}
	m, err := Parse(path, data)
	if err != nil {
		return nil, nil, err
	}
	return m, data, nil
}

// Parse decodes a manifest. name is the file's name in findings. The error holds every problem in
// the file, including those in its stages.
func Parse(name string, data []byte) (*Manifest, error) {
	root, err := format().Parse(name, data)
	if err != nil {
		return nil, err
	}
	if err := root.Version(version); err != nil {
		return nil, err
	}
	m := Default()
	m.decode(root, "", m.topFields())
	if err := root.Err(); err != nil {
		return nil, err
	}
	return m, nil
}

// Stages returns the names of the stages that have overrides, sorted.
func (m *Manifest) Stages() []string {
	return slices.Sorted(maps.Keys(m.stages))
}

// ForStage returns a copy of m with that stage's overrides, if it has any. An override replaces a
// whole list. In budget and wait, it replaces only the keys that it sets.
func (m *Manifest) ForStage(stage string) *Manifest {
	c := m.clone()
	if overrides, ok := m.stages[stageKey(stage)]; ok {
		// Parse has already decoded these overrides, so decoding them again cannot fail.
		c.decode(overrides, "", c.stageFields())
	}
	return c
}

// UseProvider replaces the provider. If it differs, the fields that were meant for the former one are dropped.
func (m *Manifest) UseProvider(name string) {
	if name == m.Provider {
		return
	}
	m.Provider, m.Model, m.Command = name, "", nil
	delete(m.lines, "model")
	delete(m.lines, "command")
	if name == Default().Provider {
		m.Budget.Requests, m.Budget.Tokens = Default().Budget.Requests, Default().Budget.Tokens
		delete(m.lines, "budget.requests")
		delete(m.lines, "budget.tokens")
	}
}

// stageKey normalises a stage's name, so that the label "stage: Review" finds the stage "review".
// Such a task would otherwise get the top-level fields, and with them a writer's grants.
func stageKey(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Line returns the line number of a list's entry, as in Line("write", 2). With a negative index it
// returns the line of the field itself, as in Line("wait.deadline", -1). It returns 0 if the field
// or entry is not in the file.
func (m *Manifest) Line(field string, index int) int {
	lines := m.lines[field]
	index = max(index, -1)
	if index < len(lines)-1 {
		return lines[index+1]
	}
	return 0
}

func (m *Manifest) clone() *Manifest {
	c := *m
	for _, f := range c.fields() {
		if l, ok := f.shape.(list); ok {
			*l.to = slices.Clone(*l.to)
		}
	}
	c.Command, c.Env, c.Variables = slices.Clone(m.Command), slices.Clone(m.Env), slices.Clone(m.Variables)
	c.Wait.Progress, c.Wait.Success, c.Wait.Failure = slices.Clone(m.Wait.Progress), slices.Clone(m.Wait.Success), slices.Clone(m.Wait.Failure)
	c.Inputs = slices.Clone(m.Inputs)
	for i, in := range c.Inputs {
		if in.Bytes != nil {
			c.Inputs[i].Bytes = new(*in.Bytes)
		}
	}
	c.lines = maps.Clone(m.lines)
	return &c
}
