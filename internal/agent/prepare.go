package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/agent/instructions"
)

// A Launch describes one run of a CLI. It is the input of Prepare.
type Launch struct {
	Install Install
	Version string
	// Settings are the operator's. Nil stands for none.
	Settings *Settings
	// Login is nil when the operator passed credentials in, and there is no broker.
	Login *Login
	// BaseURL and Token are the broker's. The worker must reach BaseURL without
	// its proxy: Claude and Copilot send even plain HTTP through HTTPS_PROXY
	// unless NO_PROXY names the host.
	BaseURL, Token string
	// State is an empty, private, writable folder outside Dir. Cache was filled by
	// VersionCommand and may be read-only. Both have the same path in the sandbox.
	State, Cache string
	// Dir is the real path of the folder in which the worker starts.
	Dir string
	// Inside returns the real path that a path of the host has in the sandbox. Nil stands for the same path.
	Inside func(string) string
	// Model may be empty. A Role that does not write gets no edit or sub-agent tools.
	Model, Role, Brief string
	// Instructions are the project's AGENTS.md and the like. No CLI loads them by itself.
	Instructions instructions.Set
	// Workspace is the top of the project, as the worker sees it.
	Workspace string
	Assets    []Asset
	// Getenv reads the worker's environment, never the operator's. If it is nil,
	// no variable is set.
	Getenv func(name string) string
}

// An Invocation is how to start a CLI.
type Invocation struct {
	// Env is added to the worker's environment, and overrides it.
	Argv, Env []string
	Stdin     []byte
	// ReadOnly holds what Prepare wrote in State, which the worker must not change.
	ReadOnly []string
	// Unused has a line of untrusted text for each asset, or part of one, that
	// this CLI cannot take.
	Unused []string
	// Notes has a line of untrusted text for each thing that is left out on purpose.
	Notes []string
}

// A builder builds an Invocation, and writes its files in State. It collects the errors of all
// steps, so that an adapter's prepare function needs no error checks.
type builder struct {
	Launch
	out     Invocation
	state   *os.Root
	err     error
	adapter *Adapter

	// names counts the uses of each name that uniqueName has returned. declared maps a sort of
	// asset and a name to the path of the asset that claimed the name.
	names    map[string]int
	declared map[[2]string]string
	servers  []server
	// plugins maps the path of each plugin that the CLI loads itself to its name. linked holds the
	// skill folders that linkSkills has linked to.
	plugins map[string]string
	linked  []string
	// pluginNamed maps the path of every plugin to its name.
	pluginNamed map[string]string
}

// Prepare fills State and returns the command that runs the brief.
func (a *Adapter) Prepare(l Launch) (Invocation, error) {
	if err := l.Login.CheckModel(l.Model); err != nil {
		return Invocation{}, err
	}
	if l.Login != nil && (l.BaseURL == "" || l.Token == "" || !strings.HasPrefix(l.Token, l.Login.TokenPrefix)) {
		return Invocation{}, fmt.Errorf("%s needs the broker's URL, and a token that starts with %q", a.title, l.Login.TokenPrefix)
	}
	state, err := os.OpenRoot(l.State)
	if err != nil {
		return Invocation{}, err
	}
	defer state.Close()
	if l.Getenv == nil {
		l.Getenv = func(string) string { return "" }
	}
	if l.Settings == nil {
		l.Settings = &Settings{environ: func(string) string { return "" }}
	}
	s := &builder{Launch: l, adapter: a, state: state, out: Invocation{
		Argv: []string{l.Install.File},
		// A prompt that starts with a slash would be a command to the CLI, which
		// then reports success without asking the model.
		Stdin: []byte("Your brief:\n\n" + l.Brief),
	}}
	s.names, s.declared, s.plugins = map[string]int{}, map[[2]string]string{}, map[string]string{}
	s.pluginNamed = map[string]string{}
	a.prepare(s)
	if s.err != nil {
		return Invocation{}, fmt.Errorf("cannot prepare %s: %w", a.title, s.err)
	}
	return s.out, nil
}

func (s *builder) args(args ...string) { s.out.Argv = append(s.out.Argv, args...) }
func (s *builder) env(vars ...string)  { s.out.Env = append(s.out.Env, vars...) }
func (s *builder) check(err error)     { s.err = errors.Join(s.err, err) }

// inherit gives the CLI the operator's value of each variable that the worker does not already have.
func (s *builder) inherit(names ...string) {
	for _, name := range names {
		if value := s.Settings.Getenv(name); value != "" && s.Getenv(name) == "" {
			s.env(name + "=" + value)
		}
	}
}

// model adds the --model flag, unless name is empty. The flag and the name form one argument, so
// that a name cannot be read as another flag.
func (s *builder) model(name string) {
	if name != "" {
		s.args("--model=" + name)
	}
}

// write creates a file in State, and marks it as read-only for the worker.
func (s *builder) write(name, text string) {
	s.check(s.state.MkdirAll(filepath.Dir(name), 0o700))
	s.check(s.state.WriteFile(name, []byte(text), 0o600))
	s.protect(name)
}

func (s *builder) writeJSON(name string, v any) { s.write(name, s.jsonText(v)+"\n") }

func (s *builder) jsonText(v any) string {
	text, err := json.MarshalIndent(v, "", "  ")
	s.check(err)
	return string(text)
}

func (s *builder) jsonLine(v any) string {
	text, err := json.Marshal(v)
	s.check(err)
	return string(text)
}

func (s *builder) exists(name string) bool {
	_, err := s.state.Lstat(name)
	return err == nil
}

// protect marks name as read-only for the worker. If name is in a subfolder of State, the whole
// top-level folder is marked.
func (s *builder) protect(name string) {
	top, _, _ := strings.Cut(name, "/")
	top = filepath.Join(s.State, top)
	if !slices.Contains(s.out.ReadOnly, top) {
		s.out.ReadOnly = append(s.out.ReadOnly, top)
	}
}

// instructionsWithIndex returns the project's instructions, followed by a list of the files that
// hold instructions for a part of the project.
func (s *builder) instructionsWithIndex() string {
	if s.Instructions.Scoped == nil {
		return s.Instructions.Text
	}
	lines := []string{s.Instructions.Text, "", "Before you work on these files, read the instructions for them:"}
	for _, scoped := range s.Instructions.Scoped {
		lines = append(lines, fmt.Sprintf("- `%s`: `%s`", strings.Join(scoped.Globs, "`, `"), scoped.Path))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// projectFolders returns the paths at which the CLIs look for project files with these names: in
// dir, and in each folder above it up to the top of the Git repository. Outside a repository, they
// look only in dir.
func projectFolders(dir string, names ...string) []string {
	var out []string
	for at := dir; ; at = filepath.Dir(at) {
		for _, name := range names {
			out = append(out, filepath.Join(at, name))
		}
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return out
		}
		if at == filepath.Dir(at) {
			return out[:len(names)]
		}
	}
}

// withInside returns paths, and each as the sandbox has it if that differs. A CLI may compare paths
// without following the link from one to the other.
func (s *builder) withInside(paths []string) []string {
	all := slices.Clone(paths)
	for _, p := range paths {
		if s.Inside != nil && s.Inside(p) != p {
			all = append(all, s.Inside(p))
		}
	}
	return all
}
