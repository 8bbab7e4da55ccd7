package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/manifest"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
)

// An entry is a new member for one of the manifest's lists.
type entry struct{ field, text string }

// ownsField stands for the task's metadata, which narrows write.
const ownsField = "owns"

func (e entry) list(m *manifest.Manifest) *[]string {
	return map[string]*[]string{"read": &m.Read, "write": &m.Write, "hide": &m.Hide, "home": &m.Home, "network": &m.Network}[e.field]
}

// findFixes tries the wanted entry as a flag and as a change to the manifest. It offers
// only what turned the answer into yes, so its advice cannot disagree with the rules.
func (r *ruling) findFixes(ctx context.Context, f *facts.Facts, q Question) {
	fix, err := try(ctx, f, q, r.wants, (*trial).addFlag)
	if err == nil {
		r.Fixes = append(r.Fixes, fix)
	}
	if err == nil && (f.Settings.Project.Manifest == "" || len(fix.Flags) == 0) {
		return
	}
	if fix, err = try(ctx, f, q, r.wants, (*trial).addToManifest); err == nil {
		r.Fixes = append(r.Fixes, fix)
	} else if len(r.Fixes) == 0 {
		r.Unfixable = err.Error()
	}
}

// A trial is a copy of the settings and the flags, in memory, to which entries are added.
type trial struct {
	settings facts.Settings
	flags    facts.Flags
	task     facts.Task
	// args are the flags that were added, and edits are the entries that were added to the manifest.
	args  []string
	edits []entry
	// owns is set if the task has to own more.
	owns []string
}

// try adds entries until the answer is yes. One path may need several: for
// example, a hidden file needs a hide entry and then a write entry.
func try(ctx context.Context, f *facts.Facts, q Question, next entry, add func(*trial, entry) error) (Fix, error) {
	t, known := &trial{settings: f.Settings, flags: f.Flags, task: f.Task}, otherFindings(f)
	for tried := map[entry]bool{}; next != (entry{}); {
		if tried[next] {
			return Fix{}, errors.New("no entry opens this way to it; use its real path")
		}
		tried[next] = true
		if next.field == ownsField {
			t.task.Owns = append(slices.Clip(t.task.Owns), next.text)
			t.owns = t.task.Owns
		} else if err := add(t, next); err != nil {
			return Fix{}, err
		}
		f = facts.Gather(ctx, t.settings, t.flags, &t.task)
		r, err := ruleUnlessRefused(f, q, known)
		if err != nil {
			return Fix{}, fmt.Errorf("a launch that asks for it is refused: %s", finding.From(err)[0].Problem)
		}
		next = r.wants
		if !r.Allowed && next == (entry{}) {
			return Fix{}, errors.New(r.Unfixable)
		}
	}
	return t.fix(len(f.Consent.Ungranted) > 0)
}

// ruleUnlessRefused is like rule, but fails if the launch has a finding that is not among known.
func ruleUnlessRefused(f *facts.Facts, q Question, known finding.List) (ruling, error) {
	if broken := brokenGrants(f); len(broken) > 0 {
		return ruling{}, broken
	}
	for _, found := range otherFindings(f) {
		if !slices.Contains(known, found) {
			return ruling{}, found
		}
	}
	return rule(f, q)
}

func (t *trial) addFlag(e entry) error {
	list := map[string]*[]string{"read": &t.flags.Read, "write": &t.flags.Write, "network": &t.flags.AllowHosts}[e.field]
	flag, text := "--"+e.field, e.text
	switch e.field {
	case "hide", "home":
		return errors.New("no flag does what that field does")
	case "network":
		flag = "--allow-host"
	default:
		text = flagPath(t.settings.Project, text)
	}
	*list, t.args = append(slices.Clip(*list), text), append(t.args, flag, text)
	return nil
}

// flagPath converts a manifest's path, which starts at the workspace, to a flag's, which starts at the current folder.
func flagPath(project job.Project, text string) string {
	if paths.OnHost(text) || project.Dir == project.Workspace {
		return text
	}
	abs := paths.Resolve(project.Workspace, text).Typed
	rel, _ := fsutil.Rel(project.Dir, abs)
	if strings.HasSuffix(text, "/") {
		return paths.Literal(cmp.Or(rel, abs)) + "/"
	}
	return paths.Literal(cmp.Or(rel, abs))
}

func (t *trial) addToManifest(e entry) error {
	m := *t.settings.Manifest
	*e.list(&m) = append(slices.Clip(*e.list(&m)), e.text)
	t.settings.Manifest, t.edits = &m, append(t.edits, e)
	return nil
}

// fix describes what was added. It parses each changed manifest field back, to be sure that the advice is valid.
func (t *trial) fix(needsConsent bool) (Fix, error) {
	fix := Fix{Flags: t.args, Owns: t.owns, Trust: needsConsent}
	for _, e := range t.edits {
		list := *e.list(t.settings.Manifest)
		var quoted []string
		for _, text := range list {
			quoted = append(quoted, strconv.Quote(text))
		}
		line := fmt.Sprintf("%s: [%s]", e.field, strings.Join(quoted, ", "))
		if m, err := manifest.Parse(manifest.FileName, []byte(line)); err != nil || !slices.Equal(*e.list(m), list) {
			return Fix{}, fmt.Errorf("a manifest cannot name %q; rename it, or ask about the folder above", e.text)
		}
		fix.Manifest, fix.Stage = facts.Distinct(append(fix.Manifest, line)), definedStage(t.settings)
	}
	return fix, nil
}
