package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/toolchain"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

// A pathCase is one path as the host and the sandbox each follow it. The
// sandbox's verdict is final: what is here only finds who asked for that rule.
type pathCase struct {
	*facts
	ruling
	write bool
	host  resolved
	reach sandbox.Reach
}

func (f *facts) ruleOnPath(text string, write bool) (ruling, error) {
	c := &pathCase{facts: f, write: write, host: named{origin{field: "--can"}, text}.resolve(f.project.Dir)}
	spec := f.job.WorkerSpec(f.job.Place, filepath.Join(f.job.State, "box"))
	if cache := f.job.Cache(false); cache != "" && fsutil.Exists(cache) {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: cache, Access: sandbox.Write})
	}
	for _, rel := range f.leftOut() {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: f.job.Place.Abs(rel)})
	}
	var err error
	if c.reach, err = sandbox.Predict(spec, fsutil.Absolute(f.project.Dir, text), write); err != nil {
		if _, ofPath := errors.AsType[*fs.PathError](err); ofPath {
			c.host.err = err
			err = c.host.unresolved()
		}
		return ruling{}, err
	}
	if c.reach.Area == sandbox.AreaSystem {
		return ruling{}, Finding{
			Code: finding.CanUnknown, Problem: fmt.Sprintf("%q is in the sandbox's own /dev or /proc, which exist only once it runs", c.reach.Path),
			Next: "try it there, with: agentflow launch -- COMMAND",
		}
	}
	if c.reach.Area == sandbox.AreaImage && f.job.Unpulled() {
		return ruling{}, Finding{
			Code: finding.CanUnknown, Problem: fmt.Sprintf("no rule covers %q, so it is up to the image, which is not pulled", c.reach.Path),
			Next: "run: agentflow images pull",
		}
	}
	c.Allowed, c.Kept, c.Path, c.Links = c.reach.Allowed, c.reach.Kept, c.reach.Path, c.reach.Links
	c.attribute()
	if !c.Allowed && fsutil.Within(f.home, c.host.real) && !fsutil.Within(f.project.Workspace, c.host.real) {
		c.note("this is about your HOME; a worker has its own, which starts empty, can be written and is thrown away")
	}
	return c.ruling, nil
}

// leftOut lists the generated files that the verified copies of assets lack.
func (f *facts) leftOut() (rels []string) {
	for _, a := range f.job.Assets() {
		for _, name := range a.Generated {
			rels = append(rels, filepath.Join(a.Path, name))
		}
	}
	return rels
}

func (c *pathCase) attribute() {
	r := c.reach
	rel, inside := fsutil.Rel(c.project.Workspace, r.Path)
	switch {
	case r.Cause == sandbox.CauseNotAFolder:
		c.refuse(builtIn("path", "%q is not a folder, so the path cannot go on from there", c.show(r.Path)), "correct the path")
	case r.Cause == sandbox.CauseMode:
		c.refuse(builtIn("permissions", "the permissions of %q, or of a folder above it, forbid it", c.show(r.Path)),
			"a worker has no more rights than you, and not root's; change those permissions")
	case r.Area == sandbox.AreaDevice:
		c.Rule = builtIn("system", "every sandbox has %s", r.Path)
		c.refuseIfDenied("this device can only be read")
	case r.Area == sandbox.AreaPrivate:
		c.inPrivate()
	case r.Area == sandbox.AreaImage:
		c.inImage()
	case inside:
		c.inWorkspace(rel)
	default:
		c.outsideWorkspace()
	}
}

func (c *pathCase) refuse(rule Rule, why string) {
	c.Allowed, c.Kept, c.Rule, c.Unfixable = false, false, rule, why
}

func (c *pathCase) refuseIfDenied(why string) {
	if !c.Allowed {
		c.Unfixable = why
	}
}

func (c *pathCase) inPrivate() {
	c.Rule = builtIn("private", "%q is in a folder of the sandbox's own, which starts empty and is thrown away", c.reach.Path)
	if !c.Allowed {
		c.askToShow()
	}
}

func (c *pathCase) inImage() {
	c.Rule = builtIn("image", "no rule covers %q, so it is the image's own, read-only, and not this machine's", c.reach.Path)
	if c.Allowed && !c.reach.Exists {
		c.Allowed = false
		c.note("the image has nothing there")
	}
	if !c.Allowed {
		c.askToShow()
	}
}

