package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// Settings are what a CLI would take from its settings files if the operator ran it by hand: the
// gateway, the model, and the MCP servers that are switched off. They stay in the launcher. A
// worker gets only the choice of model.
//
// Only the operator's own files can say where a credential goes. A file in the project can choose
// a model, and can switch a server off.
type Settings struct {
	adapter *Adapter
	// environ reads the operator's environment. workspace is "" if there is no project.
	environ   func(string) string
	workspace string
	// system is the top of the file system, under which an administrator's files are.
	system string

	// variables are set by the operator's files, and override environ.
	variables map[string]setting
	// own holds the operator's other settings that bear on the login.
	own object
	// below and above choose the model. The project's approved settings rank between the two.
	below, above object
	// off are the CLI's own switches for MCP servers.
	off serverSwitches
	// conflicts are the project's settings with which the CLI would use another host or credential.
	conflicts finding.List
}

// A setting is a value, and the file that sets it.
type setting struct{ value, file string }

// mockVariable marks an environment from MockLogin, for which no settings file is read.
const mockVariable = "AGENTFLOW_MOCK_LOGIN"

// ReadSettings reads the CLI's settings as they apply in workspace, which may be "".
func (a *Adapter) ReadSettings(getenv func(string) string, workspace string) (*Settings, error) {
	return a.readSettings(getenv, workspace, "/")
}

func (a *Adapter) readSettings(getenv func(string) string, workspace, system string) (*Settings, error) {
	s := &Settings{
		adapter: a, environ: getenv, workspace: workspace, system: system,
		variables: map[string]setting{}, own: object{}, below: object{}, above: object{},
	}
	if getenv(mockVariable) != "" {
		return s, nil
	}
	return s, a.settings(s)
}

// Getenv returns the value that a variable has for the operator's CLI.
func (s *Settings) Getenv(name string) string {
	if set, ok := s.variables[name]; ok {
		return strings.TrimSpace(set.value)
	}
	return strings.TrimSpace(s.environ(name))
}

// origin returns a variable's name, and the file that sets it if there is one.
func (s *Settings) origin(name string) string {
	if set, ok := s.variables[name]; ok {
		return name + " in " + set.file
	}
	return name
}

// Conflicts returns a finding for each setting of the project with which the CLI would use another
// host or credential than the broker does. A file for which ignored is true does not count.
func (s *Settings) Conflicts(ignored func(rel string) bool) (out finding.List) {
	for _, f := range s.conflicts {
		if f.Path == claudeLocalFile || !ignored(f.Path) { // The operator's local file is always hidden.
			out = append(out, f)
		}
	}
	return out
}

// A settingsFile is a parsed file. A file that is missing has no fields.
type settingsFile struct {
	// name is what messages call the file.
	name   string
	fields object
	// commented is set for JSON that has comments or trailing commas.
	commented bool
}

// maxSettingsBytes has room for ~/.claude.json, which grows with each project.
const maxSettingsBytes = 64 << 20

// readSettingsFile parses a TOML file, or a JSON file that may have comments. The error never
// quotes the file, which may hold a key.
func readSettingsFile(path string) (settingsFile, error) {
	out := settingsFile{name: path}
	file, _, err := fsutil.OpenRegular(os.OpenFile, path)
	if fsutil.Absent(err) {
		return out, nil
	}
	if err != nil {
		return out, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSettingsBytes))
	if err != nil {
		return out, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if filepath.Ext(path) == ".toml" {
		err = toml.Unmarshal(data, &out.fields)
	} else if len(bytes.TrimSpace(data)) > 0 && json.Unmarshal(data, &out.fields) != nil {
		out.commented = true
		if data, err = hujson.Standardize(append(data, '\n')); err == nil {
			err = json.Unmarshal(data, &out.fields)
		}
	}
	if err != nil {
		return settingsFile{name: path}, errSyntax
	}
	return out, nil
}

var errSyntax = errors.New("its syntax is wrong")

// ownFiles reads the operator's files at these paths. A path may be "". It refuses a file that it
// cannot read, since that file may name a gateway.
func (s *Settings) ownFiles(paths ...string) (files []settingsFile, err error) {
	for _, path := range paths {
		file, err := readSettingsFile(path)
		if err == nil && file.commented && s.adapter.name == catalog.Claude {
			err = errSyntax // Claude skips such a file without a word.
		}
		if err != nil {
			return nil, finding.Finding{
				Code: finding.ProviderSettingsInvalid, Path: path,
				Problem: "these settings of " + s.adapter.title + " cannot be read: " + err.Error(), Next: "correct the file, or remove it",
			}
		}
		choosesLogin := func(key string) bool { return file.fields[key] != nil }
		if slices.ContainsFunc(strings.Fields("env apiKeyHelper primaryApiKey model_provider model_providers openai_base_url"), choosesLogin) {
			if err := s.checkOutsideWorkspace(path); err != nil {
				return nil, err
			}
		}
		files = append(files, file)
	}
	return files, nil
}

// checkOutsideWorkspace refuses one of the operator's files that leads into or through the
// workspace, as it may in a repository of dotfiles. A worker could choose the host in such a file.
func (s *Settings) checkOutsideWorkspace(path string) error {
	file, links, err := fsutil.Resolve(path)
	inside := func(p string) bool { return s.workspace != "" && fsutil.Within(s.workspace, p) }
	if err != nil || !slices.ContainsFunc(append(links, file), inside) {
		return err
	}
	return finding.Finding{
		Code: finding.ProviderSettingsInvalid, Path: path,
		Problem: "these settings can choose the model's host and credential, but are inside the project, where a worker could change them",
		Next:    "point " + catalog.Find(s.adapter.name).HomeVariable + " at a copy outside the project",
	}
}

// projectFile reads a file of the workspace. One that cannot be read has no fields: the asset gate
// reports it, unless it is hidden.
func projectFile(workspace, rel string) settingsFile {
	if workspace == "" {
		return settingsFile{name: rel}
	}
	file, _ := readSettingsFile(filepath.Join(workspace, rel))
	return settingsFile{name: rel, fields: file.fields}
}

// text returns the string at key, or "".
func text(fields object, key string) string {
	value, _ := fields[key].(string)
	return value
}

// table returns the table at key, or nil.
func table(fields object, key string) object {
	value, _ := fields[key].(object)
	return value
}

// texts returns the strings in a list.
func texts(list any) (out []string) {
	items, _ := list.([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			out = append(out, text)
		}
	}
	return out
}

// scalars returns a table's strings, numbers and booleans as text.
func scalars(fields object) map[string]string {
	out := map[string]string{}
	for name, value := range fields {
		switch value := value.(type) {
		case string:
			out[name] = value
		case bool, int64:
			out[name] = fmt.Sprint(value)
		case float64:
			out[name] = strconv.FormatFloat(value, 'f', -1, 64)
		}
	}
	return out
}

// copyTexts copies the strings at keys from one table to another.
func copyTexts(to, from object, keys ...string) {
	for _, key := range keys {
		if value := text(from, key); value != "" {
			to[key] = value
		}
	}
}

// isOn reports whether a variable's value switches something on.
func isOn(value string) bool {
	value = cmp.Or(strings.ToLower(strings.TrimSpace(value)), "0")
	return value != "0" && value != "false" && value != "no" && value != "off"
}
