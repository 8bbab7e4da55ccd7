package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/assets"
	"agentflow/internal/base/fsutil"
)

// An Asset is a verified folder or file. Its name need not be unique.
type Asset struct {
	// Path is relative to the workspace. It also shows which agent's format the asset is in.
	Name, Kind, Path string
	// Copy is where Prepare reads the verified bytes. Root is where the worker
	// sees them, read-only.
	Copy, Root string
	// Servers is every MCP server that the asset declares.
	Servers []assets.Server
	// Optional is set for settings that grant nothing. The operator is not told when a CLI cannot
	// use them.
	Optional bool
}

type object = map[string]any

// lowerPath returns Path in lower case, which is how the adapters compare it. They match the whole
// path of settings, hooks and language servers, because the CLIs read those only at the top of the
// workspace.
func (a Asset) lowerPath() string { return strings.ToLower(a.Path) }

func (a Asset) isFolder() bool {
	info, err := os.Stat(a.Copy)
	return err == nil && info.IsDir()
}

func (a Asset) has(name string) bool {
	_, err := os.Stat(filepath.Join(a.Copy, name))
	return err == nil
}

// unused tells the operator that an asset, or a part of it, is not given to the CLI.
func (s *builder) unused(a Asset, format string, args ...any) {
	if !a.Optional {
		s.out.Unused = append(s.out.Unused, a.Path+": "+fmt.Sprintf(format, args...))
	}
}

// unusedKeys tells the operator which keys of a settings file are not given to the CLI. taken
// lists the keys that are given.
func (s *builder) unusedKeys(a Asset, prefix string, settings object, taken ...string) {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if key != "$schema" && !slices.Contains(taken, key) {
			keys = append(keys, prefix+key)
		}
	}
	if keys != nil {
		s.unused(a, "%s is not given %s", s.adapter.title, strings.Join(keys, ", "))
	}
}

// addAssets gives every asset to the CLI. It handles skills, plugins and MCP servers itself, since
// every CLI gets those. It passes each other asset to take, which reports whether this CLI knows
// the asset's format.
func (s *builder) addAssets(take func(Asset) bool) {
	// The folder exists even when empty, so that the worker cannot add a skill.
	s.check(s.state.Mkdir("skills", 0o700))
	s.protect("skills")
	for _, a := range s.Assets {
		if _, err := os.Stat(a.Copy); err != nil {
			s.check(err)
			continue
		}
		switch {
		case a.Kind == "skill":
			s.copySkill(a)
		case a.Kind == "mcp" && a.Servers == nil:
			s.unused(a, "it declares no MCP server")
		case a.Kind == "mcp":
		case a.Kind == "agent" && !writes(s.Role):
			s.unused(a, "only a writer has sub-agents")
		case a.Kind == "plugin" && a.isFolder():
			s.addPlugin(a)
		case take(a):
		case a.Servers != nil:
			s.unused(a, "%s is given only its MCP servers", s.adapter.title)
		default:
			s.unused(a, "%s does not load %s files from this location", s.adapter.title, a.Kind)
		}
		s.addServers(a)
	}
}

// uniqueName returns name in a form that is safe in a file name and in a tool name. It adds a
// number if the name is already used in this namespace. Names are compared without case, and with
// "-" equal to "_", because some CLIs and file systems do not tell them apart.
func (s *builder) uniqueName(space, name string) string {
	name = cmp.Or(strings.Trim(toolName(name), "_-"), "unnamed")
	key := func(name string) string { return space + "/" + strings.ToLower(strings.ReplaceAll(name, "-", "_")) }
	free := name
	for s.names[key(free)] > 0 {
		s.names[key(name)]++
		free = fmt.Sprint(name, "-", s.names[key(name)])
	}
	s.names[key(free)] = 1
	return free
}

// claimName reserves a name for a, and reports whether the name was free. If an earlier asset of
// the same sort has the name, it tells the operator that a is unused. It is for names that are
// written inside a verified file, which uniqueName cannot change.
func (s *builder) claimName(a Asset, sort, name string) bool {
	earlier, taken := s.declared[[2]string{sort, name}]
	if taken {
		s.unused(a, "%s loads only one %s called %q, and already has the one from %s",
			s.adapter.title, sort, name, earlier)
	} else {
		s.declared[[2]string{sort, name}] = a.Path
	}
	return !taken
}