func (c *pathCase) inWorkspace(rel string) {
	r, place := c.reach, c.job.Place
	ruled, _ := fsutil.Rel(place.Root, r.Rule)
	control := place.Control(rel, r.Folder)
	hidden := ""
	if r.Hidden {
		hidden = ruled
	} else if !r.Exists && !c.write {
		// The survey lists only what is there.
		hidden = cmp.Or(c.hideRules().WouldHide(place.Root, rel, r.Folder), c.behindHiddenLink(rel))
	}
	switch {
	case hidden != "":
		c.hidden(hidden, hidden != rel || r.Folder)
	case !c.write:
		c.Rule = builtIn("workspace", "the workspace is readable")
		c.noteMissing()
	case c.Allowed && r.Scratch:
		c.Rule = c.scratchRule()
		if c.Kept {
			c.note("with no mounts it is written where it stands, and stays; it never counts as work")
		}
	case control != "" && c.Allowed:
		c.Kept, c.Rule = false, builtIn("protected", "%q would be a new control file, so it goes to quarantine after the run, and a task is blocked", control)
		c.Unfixable = "no worker may change what a program on the host would run or obey; make that change yourself"
	case control != "":
		c.protected(control)
	case c.Kept:
		c.Rule = grantRule("write", c.boundary.write, r.Rule)
	case !c.Allowed && job.Under(place.Write, rel) != "":
		c.refuse(builtIn("protected", "a protected path lies beneath a missing folder on the way to it"), "create that folder first")
	default:
		c.notGranted(rel)
	}
}

func (c *pathCase) noteMissing() {
	if !c.reach.Exists {
		c.note("nothing is there yet")
	}
}

func (c *pathCase) hideRules() workspace.Rules {
	_, own, _ := c.hiders() // They compiled when the facts were gathered.
	return workspace.Rules{Hides: c.job.Hides, Own: own, Write: c.job.Place.Write}
}

// notGranted serves a write that fails, or is thrown away, for want of a grant.
func (c *pathCase) notGranted(rel string) {
	if !c.job.Role.Traits().Writes {
		at := c.origin("role", -1)
		if string(c.job.Role) != c.manifest.Role {
			at = origin{}
		}
		c.refuse(at.rule("role", "a %s is read-only", c.job.Role), "this role ignores write and --write; leave the change to a writer")
		return
	}
	c.Rule = builtIn("none", "nothing grants it: no write or scratch path covers it")
	if c.Allowed {
		c.Rule = builtIn("none", "nothing grants it: it lies beside a granted file, where new files can be made and are thrown away")
	}
	text := literal(rel)
	if c.reach.Folder && !c.reach.Exists {
		text += "/"
	}
	c.wants = entry{"write", text}
}

func grantRule(kind string, grants []resolved, p string) Rule {
	for _, g := range grants {
		if fsutil.Within(g.real, p) {
			return g.rule(kind, "%s: %q", g.field, g.text)
		}
	}
	return builtIn(kind, "%q is granted", p)
}

func (c *pathCase) scratchRule() Rule {
	i := slices.IndexFunc(c.boundary.scratch, func(s resolved) bool { return s.real == c.reach.Rule })
	if rel, _ := fsutil.Rel(c.project.Workspace, c.reach.Rule); i >= 0 && c.boundary.scratch[i].field == "toolchains" {
		return c.toolchainRule("makes %q scratch", rel, func(s toolchain.Setup) bool { return slices.Contains(s.Scratch, rel) || slices.Contains(s.Borrow, rel) })
	}
	return grantRule("scratch", c.boundary.scratch, c.reach.Rule)
}

// toolchainRule names the preset that matches. It has no Kind if none does.
func (f *facts) toolchainRule(format, p string, matches func(toolchain.Setup) bool) Rule {
	for _, setup := range f.job.Toolchains {
		if matches(setup) {
			return f.origin("toolchains", slices.Index(f.manifest.Toolchains, setup.Name)).rule("toolchain", "the %s preset "+format, setup.Name, p)
		}
	}
	return Rule{}
}

func (c *pathCase) protected(rel string) {
	lent := c.toolchainRule("keeps %q read-only, since the checks depend on it", rel, func(s toolchain.Setup) bool { return slices.Contains(s.Borrow, rel) })
	if lent.Kind != "" {
		c.Rule, c.wants = lent, entry{"write", literal(rel)}
		return
	}
	what := "agentflow, Git or an agent reads it as configuration, or is led to it by a link"
	if workspace.Control(rel) {
		what = "a program on the host would run or obey it"
	}
	c.refuse(builtIn("protected", "%q is protected: %s", rel, what), "no worker may change a protected path; make that change yourself")
}
