package agent

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/assets"
)

// serverStartSeconds is how long a CLI waits for an MCP server to start.
const serverStartSeconds = 60

// A server is an MCP server with its variables filled in.
type server struct {
	assets.Server
	// handle is the name that the CLI knows it by.
	handle string
	// inherits names the variables that the server takes from the worker's environment, and that
	// have no value there yet.
	inherits []string
}

func (v server) local() bool { return v.Type == "stdio" }

// addServers adds the MCP servers that an asset declares. It tells the operator about each server
// that cannot be started.
func (s *builder) addServers(a Asset) {
	for _, declared := range a.Servers {
		v, unset := s.expand(a, declared)
		if file := s.switchedOffBy(a, v); file != "" {
			s.out.Notes = append(s.out.Notes, fmt.Sprintf("the MCP server %q is not started: %s switches it off", v.Name, file))
			continue
		}
		if slices.Contains(v.Tools, "*") {
			v.Tools = nil
		}
		if v.Tools != nil {
			v.Tools = slices.DeleteFunc(slices.Clone(v.Tools), func(tool string) bool { return slices.Contains(v.DisabledTools, tool) })
			v.DisabledTools = nil
		}
		if v.Tools != nil && len(v.Tools) == 0 {
			s.unused(a, "the MCP server %q is not started: its list of tools is empty", v.Name)
			continue
		}
		if lack := s.adapter.lacks(v); lack != "" {
			s.unused(a, "the MCP server %q is not started: %s cannot %s", v.Name, s.adapter.title, lack)
			continue
		}
		if unset != nil {
			s.unused(a, "the MCP server %q is not started: the worker has no %s; add it to env in the manifest", v.Name, strings.Join(unset, " or "))
			continue
		}
		if v.inherits != nil {
			s.unused(a, "the MCP server %q asks for %s, which is not in the manifest's env", v.Name, strings.Join(v.inherits, " and "))
		}
		// Projects often declare the same server once for each agent.
		if slices.ContainsFunc(s.servers, func(o server) bool { return reflect.DeepEqual(o.Server, v.Server) }) {
			continue
		}
		name := v.Name
		if plugin, ok := s.plugins[a.Path]; ok && s.adapter.plugins.prefixesServers {
			name = "plugin_" + plugin + "_" + name // The plugin's hooks and commands expect this.
		}
		v.handle = s.uniqueName("servers", name)
		s.servers = append(s.servers, v)
	}
}

