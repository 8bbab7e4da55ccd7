package agent

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// codexAssets gives the assets to Codex, and returns the settings that they add to config.toml.
func codexAssets(s *builder) (config object) {
	config, hooks := object{}, map[string][]any{}
	maps.Copy(config, s.Settings.below)
	s.addAssets(func(a Asset) bool {
		switch assetPath := a.lowerPath(); {
		case a.Kind == "agent" && path.Ext(assetPath) == ".toml":
			codexAgent(s, a)
		case assetPath == ".codex/hooks": // Scripts, which the hooks run in place.
		case assetPath == ".codex/hooks.json":
			codexHooks(s, a, s.decode(a, ""), hooks)
		case assetPath == codexProjectFile:
			file := s.decode(a, "")
			codexHooks(s, a, file, hooks)
			maps.Copy(config, codexSettings(s, a, file))
		default:
			return false
		}
		return true
	})
	maps.Copy(config, s.Settings.above)
	if len(hooks) > 0 {
		s.writeJSON("hooks.json", object{"hooks": hooks})
		// The operator has approved these hooks, so Codex need not ask again. Codex still does not
		// trust the project, so it loads no other hook.
		s.args("--enable=hooks", "--dangerously-bypass-hook-trust")
	}
	if s.servers != nil {
		// Without a grace time of 0, Codex calls the model while a slow server is still starting.
		config["mcp_servers"], config["mcp_optional_startup_grace_ms"] = codexServers(s.servers), 0
		// Codex has no event for a server that fails to start. It reports that only in these log
		// targets.
		s.env("RUST_LOG=" + cmp.Or(s.Getenv("RUST_LOG"), "error") + ",codex_mcp::rmcp_client=warn,codex_mcp_startup=warn")
	}
	return config
}

// codexAgent gives Codex a sub-agent. Its file is a layer of settings, so the keys that could give
// it another provider than the broker are left out.
func codexAgent(s *builder, a Asset) {
	file := s.decode(a, "")
	kept := maps.Clone(file)
	maps.DeleteFunc(kept, func(key string, _ any) bool {
		return strings.Contains(key, "provider") || strings.HasSuffix(key, "_url") || strings.HasPrefix(key, "profile")
	})
	name := cmp.Or(text(file, "name"), a.Name)
	if len(kept) == len(file) {
		s.copyAgent(a, name, ".toml")
		return
	}
	s.unusedKeys(a, "", file, slices.Collect(maps.Keys(kept))...)
	data, err := toml.Marshal(kept)
	s.check(err)
	if s.claimName(a, "sub-agent", name) {
		s.write(path.Join("agents", s.uniqueName("agents", a.Name)+".toml"), string(data))
	}
}

// codexHooks adds the hooks that file defines to hooks, by event.
func codexHooks(s *builder, a Asset, file object, hooks map[string][]any) {
	events, _ := file["hooks"].(object)
	var taken []string
	for event, value := range events {
		if groups, ok := value.([]any); ok {
			hooks[event] = append(hooks[event], groups...)
			taken = append(taken, event)
		}
	}
	s.unusedKeys(a, "hooks.", events, taken...)
}

// codexSettings returns the settings of a project's config.toml that tune the model. It leaves out
// everything that could change the login, the tools or what else is loaded.
func codexSettings(s *builder, a Asset, file object) object {
	out := object{}
	for _, key := range append(codexModelKeys(), "developer_instructions") {
		if text, ok := file[key].(string); ok {
			out[key] = text
		}
	}
	s.unusedKeys(a, "", file, slices.AppendSeq([]string{"hooks", "mcp_servers"}, maps.Keys(out))...)
	return out
}

// codexServers returns the mcp_servers table of config.toml.
func codexServers(servers []server) object {
	// By default, Codex gives a server little more than PATH, HOME and TMPDIR.
	proxy := []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "NODE_USE_ENV_PROXY"}
	all := object{}
	for _, v := range servers {
		fields := object{"url": v.URL, "http_headers": v.Headers}
		if v.local() {
			fields = object{"command": v.Command, "args": v.Args, "env": v.Env, "env_vars": slices.Concat(proxy, v.inherits)}
		}
		if v.local() && v.Dir != "" {
			fields["cwd"] = v.Dir
		}
		if len(v.Tools) > 0 {
			fields["enabled_tools"] = v.Tools
		}
		if len(v.DisabledTools) > 0 {
			fields["disabled_tools"] = v.DisabledTools
		}
		fields["startup_timeout_sec"] = serverStartSeconds
		all[v.handle] = fields
	}
	return all
}

func codexUnsupported(v server) string {
	if v.Type == "sse" {
		return "connect by SSE"
	}
	return noHeadersHelper(v)
}
