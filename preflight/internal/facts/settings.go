package facts

import (
	"cmp"
	"crypto/sha256"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/job"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// Settings are a project's manifest and policy, as they apply to one stage.
type Settings struct {
	Project job.Project
	// Stage is "" for the manifest's top-level fields.
	Stage    string
	Manifest *manifest.Manifest
	// ManifestName is the manifest's path as findings show it, or "" if there is no manifest.
	ManifestName string
	Policy       *policies.Policy
	// Err says why the settings cannot be used. Policy is then nil, and Manifest may be.
	Err error

	// files holds the manifest's size and digest.
	files                []job.File
	stageChangesProvider bool
}

// LoadSettings reads the manifest and the policy that it names. A project without a
// manifest gets the defaults. The back end decides which system's policy is loaded.
func LoadSettings(project job.Project, backend sandbox.Backend, stage string) Settings {
	s := Settings{Project: project, Stage: stage}
	top := manifest.Default()
	if project.Manifest != "" {
		var data []byte
		if top, data, s.Err = manifest.Load(project.Manifest); s.Err != nil {
			return s
		}
		s.ManifestName = s.Show(project.Manifest)
		s.files = []job.File{settingFile(project.Workspace, project.Manifest, data)}
	}
	s.Manifest = top
	if stage != "" {
		s.Manifest = top.ForStage(stage)
		s.stageChangesProvider = s.Manifest.Provider != top.Provider
	}
	// A dry run may be for a back end of another system.
	system := "linux"
	if backend == sandbox.Seatbelt {
		system = "darwin"
	}
	s.Policy, s.Err = policies.Load(s.Manifest.Policy, project.Workspace, system)
	return s
}

// LoadStages returns the top-level settings, and then those of each stage.
func LoadStages(project job.Project, backend sandbox.Backend) []Settings {
	all := []Settings{LoadSettings(project, backend, "")}
	if top := all[0].Manifest; top != nil {
		for _, stage := range top.Stages() {
			all = append(all, LoadSettings(project, backend, stage))
		}
	}
	return all
}

func settingFile(workspace, file string, data []byte) job.File {
	if rel, inside := fsutil.Rel(workspace, file); inside {
		file = rel
	}
	return job.File{Path: file, Size: int64(len(data)), Sum: sha256.Sum256(data)}
}

// StageName returns the stage as a manifest spells it.
func (s Settings) StageName() string { return strings.ToLower(strings.TrimSpace(s.Stage)) }

// Show shortens a path in the workspace to how the operator would type it.
func (s Settings) Show(p string) string {
	if rel, err := filepath.Rel(s.Project.Dir, p); err == nil && fsutil.Within(s.Project.Workspace, p) {
		return rel
	}
	return p
}

// findings returns the findings in err, with their paths shortened.
func (s Settings) findings(err error) (found finding.List) {
	for _, failure := range finding.From(err) {
		failure.Path = s.Show(failure.Path)
		found = append(found, failure)
	}
	return found
}

// Origin locates one entry of a manifest's list. With index -1 it locates the field itself.
func (s Settings) Origin(field string, index int) paths.Origin {
	return paths.Origin{Field: field, File: s.ManifestName, Line: s.Manifest.Line(field, index)}
}

// Entries pairs each member of a manifest's list with its line.
func (s Settings) Entries(field string, list []string) []paths.Entry {
	entries := make([]paths.Entry, len(list))
	for i, text := range list {
		entries[i] = s.Origin(field, i).Entry(text)
	}
	return entries
}

// flagEntries converts the paths of a flag, which start at the operator's folder. A path
// in the workspace becomes relative to the workspace, so that it means the same in a worktree.
func flagEntries(project job.Project, flag string, list []string) []paths.Entry {
	entries := make([]paths.Entry, len(list))
	for i, text := range list {
		if paths.Resolve(project.Dir, text).Info == nil {
			text = strictyaml.FolderOfPattern(text)
		}
		r := paths.Resolve(project.Dir, text)
		p := r.Typed
		entersByLink := !fsutil.Within(project.Workspace, p) && fsutil.Within(project.Workspace, r.Real)
		// After a link, ".." leads somewhere other than the cleaned path says.
		if entersByLink || strings.Contains(text, "/..") {
			p = cmp.Or(r.Real, p)
		}
		if rel, inside := fsutil.Rel(project.Workspace, p); inside {
			p = rel
		}
		p = paths.Literal(p)
		if strings.HasSuffix(text, "/") {
			p += "/"
		}
		entries[i] = paths.Origin{Field: flag}.Entry(p)
	}
	return entries
}

func taskEntries(key string, list []string) []paths.Entry {
	entries := paths.Origin{Field: "the task's " + key}.Entries(list)
	for i := range entries {
		entries[i].Text = strictyaml.FolderOfPattern(entries[i].Text)
	}
	return entries
}

// PolicyLines reads the policy's file again for its line numbers. The key "hide *.pem" gives the
// line of that entry, and "hide " gives the line of the field. It returns nil if the file
// cannot be read, which only makes findings less exact.
func (s Settings) PolicyLines() map[string]int {
	format, lines := strictyaml.Format{Kind: "policy", MaxBytes: 1 << 20}, map[string]int{}
	data, err := format.Read(s.Policy.File)
	if err != nil {
		return nil
	}
	root, err := format.Parse(s.Policy.File, data)
	if err != nil {
		return nil
	}
	for _, field := range root.Entries() {
		lines[field.Key+" "] = field.Line
		if field.IsMapping() {
			for _, v := range field.Entries() {
				lines[field.Key+" "+v.Key] = v.Line
			}
			continue
		}
		for _, v := range field.List() {
			text, _ := v.Raw()
			lines[field.Key+" "+text] = v.Line
		}
	}
	return lines
}
