package agent

import (
	"cmp"
	"maps"
	"path"
	"slices"
)

// codexAssets hands over the assets, and returns what they add to config.toml.
func codexAssets(s *setup) (config object) {
	config, hooks := object{}, map[string][]any{}
	s.handOver(func(a Asset) bool {
		switch place := a.place(); {
		case a.Kind == "agent" && path.Ext(place) == ".toml":
			name, _ := s.decode(a, "")["name"].(string)
			s.copyAgent(a, cmp.Or(name, a.Name), ".toml")
		case place == ".codex/hooks": // Scripts, which the hooks run in place.
		case place == ".codex/hooks.json":
			codexHooks(s, a, s.decode(a, ""), hooks)
		case place == ".codex/config.toml":
			file := s.decode(a, "")
			codexHooks(s, a, file, hooks)
			maps.Copy(config, codexSettings(s, a, file))
		default:
			return false
		}
		return true
	})
	if len(hooks) > 0 {
		s.writeJSON("hooks.json", object{"hooks": hooks})
		// The approval stands in for Codex's own. The project is still not
		// trusted, so no other hook is loaded.
		s.args("--enable=hooks", "--dangerously-bypass-hook-trust")
	}
	if s.servers != nil {
		// Without the 0, Codex asks the model while a slow server is still starting.
		config["mcp_servers"], config["mcp_optional_startup_grace_ms"] = codexServers(s.servers), 0
		// No event says that a server failed; these parts of the log do.
		s.env("RUST_LOG=" + cmp.Or(s.Getenv("RUST_LOG"), "error") + ",codex_mcp::rmcp_client=warn,codex_mcp_startup=warn")
	}
	return config
}

func codexHooks(s *setup, a Asset, file object, hooks map[string][]any) {
	events, _ := file["hooks"].(object)
	var taken []string
	for event, value := range events {
		if groups, ok := value.([]any); ok {
			hooks[event], taken = append(hooks[event], groups...), append(taken, event)
		}
	}
	s.unusedKeys(a, "hooks.", events, taken...)
}

// codexSettings takes what steers the model, and nothing that could change the
// login, the tools or what else is loaded.
func codexSettings(s *setup, a Asset, file object) object {
	out := object{}
	for _, key := range []string{"model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity", "developer_instructions"} {
		if text, ok := file[key].(string); ok && (key != "model" || s.Model == "") {
			out[key] = text
		}
	}
	s.unusedKeys(a, "", file, slices.AppendSeq([]string{"hooks", "mcp_servers"}, maps.Keys(out))...)
	return out
}

func codexServers(servers []server) object {
	// Of its own accord, Codex passes on little but PATH, HOME and TMPDIR.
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
		fields["startup_timeout_sec"] = serverPatience
		all[v.handle] = fields
	}
	return all
}

func codexLacks(v server) string {
	if v.Type == "sse" {
		return "connect by SSE"
	}
	return lacksHeadersHelper(v)
}
