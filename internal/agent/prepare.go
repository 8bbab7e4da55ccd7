package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Launch is one run of a CLI.
type Launch struct {
	Install Install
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
	// Model may be empty. Any Role but "writer" loses the edit and sub-agent tools.
	Model, Role, Brief string
	// Instructions is the text of AGENTS.md or CLAUDE.md. Every provider needs it.
	Instructions string
	// Workspace is the top of the project, as the worker sees it.
	Workspace string
	Assets    []Asset
	// Getenv reads the worker's environment, never the operator's. If it is nil,
	// no variable is set.
	Getenv func(name string) string
}

// An Invocation is how to start a CLI.
type Invocation struct {
	// Env is added to the worker's environment, and wins over it.
	Argv, Env []string
	Stdin     []byte
	// ReadOnly holds what Prepare wrote in State, which the worker must not change.
	ReadOnly []string
	// Unused has a line of untrusted text for each asset, or part of one, that
	// this CLI cannot take.
	Unused []string
}

// setup is an Invocation in the making. It keeps the errors of its steps, so
// that an adapter reads as a plain list.
type setup struct {
	Launch
	out     Invocation
	state   *os.Root
	err     error
	adapter *Adapter

	// names counts the uses of each name that unique gave out. declared has the
	// asset that first had a name of some sort.
	names    map[string]int
	declared map[[2]string]string
	servers  []server
	// plugins names, by path, those that the CLI loads itself. linked has the
	// skill folders of the others.
	plugins map[string]string
	linked  []string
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
	s := &setup{Launch: l, adapter: a, state: state, out: Invocation{
		Argv: []string{l.Install.File},
		// A prompt that starts with a slash would be a command to the CLI, which
		// then reports success without asking the model.
		Stdin: []byte("Your brief:\n\n" + l.Brief),
	}}
	s.names, s.declared, s.plugins = map[string]int{}, map[[2]string]string{}, map[string]string{}
	a.prepare(s)
	if s.err != nil {
		return Invocation{}, fmt.Errorf("cannot prepare %s: %w", a.title, s.err)
	}
	return s.out, nil
}

func (s *setup) args(args ...string) { s.out.Argv = append(s.out.Argv, args...) }
func (s *setup) env(vars ...string)  { s.out.Env = append(s.out.Env, vars...) }
func (s *setup) check(err error)     { s.err = errors.Join(s.err, err) }

// model joins flag and name, so that no name is taken for another flag.
func (s *setup) model(name string) {
	if name != "" {
		s.args("--model=" + name)
	}
}

func (s *setup) write(name, text string) {
	s.check(s.state.MkdirAll(filepath.Dir(name), 0o700))
	s.check(s.state.WriteFile(name, []byte(text), 0o600))
	s.protect(name)
}

func (s *setup) writeJSON(name string, v any) { s.write(name, s.jsonText(v)+"\n") }

func (s *setup) jsonText(v any) string {
	text, err := json.MarshalIndent(v, "", "  ")
	s.check(err)
	return string(text)
}

func (s *setup) holds(name string) bool {
	_, err := s.state.Lstat(name)
	return err == nil
}

// protect marks as read-only the entry of State that is or holds name.
func (s *setup) protect(name string) {
	top, _, _ := strings.Cut(name, "/")
	top = filepath.Join(s.State, top)
	if !slices.Contains(s.out.ReadOnly, top) {
		s.out.ReadOnly = append(s.out.ReadOnly, top)
	}
}

// projectFolders joins names to dir and to each folder above it as far as the
// top of its Git repository, which is where the CLIs look for project files.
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
