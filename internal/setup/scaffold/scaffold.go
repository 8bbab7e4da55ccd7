// Package scaffold sets a project up for agentflow, for `agentflow init`. It overwrites nothing.
// It learns about the project only by reading files, and runs none of the project's programs.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"agentflow/internal/base/finding"
	"agentflow/internal/workflow/beads"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight"
)

// Options are the operator's choices.
type Options struct {
	// Dir is the project's root. Empty means the current directory.
	Dir string
	// Provider is one of Providers, or empty to detect it.
	Provider string
	// Command, if set, makes the worker a plain command, and overrides Provider.
	Command []string
	// Agents reports whether to add the rules to AGENTS.md. It is called only if they are not
	// there yet.
	Agents func() bool
	Beads  bool
}

// What became of a file.
const (
	Created  = "created"
	Appended = "appended"
	Kept     = "kept"
)

// A File is one that init made, or found and left alone.
type File struct {
	Path   string `json:"path"`
	Action string `json:"action"`
}

// A Result says what was done. Its Settings are those of a new manifest.
type Result struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	*Settings
	Files []File `json:"files"`
	// Notes say what is still missing for a useful launch.
	Notes finding.List `json:"notes"`
	// Findings are the steps that were asked for and failed.
	Findings finding.List `json:"findings"`
	Next     string       `json:"next"`
}

// Init writes the manifest, and then does the other steps that were asked for. If it returns an
// error, nothing has changed. The failure of a later step is in Result.Findings.
func Init(ctx context.Context, o Options) (*Result, error) {
	// Naming the manifest makes Dir the workspace, so Open checks Dir as it would for a launch.
	opened, err := preflight.Open(preflight.Request{Dir: o.Dir, Manifest: manifest.FileName})
	if err != nil {
		return nil, err
	}
	p := project(opened.Workspace())
	r := &Result{Version: 1, Workspace: string(p), Notes: finding.List{}, Findings: finding.List{}}
	if err := r.addManifest(ctx, p, o.Provider, o.Command); err != nil {
		return nil, err
	}
	if r.Settings != nil && len(r.Read) > 0 {
		// The operator has just asked for this manifest, and init chose the path.
		top := policies.Request{Kind: "read", Value: p.abs(r.Read[0])}
		r.Findings = append(r.Findings, finding.From(opened.Grant([]policies.Request{top}))...)
	}
	r.settleAssets(p)
	if action, err := p.addRules(o.Agents); action != "" || err != nil {
		r.record(rulesFile, action, err)
	}
	if o.Beads {
		store, created, err := beads.Setup(ctx, string(p))
		action := Kept
		if created {
			store, action = filepath.Base(store), Created
		}
		r.record(store, action, err)
		if err == nil && r.Next != "agentflow launch -- COMMAND" {
			r.Next = `agentflow launch "$(bd create --silent 'what to do')"`
		}
	}
	return r, nil
}

func (r *Result) record(path, action string, err error) {
	r.Findings = append(r.Findings, finding.From(err)...)
	if err == nil {
		r.Files = append(r.Files, File{path, action})
	}
}

func (r *Result) addManifest(ctx context.Context, p project, provider string, command []string) error {
	if len(command) > 0 {
		provider = plainCommand
	}
	existing, err := manifest.Find(string(p))
	switch {
	case err != nil:
		return err
	case existing != "" && provider == "":
		r.record(filepath.Base(existing), Kept, nil)
		r.Next = "agentflow preflight --checks"
		return nil
	case existing != "":
		return manifestExists(filepath.Base(existing), "set provider or command in it, or move it away and run init again")
	}
	settings, notes := p.detect(ctx, provider)
	settings.Command, settings.Read = command, p.repositoryTop()
	if slices.ContainsFunc(command, func(word string) bool { return !utf8.ValidString(word) }) {
		return finding.Finding{
			Code: finding.ManifestInvalid, Problem: "the command is not UTF-8 text",
			Next: "put it in a script, and give the script as the command",
		}
	}
	text := settings.manifest()
	if _, err := manifest.Parse(manifest.FileName, []byte(text)); err != nil {
		return err
	}
	err = create(p.abs(manifest.FileName), text)
	if errors.Is(err, fs.ErrExist) {
		return manifestExists(manifest.FileName, "run init again")
	} else if err != nil {
		return unwritable(manifest.FileName, err)
	}
	r.record(manifest.FileName, Created, nil)
	r.Settings, r.Notes = settings, append(r.Notes, notes...)
	switch {
	case len(command) > 0:
		r.Next = "agentflow launch"
	case settings.Provider == plainCommand:
		r.Next = "agentflow launch -- COMMAND"
	default:
		r.Next = `agentflow launch --prompt "what to do"`
	}
	return nil
}

// create writes a new file. It fails if the path exists, even as a link, and removes the file if
// the write fails.
func create(path, content string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func manifestExists(name, next string) error {
	return finding.Finding{Code: finding.ManifestExists, Path: name, Problem: "there is a manifest already, and init overwrites nothing", Next: next}
}

func unwritable(name string, err error) error {
	return finding.Finding{
		Code: finding.InitFailed, Path: name, Problem: fmt.Sprintf("cannot be written: %v", err), Next: "remove that cause, and run init again",
	}
}
