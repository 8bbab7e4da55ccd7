package preflight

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
)

// maxBaseFile is past the limit of each format, which its parser applies.
const maxBaseFile = 64 << 20

// A base is the protected branch, which in CI is the operator. It is read from
// Git's objects, so nothing in the checkout can change what it says.
type base struct {
	name    string
	commit  *git.Revision
	project job.Project
	// manifest is nil if the base has none.
	manifest *manifest.Manifest
	lock     *assets.Lock
	policies map[string]*policies.Policy
	// sameLinks remembers which links in the checkout the base has too.
	sameLinks map[string]bool
}

func openBase(ctx context.Context, p job.Project, dir string, request CIRequest) (b *base, err error) {
	if p.Repo == nil {
		return nil, Finding{
			Code: finding.BaseUnknown, Problem: "--base needs a Git checkout, and this folder is in none that can be used",
			Next: "check the project out with Git, as this user, in a folder that does not hold HOME",
		}
	}
	b = &base{name: request.Base, project: p, lock: &assets.Lock{}, policies: map[string]*policies.Policy{}, sameLinks: map[string]bool{}}
	if b.commit, err = p.Repo.At(ctx, p.Workspace, b.name); err != nil {
		return nil, err
	} else if b.commit == nil {
		return nil, Finding{
			Code: finding.BaseUnknown, Problem: "this clone has no commit called " + ui.Word(b.name),
			Next: "fetch it, as with fetch-depth: 0 for actions/checkout, and name a fetched branch with its remote, as in origin/main",
		}
	}
	if request.Manifest == "" {
		if err := b.checkPlace(ctx, dir); err != nil {
			return nil, err
		}
	}
	if p.Manifest != "" {
		b.manifest, err = parseIn(ctx, b, p.Manifest, manifest.Parse)
	}
	lock, lockErr := parseIn(ctx, b, filepath.Join(p.Workspace, assets.LockName), assets.ParseLock)
	if lock != nil {
		b.lock = lock
	}
	return b, errors.Join(err, lockErr)
}

// checkPlace keeps a branch from choosing which manifest is checked, by
// deleting the nearest one or adding a nearer.
func (b *base) checkPlace(ctx context.Context, dir string) error {
	for ; fsutil.Within(b.project.Repo.Top, dir); dir = filepath.Dir(dir) {
		file := filepath.Join(dir, manifest.FileName)
		if _, err := b.commit.File(ctx, b.rel(file), maxBaseFile); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if file == b.project.Manifest {
			return nil
		} else if err != nil {
			return b.unusable(file, err)
		}
		return Finding{
			Code: finding.ManifestMissing, Path: b.rel(file), Problem: "is the manifest of this folder in the base, and this branch deletes it or adds a nearer one",
			Next: "restore it, name the one to check with -f, or have a maintainer merge despite this check",
		}
	}
	return nil
}

func (b *base) rel(file string) string {
	rel, _ := filepath.Rel(b.project.Workspace, file) // Both are absolute.
	return rel
}

// parseIn returns the base's version of a file, or nil if it has none.
func parseIn[T any](ctx context.Context, b *base, file string, parse func(name string, data []byte) (*T, error)) (*T, error) {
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

func (b *base) unusable(file string, cause error) error {
	return Finding{
		Code: finding.BaseInvalid, Path: b.rel(file), Problem: fmt.Sprintf("cannot be used as it is in %s: %v", ui.Word(b.name), cause),
		Next: "make it a valid, regular file in the base; a maintainer must merge that despite this check",
	}
}

func (b *base) policy(ctx context.Context, ref string) (p *policies.Policy, err error) {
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

// widened compares each stage of either side. A stage that one side lacks has
// that side's top-level fields, as a launch would.
func (b *base) widened(ctx context.Context, p *Project, stages []*facts) (all finding.List, err error) {
	if b.manifest != nil {
		own := stages[0].manifest.Stages()
		for _, stage := range b.manifest.Stages() {
			if _, both := slices.BinarySearch(own, stage); !both {
				stages = append(stages, p.gather(ctx, &Task{Stage: stage}))
			}
		}
	}
	atTop := map[Finding]bool{}
	for _, f := range stages {
		if f.policy == nil {
			continue // That is a finding already.
		}
		c, err := b.comparison(ctx, f)
		if err != nil {
			return all, err
		}
		for _, found := range c.widened() {
			switch {
			case f.task.Stage == "":
				atTop[found] = true
			case atTop[found]:
				continue
			default:
				found.Problem += ", in the stage " + ui.Word(f.task.Stage)
			}
			all = append(all, found)
		}
	}
	return all, nil
}

func (b *base) comparison(ctx context.Context, f *facts) (c *comparison, err error) {
	c = &comparison{facts: f, was: manifest.Default(), first: b.manifest == nil, policyLines: policyLines(f.policy.File)}
	if !c.first {
		c.was = b.manifest.ForStage(f.task.Stage)
	}
	c.meant = func(text string) string { return b.meant(ctx, text) }
	c.wasPolicy, err = b.policy(ctx, c.was.Policy)
	return c, err
}

// meant returns where a path of the base's leads. It follows links only if the
// base has them too, so that a branch cannot point an old grant somewhere new.
func (b *base) meant(ctx context.Context, text string) string {
	r := resolve(b.project.Workspace, text)
	for _, link := range r.links {
		if !fsutil.Within(b.project.Repo.Top, link) {
			continue
		}
		if _, known := b.sameLinks[link]; !known {
			now, _ := os.Readlink(link)
			then, err := b.commit.Link(ctx, b.rel(link))
			b.sameLinks[link] = err == nil && then == now
		}
		if !b.sameLinks[link] {
			r.real = r.typed
		}
	}
	return placeOf(r)
}

func hostPath(text string) bool {
	return filepath.IsAbs(text) || text == "~" || strings.HasPrefix(text, "~/")
}

// placeOf is what two paths are compared by. One on an operator's machine can
// only be taken at its word.
func placeOf(r resolved) string {
	switch {
	case hostPath(r.text) && slices.Contains(strings.Split(r.text, "/"), ".."), !hostPath(r.text) && r.err != nil:
		return fmt.Sprintf("unknown/%x", r.text)
	case hostPath(r.text):
		return filepath.Join("host", r.text[:1]+"-", r.text[1:])
	}
	return r.real
}
