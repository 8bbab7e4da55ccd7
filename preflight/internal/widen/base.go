// Package widen implements `preflight --base`. It reports each permission that a branch's
// manifest or policy grants and the base branch's does not, so that a pull request cannot approve itself.
package widen

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
)

// maxBaseFile is larger than the limit of any file format. Each parser applies its own limit.
const maxBaseFile = 64 << 20

// A Base is the protected branch, which stands in for the operator in CI. It is read from
// Git's objects, so nothing in the checkout can change what it says.
type Base struct {
	name    string
	commit  *git.Revision
	project job.Project
	// manifest is nil if the base has none.
	manifest *manifest.Manifest
	// Lock is the base's lock file. It is empty if the base has none.
	Lock     *assets.Lock
	policies map[string]*policies.Policy
	// sameLinks remembers which links in the checkout the base has too.
	sameLinks map[string]bool
}

// Open reads the project's manifest and lock file at a revision. dir is the folder from which
// the manifest was searched for, and manifestNamed is set if it was named with -f instead.
func Open(ctx context.Context, p job.Project, revision, dir string, manifestNamed bool) (b *Base, err error) {
	if p.Repo == nil {
		return nil, finding.Finding{
			Code: finding.BaseUnknown, Problem: "--base needs a Git checkout, and this folder is in none that can be used",
			Next: "check the project out with Git, as this user, in a folder that does not hold HOME",
		}
	}
	b = &Base{name: revision, project: p, Lock: &assets.Lock{}, policies: map[string]*policies.Policy{}, sameLinks: map[string]bool{}}
	if b.commit, err = p.Repo.At(ctx, p.Workspace, b.name); err != nil {
		return nil, err
	} else if b.commit == nil {
		return nil, finding.Finding{
			Code: finding.BaseUnknown, Problem: "this clone has no commit called " + ui.Word(b.name),
			Next: "fetch it, as with fetch-depth: 0 for actions/checkout, and name a fetched branch with its remote, as in origin/main",
		}
	}
	if !manifestNamed {
		if err := b.checkPlace(ctx, dir); err != nil {
			return nil, err
		}
	}
	if p.Manifest != "" {
		b.manifest, err = parseIn(ctx, b, p.Manifest, manifest.Parse)
	}
	lock, lockErr := parseIn(ctx, b, filepath.Join(p.Workspace, assets.LockName), assets.ParseLock)
	if lock != nil {
		b.Lock = lock
	}
	return b, errors.Join(err, lockErr)
}

// checkPlace refuses a branch that changes which manifest applies to dir, by
// deleting the nearest one or by adding a nearer one.
func (b *Base) checkPlace(ctx context.Context, dir string) error {
	for ; fsutil.Within(b.project.Repo.Top, dir); dir = filepath.Dir(dir) {
		for _, file := range manifest.Candidates(dir) {
			if _, err := b.commit.File(ctx, b.rel(file), maxBaseFile); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if file == b.project.Manifest {
				return nil
			} else if err != nil {
				return b.unusable(file, err)
			}
			return finding.Finding{
				Code: finding.ManifestMissing, Path: b.rel(file), Problem: "is the manifest of this folder in the base, and this branch deletes it or adds a nearer one",
				Next: "restore it, name the one to check with -f, or have a maintainer merge despite this check",
			}
		}
	}
	return nil
}

func (b *Base) rel(file string) string {
	rel, _ := filepath.Rel(b.project.Workspace, file) // Both are absolute.
	return rel
}

