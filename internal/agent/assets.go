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
	// Path is relative to the workspace, and tells whose dialect the asset is in.
	Name, Kind, Path string
	// Copy is where Prepare reads the verified bytes. Root is where the worker
	// sees them, read-only.
	Copy, Root string
	// Servers is every MCP server that the asset declares.
	Servers []assets.Server
	// Optional is set for settings that grant nothing. What a CLI cannot take
	// of them is not worth a word.
	Optional bool
}

type object = map[string]any

// place is Path as the adapters compare it. Settings, hooks and language
// servers count only at the top of the workspace, as they would for the CLI.
func (a Asset) place() string { return strings.ToLower(a.Path) }

func (a Asset) isFolder() bool {
	info, err := os.Stat(a.Copy)
	return err == nil && info.IsDir()
}

func (a Asset) has(name string) bool {
	_, err := os.Stat(filepath.Join(a.Copy, name))
	return err == nil
}

// unused tells the operator of something that is not handed over.
func (s *setup) unused(a Asset, format string, args ...any) {
	if !a.Optional {
		s.out.Unused = append(s.out.Unused, a.Path+": "+fmt.Sprintf(format, args...))
	}
}

// unusedKeys reports the keys of a settings file other than those taken.
func (s *setup) unusedKeys(a Asset, prefix string, settings object, taken ...string) {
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

// handOver offers each asset to take, which reports whether it knows the
// dialect. Skills and MCP servers go to every CLI.
func (s *setup) handOver(take func(Asset) bool) {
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
			s.unused(a, "%s takes no %s file from this place", s.adapter.title, a.Kind)
		}
		s.addServers(a)
	}
}

// unique returns name in a form that is safe as a file's name and in a tool's,
// and that nothing else in this space has, however a CLI or a disk folds it.
func (s *setup) unique(space, name string) string {
	name = cmp.Or(strings.Trim(strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name), "_-"), "unnamed")
	key := func(name string) string { return space + "/" + strings.ToLower(strings.ReplaceAll(name, "-", "_")) }
	free := name
	for s.names[key(free)] > 0 {
		s.names[key(name)]++
		free = fmt.Sprint(name, "-", s.names[key(name)])
	}
	s.names[key(free)] = 1
	return free
}

// first reports whether no earlier asset of this sort has the name. It is for
// names that stand in the verified bytes, where they cannot be changed.
func (s *setup) first(a Asset, sort, name string) bool {
	earlier, taken := s.declared[[2]string{sort, name}]
	if taken {
		s.unused(a, "%s takes one %s called %q, and has that of %s", s.adapter.title, sort, name, earlier)
	} else {
		s.declared[[2]string{sort, name}] = a.Path
	}
	return !taken
}

// declaredName returns the name in a Markdown file's front matter, or else
// fallback. It reads lines, since much real front matter is not valid YAML.
func (s *setup) declaredName(file, fallback string) string {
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

// skillFolder returns a new place among the user's own skills, where all three
// CLIs look, or "" if the CLI would pass over the skill that file defines.
func (s *setup) skillFolder(a Asset, file, name string) string {
	if s.adapter.oneSkillOfAName && !s.first(a, "skill", s.declaredName(file, name)) {
		return ""
	}
	return filepath.Join("skills", s.unique("skills", name))
}

func (s *setup) copySkill(a Asset) {
	file, inside := a.Copy, "SKILL.md"
	if a.isFolder() {
		file, inside = filepath.Join(a.Copy, "SKILL.md"), ""
	}
	if to := s.skillFolder(a, file, a.Name); to != "" {
		s.copy(a.Copy, filepath.Join(to, inside))
	}
}

// copyAgent puts a sub-agent among the user's own.
func (s *setup) copyAgent(a Asset, declared, ext string) {
	if s.first(a, "sub-agent", declared) {
		s.copy(a.Copy, filepath.Join("agents", s.unique("agents", a.Name)+ext))
	}
}

// copyCommand keeps the folders beneath .claude/commands, which are part of a command's name.
func (s *setup) copyCommand(a Asset, to string) {
	if _, rest, ok := strings.Cut("/"+a.place(), "/.claude/commands/"); ok && filepath.IsLocal(rest) {
		to = filepath.Join(to, path.Dir(rest))
	}
	s.copy(a.Copy, filepath.Join(to, s.unique(to, a.Name)+".md"))
}

func (s *setup) copy(from, to string) {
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

// read returns a verified file as UTF-8 without a byte order mark. A missing one is empty.
func (s *setup) read(file string) []byte {
	data, err := os.ReadFile(file)
	if !os.IsNotExist(err) {
		s.check(err)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	s.check(err)
	return data
}

// decode reads one of a's files as TOML, or as JSON that may have comments.
// With no name, it reads a itself.
func (s *setup) decode(a Asset, name string) (fields object) {
	data, shown := s.read(filepath.Join(a.Copy, name)), path.Join(a.Path, name)
	var err error
	if strings.EqualFold(path.Ext(shown), ".toml") {
		err = toml.Unmarshal(data, &fields)
	} else if len(bytes.TrimSpace(data)) > 0 {
		// A comment on the last line needs its end.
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
