package agent

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// claudeAssets hands over the assets, and returns what an approved settings
// file adds to the user's settings. The variables in fixed keep their values.
func claudeAssets(s *setup, fixed []string) (settings object) {
	settings = object{}
	s.handOver(func(a Asset) bool {
		switch place := a.place(); {
		case a.Kind == "command":
			s.copyCommand(a, "commands")
		case a.Kind == "agent" && path.Ext(place) == ".md" && !strings.Contains("/"+place, "/.github/agents/"):
			s.copyAgent(a, s.declaredName(a.Copy, a.Name), ".md")
		case place == ".claude/settings.json":
			settings = claudeSettings(s, a, fixed)
		case place == ".claude/hooks": // Scripts, which the settings run in place.
		case place == ".lsp.json":
			s.writeJSON(ownPlugin+"/.lsp.json", s.decode(a, ""))
		default:
			return false
		}
		return true
	})
	s.addOwnPlugin()
	if s.servers != nil {
		// With --strict-mcp-config, these are the only ones, even for a plugin.
		s.args("--mcp-config=" + s.writeServers(func(v server, fields object) {
			if v.HeadersHelper != "" {
				fields["headersHelper"] = v.HeadersHelper
			}
		}))
		if s.Getenv("MCP_TIMEOUT") == "" {
			s.env(fmt.Sprint("MCP_TIMEOUT=", serverPatience*1000))
		}
	}
	return settings
}

// claudeSettings takes only values of the right type, since Claude skips a
// whole settings file in silence for one that is wrong. Hooks go in a plugin,
// where it reports a mistake. What would fetch plugins or replace the login stays out.
func claudeSettings(s *setup, a Asset, fixed []string) object {
	file, out := s.decode(a, ""), object{}
	taken := []string{"hooks", "disableAllHooks"}
	if hooks := hooksIn(file); hooks != nil {
		s.writeJSON(ownPlugin+"/hooks/hooks.json", object{"hooks": hooks})
	}
	if model, ok := file["model"].(string); ok && s.Model == "" {
		out["model"], taken = model, append(taken, "model")
	}
	if env, ok := file["env"].(object); ok {
		out["env"], taken = claudeEnv(s, a, env, fixed), append(taken, "env")
	}
	if permissions, ok := file["permissions"].(object); ok {
		known := []string{"allow"} // All that is not denied is allowed already.
		if deny, ok := permissions["deny"].([]any); ok && !slices.ContainsFunc(deny, func(rule any) bool { _, ok := rule.(string); return !ok }) {
			out["permissions"], known = object{"deny": deny}, append(known, "deny")
		}
		s.unusedKeys(a, "permissions.", permissions, known...)
		taken = append(taken, "permissions")
	}
	s.unusedKeys(a, "", file, taken...)
	return out
}

func claudeEnv(s *setup, a Asset, env object, fixed []string) map[string]string {
	out := map[string]string{}
	for name, value := range env {
		switch value := value.(type) {
		case string:
			out[name] = value
		case bool, float64:
			out[name] = s.jsonText(value)
		}
	}
	for _, variable := range slices.Concat(fixed, []string{"CLAUDE_CODE_ENABLE_TELEMETRY", dollar}) {
		name, _, _ := strings.Cut(variable, "=")
		delete(out, name)
	}
	s.unusedKeys(a, "env.", env, slices.Collect(maps.Keys(out))...)
	return out
}

func claudeLacks(v server) string {
	if len(v.Tools) > 0 {
		return "keep it to a list of tools"
	}
	return ""
}