// parseIn returns the base's version of a file, or nil if it has none.
func parseIn[T any](ctx context.Context, b *Base, file string, parse func(name string, data []byte) (*T, error)) (*T, error) {
	if !fsutil.Within(b.project.Repo.Top, file) {
		return nil, b.unusable(file, errors.New("it lies outside the repository"))
	}
	data, err := b.commit.File(ctx, b.rel(file), maxBaseFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var value *T
	if err == nil {
		value, err = parse(b.rel(file), data)
	}
	if err != nil {
		return nil, b.unusable(file, err)
	}
	return value, nil
}

func (b *Base) unusable(file string, cause error) error {
	return finding.Finding{
		Code: finding.BaseInvalid, Path: b.rel(file), Problem: fmt.Sprintf("cannot be used as it is in %s: %v", ui.Word(b.name), cause),
		Next: "make it a valid, regular file in the base; a maintainer must merge that despite this check",
	}
}

func (b *Base) policy(ctx context.Context, ref string) (p *policies.Policy, err error) {
	p = b.policies[ref]
	if p != nil {
		return p, nil
	}
	if ref == "default" || ref == "strict" {
		p, err = policies.Load(ref, "", "linux")
	} else {
		file := ref
		if !filepath.IsAbs(ref) {
			file = filepath.Join(b.project.Workspace, ref)
		}
		p, err = parseIn(ctx, b, file, func(name string, data []byte) (*policies.Policy, error) { return policies.Parse(name, data, "linux") })
		if p == nil && err == nil {
			err = b.unusable(file, errors.New("the manifest names it, and it is not there"))
		}
	}
	b.policies[ref] = p
	return p, err
}

// Widened compares every stage of either side. stages are the branch's settings, with the top
// level first. A side that lacks a stage uses its top-level fields, as a launch would.
func (b *Base) Widened(ctx context.Context, stages []facts.Settings) (all finding.List, err error) {
	if b.manifest != nil {
		own := stages[0].Manifest.Stages()
		for _, stage := range b.manifest.Stages() {
			if _, both := slices.BinarySearch(own, stage); !both {
				stages = append(stages, facts.LoadSettings(b.project, "", stage))
			}
		}
	}
	atTop := map[finding.Finding]bool{}
	for _, s := range stages {
		if s.Err != nil {
			continue // The ordinary checks report it.
		}
		c, err := b.comparison(ctx, s)
		if err != nil {
			return all, err
		}
		for _, found := range c.widened() {
			switch {
			case s.Stage == "":
				atTop[found] = true
			case atTop[found]:
				continue
			default:
				found.Problem += ", in the stage " + ui.Word(s.Stage)
			}
			all = append(all, found)
		}
	}
	return all, nil
}

func (b *Base) comparison(ctx context.Context, s facts.Settings) (c *comparison, err error) {
	c = &comparison{now: s, was: manifest.Default(), noBaseManifest: b.manifest == nil, policyLines: s.PolicyLines()}
	if b.manifest != nil {
		c.was = b.manifest.ForStage(s.Stage)
	}
	c.resolveInBase = func(text string) string { return b.resolve(ctx, text) }
	c.wasPolicy, err = b.policy(ctx, c.was.Policy)
	return c, err
}

// resolve returns where one of the base's paths leads. It follows a link only if the base
// has the same link, so that a branch cannot point an old grant somewhere new.
func (b *Base) resolve(ctx context.Context, text string) string {
	r := paths.Resolve(b.project.Workspace, text)
	for _, link := range r.Links {
		if !fsutil.Within(b.project.Repo.Top, link) {
			continue
		}
		if _, known := b.sameLinks[link]; !known {
			now, _ := os.Readlink(link)
			then, err := b.commit.Link(ctx, b.rel(link))
			b.sameLinks[link] = err == nil && then == now
		}
		if !b.sameLinks[link] {
			r.Real = r.Typed
		}
	}
	return placeOf(r)
}

// placeOf returns the key by which two paths are compared. A path on the operator's machine
// cannot be followed in CI, so it is compared as text.
func placeOf(r paths.Resolved) string {
	switch {
	case paths.OnHost(r.Text) && slices.Contains(strings.Split(r.Text, "/"), ".."), !paths.OnHost(r.Text) && r.Err != nil:
		return fmt.Sprintf("unknown/%x", r.Text)
	case paths.OnHost(r.Text):
		return filepath.Join("host", r.Text[:1]+"-", r.Text[1:])
	}
	return r.Real
}
