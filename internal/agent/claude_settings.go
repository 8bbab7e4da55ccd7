package agent

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/platform"
	"agentflow/internal/git"
)

const (
	claudeSharedFile = ".claude/settings.json"
	claudeLocalFile  = ".claude/" + catalog.PersonalSettings
	anthropicURL     = "https://api.anthropic.com"
)

// claudeReadSettings reads Claude Code's files. From the lowest rank to the highest, they are
// .claude.json, the user's settings, the project's shared and local settings, and an
// administrator's. A variable that one of them sets overrides the environment.
func claudeReadSettings(s *Settings) error {
	dir := filepath.Join(s.system, "etc/claude-code")
	if platform.OS == "darwin" {
		dir = filepath.Join(s.system, "Library/Application Support/ClaudeCode")
	}
	dropIns, _ := filepath.Glob(filepath.Join(dir, "managed-settings.d", "*.json")) // The pattern is valid.
	own, err := s.ownFiles(append([]string{
		loginPath(s.environ, "CLAUDE_CONFIG_DIR", "", ".claude.json"), homeFile(s.environ, catalog.Claude, "settings.json"),
		filepath.Join(dir, "managed-settings.json"),
	}, dropIns...)...)
	if err != nil {
		return err
	}
	global, user, managed := own[0], own[1], own[2:]
	shared, local := projectFile(s.workspace, claudeSharedFile), projectFile(s.workspace, claudeLocalFile)

	for _, file := range own {
		for name, value := range scalars(table(file.fields, "env")) {
			s.variables[name] = setting{value, file.name}
		}
	}
	copyTexts(s.own, global.fields, "primaryApiKey")
	for _, file := range own[1:] {
		copyTexts(s.own, file.fields, "apiKeyHelper")
	}
	claudeModelSettings(s.below, user.fields)
	aboveEnv := map[string]string{}
	for _, file := range append([]settingsFile{local}, managed...) {
		claudeModelSettings(s.above, file.fields)
		maps.Copy(aboveEnv, scalars(table(file.fields, "env")))
	}
	maps.DeleteFunc(aboveEnv, func(name, _ string) bool { return !slices.Contains(claudeModelVariables(), name) })
	s.above["env"] = aboveEnv

	for _, file := range []settingsFile{user, shared, local} {
		s.off.addClaude(file)
	}
	if slices.ContainsFunc(managed, func(f settingsFile) bool { return f.fields["allowManagedMcpServersOnly"] == true }) {
		s.off.allowed, s.off.allowedBy = nil, ""
	}
	for _, file := range managed {
		s.off.addClaude(file)
	}
	// /mcp and the question about a project's servers save their answers here, under the repository's top.
	projects := []string{s.workspace}
	if repo, _ := git.Discover(cmp.Or(s.workspace, "/")); repo != nil { // Preflight reports a repository that cannot be used.
		projects = append(projects, repo.Top, repo.Home())
	}
	for _, project := range projects {
		answers := table(table(global.fields, "projects"), project)
		s.off.addNames(global.name, slices.Concat(texts(answers["disabledMcpjsonServers"]), texts(answers["disabledMcpServers"])))
	}

	s.conflicts = claudeConflicts(s, []settingsFile{shared, local}, managed)
	return nil
}

// claudeModelSettings copies the settings that choose the model, and returns their keys. It leaves
// out an unknown level of effort, for which Claude could skip the whole file.
func claudeModelSettings(to, from object) []string {
	keys := []string{"model"}
	if slices.Contains([]string{"low", "medium", "high", "xhigh"}, text(from, "effortLevel")) {
		keys = append(keys, "effortLevel")
	}
	copyTexts(to, from, keys...)
	return slices.DeleteFunc(keys, func(key string) bool { return text(from, key) == "" })
}

