// Package doctor checks that this machine has what agentflow needs: a working sandbox and its
// limits, git, bd and the agent CLIs. It checks each thing by using it. Run makes the report, and
// SelfTest runs the longer checks of package selftest.
package doctor

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// The statuses of a check. Only OK is a pass, and only Failed fails the report.
const (
	OK     = "ok"
	Failed = "failed"
	// Absent means not installed, and Unready means installed but unusable. Both are used only for
	// things that the project does not need.
	Absent  = "absent"
	Unready = "unready"
)

// A Check is one row of the report.
type Check struct {
	Name     string       `json:"name"`
	Status   string       `json:"status"`
	Detail   string       `json:"detail"`
	Findings finding.List `json:"findings"`
}

// A Report is the result of all checks.
type Report struct {
	Version int     `json:"version"`
	OK      bool    `json:"ok"`
	Checks  []Check `json:"checks"`
}

// Run checks the machine for the project at or above the current directory, if there is one.
// backend and runtime are as for a launch.
func Run(ctx context.Context, backend sandbox.Backend, runtime string) (*Report, error) {
	temp, err := os.MkdirTemp("", "agentflow-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temp)
	if temp, err = filepath.EvalSymlinks(temp); err != nil {
		return nil, err
	}
	p, row := findProject()
	if p.workspace == "" {
		p.workspace, p.placeholder = temp, true
	}
	checks := append(p.confinement(ctx, temp, backend, runtime), row, p.git(ctx), p.beads(ctx))
	for _, name := range agent.Names() {
		detail, findings := p.agent(ctx, name)
		checks = append(checks, newCheck(name, detail, findings, slices.Contains(p.providers, name), finding.ProviderMissing))
	}
	failed := slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Failed })
	return &Report{Version: 1, OK: !failed, Checks: checks}, ctx.Err()
}

// newCheck returns a row of the report, with a status that follows from its findings. needed says
// whether the project needs the thing. missing is the finding code which means that the thing is
// not installed.
func newCheck(name, detail string, findings finding.List, needed bool, missing string) Check {
	c := Check{Name: name, Status: Unready, Detail: detail, Findings: append(finding.List{}, findings...)}
	switch {
	case len(findings) == 0:
		c.Status = OK
	case needed:
		c.Status = Failed
	case finding.Has(findings, missing):
		c.Status = Absent
	}
	return c
}

// A project holds the settings that decide which checks must pass.
type project struct {
	workspace string
	// placeholder is set where no launch could start, as in HOME. The workspace is then an empty
	// temporary folder.
	placeholder bool
	providers   []string
	limits      policies.Limits
	image       bool
}

// backend returns the back end that a launch with these flags would use.
func (p project) backend(named sandbox.Backend, runtime string) sandbox.Backend {
	if runtime != "" || p.image {
		return cmp.Or(named, sandbox.OCI)
	}
	return cmp.Or(named, sandbox.Native())
}

// findProject reads the project at or above the current directory, and returns its row of the
// report.
func findProject() (p project, row Check) {
	const name, missing = "project", finding.ManifestMissing
	opened, err := preflight.Open(preflight.Request{})
	if err != nil {
		// Running doctor in a folder such as HOME is no failure, unless that folder has a
		// manifest.
		if file, _ := manifest.Find("."); file == "" && finding.Has(err, finding.WorkspaceUnsafe) {
			return p, newCheck(name, "", finding.From(err), false, finding.WorkspaceUnsafe)
		}
		return p, newCheck(name, "", finding.From(err), true, "")
	}
	p.workspace = opened.Workspace()
	file := opened.Manifest()
	if file == "" {
		none := finding.Finding{Code: missing, Problem: "there is no " + manifest.FileName + " here", Next: "in a project's folder, run: agentflow init"}
		return p, newCheck(name, "", finding.List{none}, false, missing)
	}
	m, _, err := manifest.Load(file)
	if err == nil {
		p.providers, p.image = []string{m.Provider}, m.Image != ""
		p.addLimits(m.Policy)
		for _, stage := range m.Stages() {
			p.providers = append(p.providers, m.ForStage(stage).Provider)
			p.image = p.image || m.ForStage(stage).Image != ""
			p.addLimits(m.ForStage(stage).Policy)
		}
	}
	return p, newCheck(name, file, finding.From(err), true, "")
}
