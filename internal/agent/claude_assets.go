package agent

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// claudeAssets gives the assets to Claude Code, and returns the content of the user-level
// settings.json, which holds the operator's choice of model and the project's approved settings.
// Those cannot change the variables in fixed.
func claudeAssets(s *builder, fixed []string) (settings object) {
	settings = object{}
	maps.Copy(settings, s.Settings.below)
	s.addAssets(func(a Asset) bool {
		switch assetPath := a.lowerPath(); {
		case a.Kind == "command":
			s.copyCommand(a, "commands")
		case a.Kind == "agent" && path.Ext(assetPath) == ".md" && !strings.Contains("/"+assetPath, "/.github/agents/"):
			s.copyAgent(a, s.declaredName(a.Copy, a.Name), ".md")
		case assetPath == claudeSharedFile:
			maps.Copy(settings, claudeSettings(s, a, fixed))
		case assetPath == ".claude/hooks": // Scripts, which the settings run in place.
		case assetPath == ".lsp.json":
			s.writeJSON(ownPlugin+"/.lsp.json", s.decode(a, ""))
		default:
			return false
		}
		return true
	})
	s.addOwnPlugin()
	if s.servers != nil {
		// With --strict-mcp-config, Claude starts only these servers, and none from a plugin.
		s.args("--mcp-config=" + s.writeServers(func(v server, fields object) {
			if v.HeadersHelper != "" {
				fields["headersHelper"] = v.HeadersHelper
			}
		}))
		if s.Getenv("MCP_TIMEOUT") == "" {
			s.env(fmt.Sprint("MCP_TIMEOUT=", serverStartSeconds*1000))
		}
	}
	return settings
}

// claudeSettings returns the part of a project's settings file that Claude Code may use. Settings
// that would fetch plugins or replace the login are left out.
//
// Claude silently skips a whole settings file if one value has the wrong type, so values of the
// wrong type are left out too. Hooks are moved to a plugin, because Claude reports mistakes there.
func claudeSettings(s *builder, a Asset, fixed []string) object {
	file, out := s.decode(a, ""), object{}
	taken := []string{
		"hooks", "disableAllHooks",
		// Every approved server starts, unless one of these switches it off.
		"disabledMcpjsonServers", "deniedMcpServers", "allowedMcpServers", "enabledMcpjsonServers", "enableAllProjectMcpServers",
	}
	if hooks := hooksIn(file); hooks != nil {
		s.writeJSON(ownPlugin+"/hooks/hooks.json", object{"hooks": hooks})
	}
	taken = append(taken, claudeModelSettings(out, file)...)
	if env, ok := file["env"].(object); ok {
		out["env"] = claudeEnv(s, a, env, fixed)
		taken = append(taken, "env")
	}
	if permissions, ok := file["permissions"].(object); ok {
		// The allow list needs no copying, since everything that is not denied is already allowed.
		known := []string{"allow"}
		notString := func(rule any) bool { _, ok := rule.(string); return !ok }
		if deny, ok := permissions["deny"].([]any); ok && !slices.ContainsFunc(deny, notString) {
			out["permissions"] = object{"deny": deny}
			known = append(known, "deny")
		}
		s.unusedKeys(a, "permissions.", permissions, known...)
		taken = append(taken, "permissions")
	}
	s.unusedKeys(a, "", file, taken...)
	return out
}

// claudeEnv returns the env of a settings file as strings, without the variables that agentflow
// controls. With a broker, those include all that could take requests past it.
func claudeEnv(s *builder, a Asset, env object, fixed []string) map[string]string {
	out := scalars(env)
	var taken []string
	for name, value := range out {
		if s.Login == nil || !claudeReroutes(name) {
			continue
		}
		delete(out, name)
		if claudeMeaning(name, value) == claudeMeaning(name, s.Settings.Getenv(name)) {
			taken = append(taken, name) // The broker has the same value from the operator.
		}
	}
	for _, variable := range slices.Concat(fixed, []string{"CLAUDE_CODE_ENABLE_TELEMETRY", dollar}) {
		name, _, _ := strings.Cut(variable, "=")
		delete(out, name)
	}
	s.unusedKeys(a, "env.", env, slices.AppendSeq(taken, maps.Keys(out))...)
	return out
}

func claudeUnsupported(v server) string {
	if len(v.Tools) > 0 || len(v.DisabledTools) > 0 {
		return "limit the server to a list of tools"
	}
	return ""
}
