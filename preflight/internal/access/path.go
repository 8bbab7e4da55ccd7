package access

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
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// A pathCase decides whether a worker could read or write one path. sandbox.Predict gives
// the yes or no. The methods here find the setting behind it, and an entry that would change it.
type pathCase struct {
	settings facts.Settings
	job      *job.Job
	boundary *facts.Boundary
	system   facts.System
	reads    []paths.Resolved
	// owns is nil unless a task narrows the write paths.
	owns []string

	write, notInWorktree bool
	// host and reach are where the path leads on the host and in the sandbox.
	host  paths.Resolved
	reach sandbox.Reach
	ruling
}

func (c *pathCase) rule(text string) (ruling, error) {
	c.host = paths.Origin{Field: "--can"}.Entry(text).Resolve(c.job.Dir)
	spec := c.job.WorkerSpec(c.job.Place, filepath.Join(c.job.State, "box"))
	if cache := c.job.Cache(); cache != "" && fsutil.Exists(cache) {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: cache, Access: sandbox.Write})
	}
	for _, rel := range generatedFiles(c.job) {
		spec.Rules = append(spec.Rules, sandbox.Rule{Path: c.job.Place.Abs(rel), Access: sandbox.Hidden})
	}
	if !c.write && c.job.Backend.Mounts() {
		for _, file := range c.redactedFiles() {
			spec.Rules = append(spec.Rules, sandbox.Rule{Path: file, Access: sandbox.Read})
		}
	}
	var err error
	if c.reach, err = sandbox.Predict(spec, fsutil.Absolute(c.job.Dir, text), c.write); err != nil {
		if _, ofPath := errors.AsType[*fs.PathError](err); ofPath {
			c.host.Err = err
			err = c.host.Unresolved()
		}
		return ruling{}, err
	}
	if c.reach.Area == sandbox.AreaSystem {
		return ruling{}, finding.Finding{
			Code: finding.CanUnknown, Problem: fmt.Sprintf("%q is in the sandbox's own /dev or /proc, which exist only once it runs", c.reach.Path),
			Next: "try it there, with: agentflow launch -- COMMAND",
		}
	}
	if c.reach.Area == sandbox.AreaImage && c.job.Unpulled() {
		return ruling{}, finding.Finding{
			Code: finding.CanUnknown, Problem: fmt.Sprintf("no rule covers %q, so it is up to the image, which is not pulled", c.reach.Path),
			Next: "run: agentflow images pull",
		}
	}
	c.Allowed, c.Kept, c.Path, c.Links = c.reach.Allowed, c.reach.Kept, c.reach.Path, c.reach.Links
	c.attribute()
	c.noteRedacted()
	if !c.Allowed && fsutil.Within(c.system.Home, c.host.Real) && !fsutil.Within(c.job.Workspace, c.host.Real) {
		c.note("this is about your HOME; a worker has its own, which starts empty, can be written and is thrown away")
	}
	return c.ruling, nil
}

// generatedFiles lists the files, such as bytecode, that are left out of the verified copies of assets.
func generatedFiles(j *job.Job) (rels []string) {
	for _, a := range j.Assets() {
		for _, name := range a.Generated {
			rels = append(rels, filepath.Join(a.Path, name))
		}
	}
	return rels
}

// attribute finds the rule behind the prediction, according to where the path ends.
func (c *pathCase) attribute() {
	r := c.reach
	rel, inside := fsutil.Rel(c.job.Workspace, r.Path)
	switch {
	case r.Cause == sandbox.CauseNotAFolder:
		c.refuse(builtIn("path", "%q is not a folder, so the path cannot go on from there", c.settings.Show(r.Path)), "correct the path")
	case r.Cause == sandbox.CauseMode:
		c.refuse(builtIn("permissions", "the permissions of %q, or of a folder above it, forbid it", c.settings.Show(r.Path)),
			"a worker has no more rights than you, and not root's; change those permissions")
	case r.Area == sandbox.AreaDevice:
		c.Rule = builtIn("system", "every sandbox has %s", r.Path)
		c.refuseIfDenied("this device can only be read")
	case r.Area == sandbox.AreaPrivate:
		c.inPrivate()
	case r.Area == sandbox.AreaImage:
		c.inImage()
	case r.Hidden && slices.Contains(c.job.GitFolders(c.job.Place), r.Rule):
		c.inGitFolder()
	case inside:
		c.inWorkspace(rel)
	case r.Hidden && c.hiddenInRead(r.Rule):
	default:
		c.outsideWorkspace()
	}
}

// refuse answers no, and says why no entry could change that.
func (c *pathCase) refuse(rule Rule, why string) {
	c.Allowed, c.Kept, c.Rule, c.Unfixable = false, false, rule, why
}

