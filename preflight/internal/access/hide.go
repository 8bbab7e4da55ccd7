package access

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/policies"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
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
	link := slices.IndexFunc(c.job.Place.Hidden, func(other string) bool {
		return other != rel && paths.Resolve(c.job.Workspace, "./"+other).Real == c.job.Place.Abs(rel)
	})
	switch {
	case workspace.Private(rel), c.job.Place.Abs(rel) == facts.GraphStore(c.job.Project):
		c.refuse(builtIn("protected", "%q is the work graph or your personal settings, which are always hidden", rel), "no entry can show it")
	case info != nil && info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		c.refuse(builtIn("protected", "%q is a socket or a pipe, which leads to a process outside", rel), "no entry can show it")
	case slices.Contains(generatedFiles(c.job), rel):
		c.refuse(builtIn("protected", "%q is generated, and no part of the asset that was verified", rel), "no entry can show it")
	case rule.Kind != "":
		c.Rule, c.wants = rule, entry{"hide", "!/" + escapePattern(rel)}
	case link >= 0 && !slices.Contains(c.Links, c.job.Place.Abs(c.job.Place.Hidden[link])) && !isLink:
		c.note("%q is hidden because the hidden link %q leads to it", rel, c.job.Place.Hidden[link])
		c.hidden(c.job.Place.Hidden[link], folder)
	default:
		c.refuse(builtIn("protected", "%q cannot be listed, or holds your personal settings, and so is hidden", rel), "no entry can show it; check its permissions")
	}
}

// behindHiddenLink returns the path at or above rel that a hidden link leads to, or "".
// The survey would hide that path as soon as it existed.
func (c *pathCase) behindHiddenLink(rel string) string {
	for _, link := range c.job.Place.Hidden {
		target, inside := fsutil.Rel(c.job.Workspace, paths.Resolve(c.job.Workspace, "./"+link).Real)
		if inside && target != "." && fsutil.Within(target, rel) {
			return target
		}
	}
	return ""
}

// hidePattern returns the pattern that hides rel. It has no Kind if none does.
// To a pattern, a link to a folder is both a file and that folder.
func (c *pathCase) hidePattern(rel string, folder, link bool) Rule {
	var patterns []paths.Entry
	if workspace.InDependencies(rel) == "" {
		for _, text := range c.settings.Policy.Hide[:len(c.settings.Policy.Hide)-len(c.settings.Policy.FileHide)] {
			patterns = append(patterns, paths.Entry{Text: text})
		}
	}
	lines := c.settings.PolicyLines()
	for _, text := range c.settings.Policy.FileHide {
		patterns = append(patterns, paths.Origin{Field: "hide", File: c.settings.Show(c.settings.Policy.File), Line: lines["hide "+text]}.Entry(text))
	}
	patterns = append(patterns, c.settings.Entries("hide", c.settings.Manifest.Hide)...)
	p, found := lastMatch(patterns, rel, folder)
	if !found && link {
		p, found = lastMatch(patterns, rel, false)
	}
	switch {
	case !found:
		return Rule{}
	case p.Field == "":
		return builtIn("hide", "the built-in policy's hide pattern %q matches %q", p.Text, rel)
	}
	return ruleAt(p.Origin, "hide", "hide: %q matches %q", p.Text, rel)
}

// lastMatch returns the last pattern that matches rel. It reports false if there is none, or if that pattern starts with "!".
func lastMatch(patterns []paths.Entry, rel string, folder bool) (paths.Entry, bool) {
	for _, p := range slices.Backward(patterns) {
		text, reveal := strings.CutPrefix(p.Text, "!")
		if h, err := policies.NewHider([]string{text}); err == nil && h.Hides(rel, folder) {
			return p, !reveal
		}
	}
	return paths.Entry{}, false
}

func escapePattern(rel string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(rel)
}
