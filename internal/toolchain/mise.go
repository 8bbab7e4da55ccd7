package toolchain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"agentflow/internal/base/fsutil"
)

// miseFiles are patterns for the files in a folder from which mise may take versions.
var miseFiles = []string{
	"mise*.toml", ".mise*.toml", "mise*.lock", ".tool-versions", ".nvmrc", ".*-version",
	"mise/config*.toml", ".mise/config*.toml", ".config/mise*.toml", ".config/mise/config*.toml", ".config/mise/conf.d/*.toml",
}

// miseBehind returns the mise to which the shims in a folder link, or "".
func (h host) miseBehind(shims string) string {
	for _, d := range listing(shims) {
		if file, err := fsutil.Canonical(shims + "/" + d.Name()); err == nil && filepath.Base(file) == "mise" && len(h.shown(file)) > 0 {
			return file
		}
	}
	return ""
}

// mise is the version manager of that name, whose data folder is root.
type mise struct {
	host          host
	program, root string
}

// choose asks mise for its choice in dir. A project's settings can make mise run commands, so
// mise is asked in a temporary folder, with copies that hold only the names and versions of installed tools.
func (m mise) choose(ctx context.Context, dir string) (c choice) {
	temp, err := os.MkdirTemp("", "agentflow-mise-")
	if err != nil {
		return choice{doubt: err}
	}
	defer os.RemoveAll(temp)
	copies := miseCopier{installs: m.root + "/installs"}
	at := copies.copyAbove(dir, temp+"/project")
	env := []string{
		"MISE_DATA_DIR=" + m.root, "MISE_STATE_DIR=" + temp + "/state", "MISE_TRUSTED_CONFIG_PATHS=" + temp, "MISE_CEILING_PATHS=" + temp,
		"MISE_OFFLINE=1", "MISE_AUTO_INSTALL=0", "MISE_NO_HOOKS=1", "MISE_NO_ENV=1",
	}
	bins, binsErr := m.host.run(ctx, at, env, m.program, "bin-paths")
	out, listErr := m.host.run(ctx, at, env, m.program, "ls", "--current", "--json")
	var tools map[string][]struct {
		Version   string
		Installed bool
	}
	if err := errors.Join(binsErr, listErr); err != nil || json.Unmarshal(out, &tools) != nil {
		return choice{doubt: versionUnknown("mise did not say which versions it selects", "correct what `mise ls --current` reports")}
	}
	c.bins, c.doubt = m.host.shown(strings.Split(strings.TrimSpace(string(bins)), "\n")...), copies.doubt
	for tool, versions := range tools {
		for _, v := range versions {
			if !v.Installed && v.Version != "system" && copies.installed(tool) {
				c.doubt = versionUnknown(fmt.Sprintf("mise selects %.100q of %.100q, which is not installed", v.Version, tool), "run `mise install` in the project")
			}
		}
	}
	return c
}

// A miseCopier copies mise's files without what could run a command or download anything.
type miseCopier struct {
	installs string
	// doubt is set if something that selects a version was left out.
	doubt error
}

// copyAbove copies the files in dir and above it into folders that are nested in to, and returns the innermost.
func (m *miseCopier) copyAbove(dir, to string) string {
	_ = os.Mkdir(to, 0o700) // Then mise cannot be run.
	for _, above := range slices.Backward(upFrom(dir)) {
		to += "/d"
		_ = os.Mkdir(to, 0o700)
		for _, pattern := range miseFiles {
			if above == inHome(".") && strings.HasPrefix(pattern, ".config/mise/") {
				continue // mise reads the global settings itself.
			}
			rels, _ := fs.Glob(os.DirFS(above), pattern) // The patterns are constants.
			for _, rel := range rels {
				file := filepath.Join(to, rel)
				if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, m.reduce(filepath.Join(above, rel)), 0o600)); err != nil {
					m.doubt = err
				}
			}
		}
	}
	return to
}

// reduce returns the part of a file that names installed tools and their versions.
func (m *miseCopier) reduce(file string) []byte {
	if ext := filepath.Ext(file); ext != ".toml" && ext != ".lock" {
		return m.reduceLines(file)
	}
	var config struct {
		Tools    map[string]any
		Settings struct {
			Idiomatic []string `toml:"idiomatic_version_file_enable_tools"`
			Lockfile  *bool
		}
	}
	if toml.Unmarshal([]byte(text(file)), &config) != nil {
		m.doubt = versionUnknown(file+" cannot be read as mise's settings", "correct what `mise ls --current` reports")
		return nil
	}
	tools, settings := map[string]any{}, map[string]any{}
	for tool, value := range config.Tools {
		if !m.installed(tool) {
			continue
		}
		if version := m.version(file, value); version != nil {
			tools[tool] = version
		}
	}
	if config.Settings.Idiomatic != nil {
		settings["idiomatic_version_file_enable_tools"] = slices.DeleteFunc(config.Settings.Idiomatic, func(tool string) bool { return !m.installed(tool) })
	}
	if config.Settings.Lockfile != nil {
		settings["lockfile"] = *config.Settings.Lockfile
	}
	kept := map[string]any{"tools": tools}
	if len(settings) > 0 {
		kept["settings"] = settings
	}
	data, _ := toml.Marshal(kept) // It holds only strings, lists and tables.
	return data
}

// reduceLines is reduce for .tool-versions, and for a file such as .nvmrc that holds only a version.
func (m *miseCopier) reduceLines(file string) (kept []byte) {
	for _, words := range versionLines(file) {
		plain := !slices.ContainsFunc(words, func(word string) bool { return !plainVersion(word) })
		if filepath.Base(file) == ".tool-versions" {
			plain = m.installed(words[0]) && !slices.ContainsFunc(words[1:], func(word string) bool { return m.version(file, word) == nil })
		}
		if plain {
			kept = append(kept, strings.Join(words, " ")+"\n"...)
		}
	}
	return kept
}

// version returns a tool's version, list of versions or table without anything but the versions. It returns nil if one is not plain.
func (m *miseCopier) version(file string, value any) any {
	switch value := value.(type) {
	case string:
		if plainVersion(value) {
			return value
		}
	case map[string]any:
		if version, ok := value["version"].(string); ok && plainVersion(version) {
			return map[string]any{"version": version}
		}
	case []any:
		var all []any
		for _, member := range value {
			all = append(all, m.version(file, member))
		}
		if all != nil && !slices.Contains(all, nil) {
			return all
		}
	}
	m.doubt = versionUnknown(file+" gives a tool's version as a template or a path, which agentflow does not follow", "write the version itself")
	return nil
}

// installed reports whether some version of a tool, such as node or npm:prettier, is installed.
func (m *miseCopier) installed(tool string) bool {
	if name, old := map[string]string{"nodejs": "node", "golang": "go"}[tool]; old {
		tool = name
	}
	folder := strings.NewReplacer(":@", "-", ":", "-", "/", "-", ".", "-", "_", "-").Replace(strings.TrimPrefix(tool, "core:"))
	return safeWord(folder) && fsutil.Exists(m.installs+"/"+strings.ToLower(folder))
}

// plainVersion reports whether a version is a name such as 20, lts/iron or prefix:1.2.
func plainVersion(version string) bool {
	version = strings.TrimPrefix(strings.TrimPrefix(version, "prefix:"), "lts/")
	return version == "*" || safeWord(version) && version[0] != '.' && !strings.Contains(version, "/")
}
