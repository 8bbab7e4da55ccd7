package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/internal/agent"
	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
)

// maxInstructions bounds AGENTS.md, which goes into every model request.
const maxInstructions = 256 << 10

// gatherAgent finds the provider's CLI and the operator's login. A command on
// the command line replaces the provider.
func (f *facts) gatherAgent(ctx context.Context, j *job.Job) {
	m := f.manifest
	adapter, isAgent := agent.For(m.Provider)
	if !isAgent || len(f.request.Command) > 0 {
		return
	}
	f.adapter, j.Command = adapter, nil
	a := &job.Agent{Adapter: adapter, Name: m.Provider, Model: m.Model, Requests: int64(m.Budget.Requests), Tokens: int64(m.Budget.Tokens)}
	if f.ci {
		j.Agent = a
		return
	}
	var err error
	f.keyPassedIn = f.passedIn()
	if !f.keyPassedIn {
		if a.Login, err = adapter.Login(ctx, os.Getenv); !f.fail(err) {
			f.fail(a.Login.CheckModel(m.Model))
		}
	}
	if a.Install, err = adapter.Find(searchPath(), j.Workspace); f.fail(err) {
		return
	}
	j.Agent, j.Command = a, []string{a.Install.File}
	for _, p := range a.Install.Read {
		f.tools = append(f.tools, resolve("/", p))
	}
}

// openLogin reads the login if it is in the Keychain. macOS may then show a
// prompt, so only a launch and the check for one call it.
func (f *facts) openLogin(ctx context.Context) finding.List {
	if f.job == nil || f.job.Agent == nil {
		return nil
	}
	login, err := f.job.Agent.Login.Open(ctx)
	if err == nil {
		f.job.Agent.Login = login
	}
	return finding.From(err)
}

// passedIn reports whether the operator gives the worker a credential on purpose.
func (f *facts) passedIn() bool {
	var names []string
	for _, variable := range environment(slices.Concat(f.policy.Env, f.manifest.Env, f.request.Env)) {
		if name, value, _ := strings.Cut(variable, "="); value != "" {
			names = append(names, name)
		}
	}
	return f.adapter.PassedIn(names)
}

// gatherInstructions reads AGENTS.md and the agent's own file, such as CLAUDE.md. If
// the project has neither, it reads another agent's file.
// The text is sent to the model, so a link must not lead it to a secret.
func (f *facts) gatherInstructions(j *job.Job) {
	if j.Agent == nil {
		return
	}
	var texts []string
	own := catalog.Find(j.Agent.Name).Instructions
	names := []string{catalog.SharedInstructions, own}
	for _, other := range catalog.Runnable() {
		names = append(names, catalog.Find(other).Instructions)
	}
	for _, name := range slices.DeleteFunc(distinct(names), func(name string) bool { return name == "" }) {
		r := named{origin{field: "instructions"}, name}.resolve(j.Workspace)
		if r.err == nil && r.info == nil || len(texts) > 0 && name != own {
			continue
		}
		rel, inside := fsutil.Rel(j.Workspace, r.real)
		if job.Under(f.boundary.survey.Hidden, name) != "" {
			continue
		}
		text, err := "", errors.New("it leads to a file that a worker may not read")
		if inside && job.Under(f.boundary.survey.Hidden, rel) == "" && job.Under([]string{".git"}, rel) == "" {
			text, err = readInstructions(r.real)
		}
		if err != nil {
			f.fail(Finding{Code: finding.InstructionsUnusable, Path: name, Problem: err.Error(), Next: "make it a text file of the project's own, or add it to hide"})
		}
		texts = append(texts, text)
	}
	j.Agent.Instructions = strings.Join(distinct(texts), "\n\n")
}

func readInstructions(name string) (string, error) {
	file, info, err := fsutil.OpenRegular(os.OpenFile, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info.Size() > maxInstructions {
		return "", fmt.Errorf("it has %d bytes, and the limit is %d", info.Size(), maxInstructions)
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxInstructions), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	return string(text), err
}

// capability reports whether a name in requires is an ability, not a program.
func capability(name string) bool {
	return slices.ContainsFunc(agent.Names(), func(p string) bool {
		adapter, _ := agent.For(p)
		return slices.Contains(adapter.Capabilities("writer"), name)
	})
}

func checkAgent(f *facts) (out finding.List) {
	if len(f.request.Command) > 0 {
		return nil
	}
	m, able := f.manifest, []string{"shell"}
	if f.adapter != nil {
		able = f.adapter.Capabilities(m.Role)
	} else if m.Role == "writer" {
		able = append(able, "shell-write", "edit")
	}
	for i, name := range m.Requires {
		if capability(name) && !slices.Contains(able, name) {
			out = append(out, f.origin("requires", i).finding(finding.CapabilityMissing,
				fmt.Sprintf("a %s run by the provider %s cannot %q; it has %s", m.Role, m.Provider, name, strings.Join(able, ", ")),
				"change the role or the provider, or leave it out"))
		}
	}
	// A field that would have no effect is refused, so that nobody relies on it.
	// A stage may inherit such a field from a top level that has another provider.
	idle, why := []string{"model", "budget.requests", "budget.tokens"}, "applies only to "+ui.And(catalog.Runnable())
	switch {
	case f.keyPassedIn:
		idle, why = idle[1:], "cannot be counted while the worker holds the credential itself"
	case f.stageChangesProvider:
		idle = nil
	case f.adapter == nil:
	case len(m.Command) > 0:
		idle, why = []string{"command"}, "applies only to the provider command"
	default:
		idle = nil
	}
	for _, field := range idle {
		if o := f.origin(field, -1); o.line > 0 {
			out = append(out, o.finding(finding.FieldUnenforced, why, "leave it out"))
		}
	}
	return out
}
