package preflight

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
	"agentflow/manifest"
)

// An entry is one more member of a list in the manifest.
type entry struct{ field, text string }

func (e entry) list(m *manifest.Manifest) *[]string {
	return map[string]*[]string{"read": &m.Read, "write": &m.Write, "hide": &m.Hide, "network": &m.Network}[e.field]
}

// A way tries one more entry on a copy of the project.
type way func(trial *Project, fix *Fix, e entry) error

// findFixes offers what has been seen to work, so that no advice can disagree
// with the rules.
func (p *Project) findFixes(ctx context.Context, f *facts, q Question, r *ruling) {
	fix, err := p.try(ctx, f, q, r.wants, byFlag)
	if err == nil {
		r.Fixes = append(r.Fixes, fix)
	}
	if err == nil && p.project.Manifest == "" {
		return
	}
	if fix, err = p.try(ctx, f, q, r.wants, byManifest); err == nil {
		r.Fixes = append(r.Fixes, fix)
	} else if len(r.Fixes) == 0 {
		r.Unfixable = err.Error()
	}
}

// try adds entries until the answer is yes. Each rule on the way may need its own.
func (p *Project) try(ctx context.Context, before *facts, q Question, next entry, add way) (fix Fix, err error) {
	trial, f, known := *p, before, before.otherFindings()
	for tried := map[entry]bool{}; next != (entry{}); {
		if tried[next] {
			return fix, errors.New("no entry opens this way to it; use its real path")
		}
		tried[next] = true
		if err := add(&trial, &fix, next); err != nil {
			return fix, err
		}
		f = trial.gather(ctx, &before.task)
		r, err := f.ruleUnlessRefused(q, known)
		if err != nil {
			return fix, fmt.Errorf("a launch that asks for it is refused: %s", finding.From(err)[0].Problem)
		}
		next = r.wants
		if !r.Allowed && next == (entry{}) {
			return fix, errors.New(r.Unfixable)
		}
	}
	fix.Trust = len(f.ungranted) > 0
	return fix, f.spell(&fix)
}

func (f *facts) ruleUnlessRefused(q Question, known finding.List) (ruling, error) {
	if broken := f.brokenGrants(); len(broken) > 0 {
		return ruling{}, broken
	}
	for _, found := range f.otherFindings() {
		if !slices.Contains(known, found) {
			return ruling{}, found
		}
	}
	return f.rule(q)
}

func byFlag(trial *Project, fix *Fix, e entry) error {
	r := &trial.request
	list := map[string]*[]string{"read": &r.Read, "write": &r.Write, "network": &r.AllowHosts}[e.field]
	flag, text := "--"+e.field, e.text
	switch e.field {
	case "hide":
		return errors.New("no flag exposes a hidden file")
	case "network":
		flag = "--allow-host"
	default:
		text = trial.fromDir(text)
	}
	*list, fix.Flags = append(slices.Clip(*list), text), append(fix.Flags, flag, text)
	return nil
}

// fromDir spells a manifest's path for a flag, which starts from the current folder.
func (p *Project) fromDir(text string) string {
	if hostPath(text) || p.project.Dir == p.project.Workspace {
		return text
	}
	abs := resolve(p.project.Workspace, text).typed
	rel, _ := fsutil.Rel(p.project.Dir, abs)
	if strings.HasSuffix(text, "/") {
		return literal(cmp.Or(rel, abs)) + "/"
	}
	return literal(cmp.Or(rel, abs))
}

// literal keeps a relative path from being read as one in HOME.
func literal(p string) string {
	if strings.HasPrefix(p, "~") {
		return "./" + p
	}
	return p
}

func byManifest(trial *Project, _ *Fix, e entry) error {
	trial.trial = append(slices.Clip(trial.trial), e)
	return nil
}

// amend adds the entries that are being tried to the manifest, as it is in memory.
func (f *facts) amend() {
	for _, e := range f.trial {
		*e.list(f.manifest) = append(*e.list(f.manifest), e.text)
	}
}

// spell writes out each amended field, and has the manifest's own reader confirm it.
func (f *facts) spell(fix *Fix) error {
	for _, e := range f.trial {
		var quoted []string
		for _, text := range *e.list(f.manifest) {
			quoted = append(quoted, strconv.Quote(text))
		}
		line := fmt.Sprintf("%s: [%s]", e.field, strings.Join(quoted, ", "))
		if m, err := manifest.Parse(manifest.FileName, []byte(line)); err != nil || !slices.Equal(*e.list(m), *e.list(f.manifest)) {
			return fmt.Errorf("a manifest cannot name %q; rename it, or ask about the folder above", e.text)
		}
		fix.Manifest, fix.Stage = distinct(append(fix.Manifest, line)), f.ownStage()
	}
	return nil
}
