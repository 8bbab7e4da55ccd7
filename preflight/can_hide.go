package preflight

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/policies"
)

// hidden explains why the workspace's entry rel is hidden.
func (c *pathCase) hidden(rel string, folder bool) {
	c.Allowed = false
	info, err := os.Lstat(c.job.Place.Abs(rel))
	if err == nil {
		followed, err := os.Stat(c.job.Place.Abs(rel))
		folder = err == nil && followed.IsDir()
	} else {
		c.note("nothing is there yet; it would be hidden if it were")
	}
	isLink := info != nil && info.Mode().Type() == fs.ModeSymlink
	rule := c.hidePattern(rel, folder, isLink)
	link := slices.IndexFunc(c.boundary.survey.Hidden, func(other string) bool {
		return other != rel && resolve(c.project.Workspace, "./"+other).real == c.job.Place.Abs(rel)
	})
	switch {
	case workspace.Private(rel), c.job.Place.Abs(rel) == graphStore(c.job):
		c.refuse(builtIn("protected", "%q is the work graph or your personal settings, which are always hidden", rel), "no entry can show it")
	case info != nil && info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		c.refuse(builtIn("protected", "%q is a socket or a pipe, which leads to a process outside", rel), "no entry can show it")
	case slices.Contains(c.leftOut(), rel):
		c.refuse(builtIn("protected", "%q is generated, and no part of the asset that was verified", rel), "no entry can show it")
	case rule.Kind != "":
		c.Rule, c.wants = rule, entry{"hide", "!/" + escapePattern(rel)}
	case link >= 0 && !slices.Contains(c.Links, c.job.Place.Abs(c.boundary.survey.Hidden[link])) && !isLink:
		c.note("%q is hidden because the hidden link %q leads to it", rel, c.boundary.survey.Hidden[link])
		c.hidden(c.boundary.survey.Hidden[link], folder)
	default:
		c.refuse(builtIn("protected", "%q cannot be listed, or holds your personal settings, and so is hidden", rel), "no entry can show it; check its permissions")
	}
}

// behindHiddenLink returns the place at or above rel to which a hidden link
// leads, or "". The survey hides it as soon as it exists.
func (c *pathCase) behindHiddenLink(rel string) string {
	for _, link := range c.boundary.survey.Hidden {
		target, inside := fsutil.Rel(c.project.Workspace, resolve(c.project.Workspace, "./"+link).real)
		if inside && target != "." && fsutil.Within(target, rel) {
			return target
		}
	}
	return ""
}

// hidePattern returns the pattern that hides rel. It has no Kind if none does.
// To a pattern, a link to a folder is both a file and that folder.
func (c *pathCase) hidePattern(rel string, folder, link bool) Rule {
	var patterns []named
	if workspace.InDependencies(rel) == "" {
		for _, text := range c.policy.Hide[:len(c.policy.Hide)-len(c.policy.FileHide)] {
			patterns = append(patterns, named{text: text})
		}
	}
	lines := policyLines(c.policy.File)
	for _, text := range c.policy.FileHide {
		patterns = append(patterns, named{origin{"hide", c.show(c.policy.File), lines["hide "+text]}, text})
	}
	patterns = append(patterns, c.fromManifest("hide", c.manifest.Hide)...)
	p, found := lastMatch(patterns, rel, folder)
	if !found && link {
		p, found = lastMatch(patterns, rel, false)
	}
	switch {
	case !found:
		return Rule{}
	case p.field == "":
		return builtIn("hide", "the built-in policy's hide pattern %q matches %q", p.text, rel)
	}
	return p.rule("hide", "hide: %q matches %q", p.text, rel)
}

// lastMatch returns the pattern that hides rel, if the last to match is one that hides.
func lastMatch(patterns []named, rel string, folder bool) (named, bool) {
	for _, p := range slices.Backward(patterns) {
		text, reveal := strings.CutPrefix(p.text, "!")
		if h, err := policies.NewHider([]string{text}); err == nil && h.Hides(rel, folder) {
			return p, !reveal
		}
	}
	return named{}, false
}

func escapePattern(rel string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(rel)
}