// claudeModelVariables returns the variables that choose the model, or fit requests to a gateway.
// None holds a secret.
func claudeModelVariables() []string {
	return []string{
		"ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_MODEL", "ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL",
		"ANTHROPIC_DEFAULT_FABLE_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL",
		"CLAUDE_CODE_EFFORT_LEVEL", "MAX_THINKING_TOKENS", "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "CLAUDE_CODE_MAX_CONTEXT_TOKENS",
		"ANTHROPIC_BETAS", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "DISABLE_PROMPT_CACHING", "API_TIMEOUT_MS",
	}
}

// claudeConflicts compares the host and the credential in the project's files with the operator's.
// A project cannot be allowed to choose them. But to ignore its choice in silence would send the
// key and the code to a host that the operator's own CLI does not use.
func claudeConflicts(s *Settings, project, managed []settingsFile) (out finding.List) {
	for _, name := range append([]string{"ANTHROPIC_BASE_URL"}, catalog.Find(catalog.Claude).Credentials...) {
		var wanted setting
		for _, file := range project {
			if value, ok := scalars(table(file.fields, "env"))[name]; ok {
				wanted = setting{value, file.name}
			}
		}
		overruled := slices.ContainsFunc(managed, func(f settingsFile) bool { return table(f.fields, "env")[name] != nil })
		if wanted.file == "" || overruled || claudeMeaning(name, wanted.value) == claudeMeaning(name, s.Getenv(name)) {
			continue
		}
		next := "if you trust the value, give " + name + " the same one in your environment or in ~/.claude/settings.json; or else remove it"
		if wanted.file == claudeSharedFile {
			next += ", or add the file to hide"
		}
		out = append(out, finding.Finding{
			Code: finding.ProviderSettingsConflict, Path: wanted.file, Next: next,
			Problem: "sets " + name + " differently from your own settings, and a project may not choose the model's host or the credential",
		})
	}
	// A helper in the shared file is left out with a notice, like its other unused settings. One in
	// the local file is the operator's own choice for this project.
	const helper = "apiKeyHelper"
	for _, file := range project {
		overruled := slices.ContainsFunc(managed, func(f settingsFile) bool { return text(f.fields, helper) != "" })
		if wanted := text(file.fields, helper); file.name == claudeLocalFile && wanted != "" && wanted != text(s.own, helper) && !overruled {
			out = append(out, finding.Finding{
				Code: finding.ProviderSettingsConflict, Path: file.name,
				Problem: "sets " + helper + " differently from your own settings, and a project may not choose the credential",
				Next:    "if you trust the command, set the same one in ~/.claude/settings.json; or else remove it",
			})
		}
	}
	return out
}

// claudeMeaning returns the same text for values of a variable that mean the same.
func claudeMeaning(name, value string) string {
	switch value = strings.TrimSpace(value); {
	case name == "ANTHROPIC_BASE_URL":
		return strings.TrimRight(cmp.Or(value, anthropicURL), "/")
	case claudeCloudSwitch(name) && isOn(value):
		return "on"
	case claudeCloudSwitch(name):
		return ""
	}
	return value
}

// claudeCloudSwitch reports whether a variable selects a cloud service, which signs requests in its own way.
func claudeCloudSwitch(name string) bool {
	return strings.HasPrefix(name, "CLAUDE_CODE_USE_") && slices.Contains(catalog.Find(catalog.Claude).Credentials, name)
}

// claudeReroutes reports whether a variable could take Claude's requests past the broker. It goes
// by the words in the name, so that it also covers the switches that later releases add.
func claudeReroutes(name string) bool {
	if slices.Contains(claudeModelVariables(), name) || name == "ANTHROPIC_CUSTOM_HEADERS" {
		return false
	}
	words := strings.Split(strings.TrimLeft(strings.ToUpper(name), "_"), "_")
	routing := func(word string) bool {
		return slices.Contains(strings.Fields("USE URL HOST PROXY SOCKET GATEWAY PROVIDER REMOTE AUTH OAUTH TOKEN KEY CREDS"), word)
	}
	switch words[0] {
	case "ANTHROPIC":
		return true
	case "CLAUDE":
		return slices.ContainsFunc(words, routing)
	case "HTTP", "HTTPS", "ALL", "NO":
		return len(words) == 2 && words[1] == "PROXY"
	}
	return false
}