// declaredName returns the name in a Markdown file's front matter, or else fallback. It scans line
// by line, because much real front matter is not valid YAML.
func (s *builder) declaredName(file, fallback string) string {
	text, opened := strings.CutPrefix(string(s.read(file)), "---")
	front, _, _ := strings.Cut(text, "\n---")
	for line := range strings.Lines(front) {
		if name, ok := strings.CutPrefix(line, "name:"); ok && opened {
			name, _, _ = strings.Cut(name, " #")
			return cmp.Or(strings.Trim(name, " \t\r\n\"'"), fallback)
		}
	}
	return fallback
}

// skillFolder returns an unused path for a skill in the user-level skills folder, which every CLI
// searches. file is the skill's SKILL.md. The result is "" if the CLI would ignore the skill
// because an earlier one declares the same name.
func (s *builder) skillFolder(a Asset, file, name string) string {
	if s.adapter.uniqueSkillNames && !s.claimName(a, "skill", s.declaredName(file, name)) {
		return ""
	}
	return filepath.Join("skills", s.uniqueName("skills", name))
}

func (s *builder) copySkill(a Asset) {
	file, inside := a.Copy, "SKILL.md"
	if a.isFolder() {
		file, inside = filepath.Join(a.Copy, "SKILL.md"), ""
	}
	if to := s.skillFolder(a, file, a.Name); to != "" {
		s.copy(a.Copy, filepath.Join(to, inside))
	}
}

// copyAgent copies a sub-agent into the user-level agents folder, unless its declared name is
// taken.
func (s *builder) copyAgent(a Asset, declared, ext string) {
	if s.claimName(a, "sub-agent", declared) {
		s.copy(a.Copy, filepath.Join("agents", s.uniqueName("agents", a.Name)+ext))
	}
}

// copyCommand copies a slash command into the folder to. It keeps the subfolders of
// .claude/commands, because they are part of the command's name.
func (s *builder) copyCommand(a Asset, to string) {
	if _, rest, ok := strings.Cut("/"+a.lowerPath(), "/.claude/commands/"); ok && filepath.IsLocal(rest) {
		to = filepath.Join(to, path.Dir(rest))
	}
	s.copy(a.Copy, filepath.Join(to, s.uniqueName(to, a.Name)+".md"))
}

// copy copies a verified file or folder into State, and marks the copy as read-only.
func (s *builder) copy(from, to string) {
	src, err := os.OpenRoot(filepath.Dir(from))
	if err != nil {
		s.check(err)
		return
	}
	defer src.Close()
	s.check(s.state.MkdirAll(filepath.Dir(to), 0o700))
	s.check(fsutil.Copy(src, filepath.Base(from), s.state, to))
	s.protect(to)
}

// read returns a verified file as UTF-8 without a byte order mark. A missing file reads as empty.
func (s *builder) read(file string) []byte {
	data, err := os.ReadFile(file)
	if !os.IsNotExist(err) {
		s.check(err)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	s.check(err)
	return data
}

// decode parses the file name in the asset's folder, or the asset itself if name is empty. The
// file is TOML, or JSON that may have comments.
func (s *builder) decode(a Asset, name string) (fields object) {
	data, shown := s.read(filepath.Join(a.Copy, name)), path.Join(a.Path, name)
	var err error
	if strings.EqualFold(path.Ext(shown), ".toml") {
		err = toml.Unmarshal(data, &fields)
	} else if len(bytes.TrimSpace(data)) > 0 {
		// The added newline ends a comment on the last line.
		if data, err = hujson.Standardize(append(data, '\n')); err == nil {
			err = json.Unmarshal(data, &fields)
		}
	}
	if err != nil {
		s.check(fmt.Errorf("%s: %w", shown, err))
	}
	return fields
}

// hooksIn returns the hooks of a settings file, unless the file switches them off.
func hooksIn(settings object) any {
	if settings["disableAllHooks"] == true {
		return nil
	}
	return settings["hooks"]
}
