package workdir

import (
	"context"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox"
)

// A Purpose says whom a sandbox is for.
type Purpose int

// The purposes.
const (
	ForWorker Purpose = iota
	ForChecks
)

// Extras are what one sandbox gets in place of the user's own files.
type Extras struct {
	// Rules come after all other rules, so they can show a file at a hidden path.
	Rules []sandbox.Rule
	Env   []string
	// listed is added to sandbox.Spec.Listed.
	listed []string
	// dir holds the files that the rules show. Whoever needs it creates it.
	dir string
	// closing, if set, saves what must outlast the files.
	closing func()
}

// Extras makes the files for one sandbox. The caller must discard them once the sandbox is closed.
func (c *common) Extras(ctx context.Context, use Purpose) (Extras, error) {
	e := Extras{dir: filepath.Join(c.s.Journal.Dir, extrasDir)}
	for _, add := range []func(context.Context, Purpose, *Extras) error{c.addGitView, c.addRedacted} {
		if err := add(ctx, use, &e); err != nil {
			_ = e.Discard() // err is the cause to report.
			return Extras{}, err
		}
	}
	if use == ForWorker {
		e.closing = c.closeGitViews
	}
	return e, nil
}

// Apply adds the extras' rules to a spec.
func (e Extras) Apply(spec *sandbox.Spec) {
	spec.Rules, spec.Listed = slices.Concat(spec.Rules, e.Rules), slices.Concat(spec.Listed, e.listed)
}

// Discard removes the files.
func (e Extras) Discard() error {
	if e.dir == "" {
		return nil
	}
	if e.closing != nil {
		e.closing()
	}
	return fsutil.RemoveAll(e.dir)
}