func (c *pathCase) refuseIfDenied(why string) {
	if !c.Allowed {
		c.Unfixable = why
	}
}

func (c *pathCase) inGitFolder() {
	why := "no entry can show it; git itself works in the sandbox"
	if c.write {
		why = "no worker may change a protected path; make that change yourself"
	}
	c.refuse(builtIn("protected", "%q is Git's own, and a worker gets a filtered copy of it that is thrown away", c.settings.Show(c.reach.Rule)), why)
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
		hidden = cmp.Or(c.boundary.WouldHide(rel, r.Folder), c.behindHiddenLink(rel))
	}
	switch {
	case hidden != "":
		c.hidden(hidden, hidden != rel || r.Folder)
	case !c.write && c.notInWorktree && !fsutil.WithinAny(c.job.CheckoutMounts, rel):
		c.notFromCheckout(rel)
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
		c.Rule = grantRule("write", c.boundary.Write, r.Rule)
	case !c.Allowed && job.Under(place.Write, rel) != "":
		c.refuse(builtIn("protected", "a protected path lies beneath a missing folder on the way to it"), "create that folder first")
	default:
		c.notGranted(rel)
	}
}

// notFromCheckout explains a file that is not tracked, and that no entry brings into a worktree.
func (c *pathCase) notFromCheckout(rel string) {
	c.Allowed, c.Rule = false, builtIn("none", "nothing grants it: a worktree holds only what Git tracks")
	if workspace.InControl(rel) != "" {
		c.Unfixable = "no entry brings a control file into a worktree; commit it"
		return
	}
	c.wants = entry{"read", paths.Literal(rel)}
}

func (c *pathCase) noteMissing() {
	if !c.reach.Exists {
		c.note("nothing is there yet")
	}
}

// notGranted explains a write that fails, or is thrown away, because no grant covers it.
func (c *pathCase) notGranted(rel string) {
	if !c.job.Role.Traits().Writes {
		at := c.settings.Origin("role", -1)
		if string(c.job.Role) != c.settings.Manifest.Role {
			at = paths.Origin{}
		}
		c.refuse(ruleAt(at, "role", "a %s is read-only", c.job.Role), "this role ignores write and --write; leave the change to a writer")
		return
	}
	c.Rule = builtIn("none", "nothing grants it: no write or scratch path covers it")
	if c.Allowed {
		c.Rule = builtIn("none", "nothing grants it: it lies beside a granted file, where new files can be made and are thrown away")
	}
	text := paths.Literal(rel)
	if c.reach.Folder && !c.reach.Exists {
		text += "/"
	}
	c.wants = entry{"write", text}
	covers := func(g paths.Resolved) bool { return fsutil.Within(g.Real, c.reach.Path) }
	if c.owns != nil && slices.ContainsFunc(c.boundary.Write, covers) {
		c.wants.field = ownsField
	}
}

func grantRule(kind string, grants []paths.Resolved, p string) Rule {
	for _, g := range grants {
		if fsutil.Within(g.Real, p) {
			return ruleAt(g.Origin, kind, "%s: %q", g.Field, g.Text)
		}
	}
	return builtIn(kind, "%q is granted", p)
}

func (c *pathCase) scratchRule() Rule {
	i := slices.IndexFunc(c.boundary.Scratch, func(s paths.Resolved) bool { return s.Real == c.reach.Rule })
	if rel, _ := fsutil.Rel(c.job.Workspace, c.reach.Rule); i >= 0 && c.boundary.Scratch[i].Field == "toolchains" {
		return toolchainRule(c.settings, c.job.Toolchains, "makes %q scratch", rel, func(s toolchain.Setup) bool { return slices.Contains(s.Scratch, rel) || slices.Contains(s.Borrow, rel) })
	}
	return grantRule("scratch", c.boundary.Scratch, c.reach.Rule)
}

// protected explains why the worker may not change rel.
func (c *pathCase) protected(rel string) {
	byToolchain := toolchainRule(c.settings, c.job.Toolchains, "keeps %q read-only, since the checks depend on it", rel, func(s toolchain.Setup) bool { return slices.Contains(s.Borrow, rel) })
	if byToolchain.Kind != "" {
		c.Rule, c.wants = byToolchain, entry{"write", paths.Literal(rel)}
		return
	}
	what := "agentflow, Git or an agent reads it as configuration, or is led to it by a link"
	if workspace.Control(rel) {
		what = "a program on the host would run or obey it"
	}
	c.refuse(builtIn("protected", "%q is protected: %s", rel, what), "no worker may change a protected path; make that change yourself")
}
