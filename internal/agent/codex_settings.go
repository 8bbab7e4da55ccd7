package agent

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/agent/catalog"
)

const codexProjectFile = ".codex/config.toml"

// codexModelKeys returns the settings that choose and tune the model.
func codexModelKeys() []string {
	return []string{"model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity"}
}

// codexReadSettings reads Codex's files. From the lowest rank to the highest, they are the
// system's, the user's, the project's and an administrator's.
func codexReadSettings(s *Settings) error {
	own, err := s.ownFiles(
		filepath.Join(s.system, "etc/codex/config.toml"), homeFile(s.environ, catalog.Codex, "config.toml"),
		filepath.Join(s.system, "etc/codex/managed_config.toml"))
	if err != nil {
		return err
	}
	for _, file := range own {
		mergeTables(s.own, file.fields)
	}
	copyTexts(s.below, s.own, codexModelKeys()...)
	copyTexts(s.above, own[2].fields, codexModelKeys()...)
	for _, file := range []settingsFile{own[0], own[1], projectFile(s.workspace, codexProjectFile), own[2]} {
		s.off.addCodex(file)
	}
	dotenv := homeFile(s.environ, catalog.Codex, ".env")
	data, _ := readFile(os.OpenFile, dotenv) // Codex too goes on without it.
	if len(data) > 0 {
		if err := s.checkOutsideWorkspace(dotenv); err != nil {
			return err
		}
	}
	for name, value := range parseDotenv(string(data)) {
		if !strings.HasPrefix(strings.ToUpper(name), "CODEX_") { // Codex does not take these from the file.
			s.variables[name] = setting{value, dotenv}
		}
	}
	return nil
}

// mergeTables copies from into to, and merges the tables that both have.
func mergeTables(to, from object) {
	for key, value := range from {
		if inner, ok := value.(object); ok {
			merged := object{}
			maps.Copy(merged, table(to, key))
			mergeTables(merged, inner)
			value = merged
		}
		to[key] = value
	}
}

// parseDotenv reads lines of the form NAME=value. A value may be quoted, and is not expanded.
func parseDotenv(data string) map[string]string {
	out := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(data, "\ufeff")) {
		name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !ok || name == "" || name[0] == '#' {
			continue
		}
		if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else {
			value, _, _ = strings.Cut(value, " #")
		}
		out[name] = value
	}
	return out
}