// variable matches ${NAME} and ${NAME:-DEFAULT}. It also matches ${input:NAME}, for which an
// editor would prompt its user, and which never has a value here.
var variable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{([A-Za-z_][\w.]*|input:[^}]*)(:-(?:\$\{\w+\}|[^}])*)?\}`)
})

// expand fills in the variables in a server's declaration. unset names those that have no value.
func (s *builder) expand(a Asset, declared assets.Server) (v server, unset []string) {
	var fill func(string) string
	fill = func(text string) string {
		return variable().ReplaceAllStringFunc(text, func(match string) string {
			parts := variable().FindStringSubmatch(match)
			value := s.lookUp(a, parts[1])
			if value == "" && parts[2] != "" {
				return fill(parts[2][len(":-"):])
			}
			if value == "" {
				unset = append(unset, parts[1])
			}
			return value
		})
	}
	for _, name := range slices.Sorted(maps.Keys(declared.Env)) {
		if declared.Env[name] == "${"+name+"}" && s.lookUp(a, name) == "" {
			v.inherits = append(v.inherits, name)
			declared.Env = maps.Clone(declared.Env)
			delete(declared.Env, name)
		}
	}
	v.Server = mapValues(declared, fill)
	if v.Dir != "" && !filepath.IsAbs(v.Dir) {
		v.Dir = filepath.Join(s.Workspace, v.Dir)
	}
	if v.Dir == "" && a.Kind == "plugin" && !a.has(claudeManifest) && slices.ContainsFunc(copilotManifests(), a.has) {
		v.Dir = a.Root // A plugin written for Copilot expects to start in its own folder.
	}
	// A shell runs this command and expands its variables, so they are exported and not
	// substituted.
	if v.HeadersHelper != "" {
		for _, name := range []string{"CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR"} {
			v.HeadersHelper = "export " + name + "='" + strings.ReplaceAll(s.lookUp(a, name), "'", `'\''`) + "'; " + v.HeadersHelper
		}
	}
	return v, slices.Compact(slices.Sorted(slices.Values(unset)))
}

// lookUp returns the value of a variable in a's servers. For CLAUDE_PLUGIN_DATA it also creates
// the folder.
func (s *builder) lookUp(a Asset, name string) string {
	switch {
	case name == "CLAUDE_PROJECT_DIR":
		return s.Workspace
	case name == "CLAUDE_PLUGIN_ROOT" && a.isFolder():
		return a.Root
	case name == "CLAUDE_PLUGIN_ROOT":
		return filepath.Dir(a.Root)
	case name == "CLAUDE_PLUGIN_DATA":
		dir := filepath.Join("data", a.Path)
		s.check(s.state.MkdirAll(dir, 0o700))
		return filepath.Join(s.State, dir)
	}
	return s.Getenv(name)
}

// mapValues returns a copy of v with change applied to its command, arguments, folder and URL, and
// to the values of its variables and headers.
func mapValues(v assets.Server, change func(string) string) assets.Server {
	values := func(from map[string]string) map[string]string {
		to := map[string]string{}
		for name, value := range from {
			to[name] = change(value)
		}
		return to
	}
	args := make([]string, len(v.Args))
	for i, arg := range v.Args {
		args[i] = change(arg)
	}
	v.Command, v.Dir, v.URL = change(v.Command), change(v.Dir), change(v.URL)
	v.Args, v.Env, v.Headers = args, values(v.Env), values(v.Headers)
	return v
}

// dollar names a variable whose value is a dollar sign. Claude and Copilot expand variables in a
// server's declaration again, and this is the only way to escape a dollar sign for them.
const dollar = "AGENTFLOW_DOLLAR"

// writeServers writes the file of MCP servers that Claude and Copilot read, and returns its path.
// more adds the fields that differ between the two CLIs.
func (s *builder) writeServers(more func(v server, fields object)) string {
	all := object{}
	for _, v := range s.servers {
		if v.local() && v.Dir != "" || strings.Contains(v.Command, "$") {
			// Start the server through a shell. Claude has no setting for the working folder, and
			// Copilot expands variables in the arguments but not in the command.
			v.Command, v.Args = "/bin/sh", append([]string{"-c", `cd "$0" && exec "$@"`, cmp.Or(v.Dir, "."), v.Command}, v.Args...)
		}
		v.Server = mapValues(v.Server, func(text string) string { return strings.ReplaceAll(text, "$", "${"+dollar+"}") })
		fields := object{"type": v.Type, "url": v.URL, "headers": v.Headers}
		if v.local() {
			fields = object{"type": v.Type, "command": v.Command, "args": v.Args, "env": v.Env}
		}
		more(v, fields)
		all[v.handle] = fields
	}
	const file = "servers.json"
	s.writeJSON(file, object{"mcpServers": all})
	s.env(dollar + "=$")
	return filepath.Join(s.State, file)
}

// lacks returns a feature that the MCP server needs and the CLI does not have, or "".
func (a *Adapter) lacks(v server) string {
	if a.unsupported == nil {
		return ""
	}
	return a.unsupported(v)
}

// noHeadersHelper is Adapter.unsupported for a CLI that cannot run a command to get a server's
// headers.
func noHeadersHelper(v server) string {
	if v.HeadersHelper != "" {
		return "run a command for its headers"
	}
	return ""
}
