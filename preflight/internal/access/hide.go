package access

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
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
	rule := c.hideRule(c.job.Judge(), c.job.Place.Survey, rel, rel, folder, isLink)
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
		c.Rule, c.wants = rule, entry{"hide", "!/" + policies.Escape(rel)}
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

// hiddenInRead explains why the path p, in a read path outside the workspace, is hidden. It reports
// false if no survey hides p.
func (c *pathCase) hiddenInRead(p string) bool {
	for _, survey := range c.job.ReadSurveys() {
		rel, _ := fsutil.Rel(survey.Root, p)
		info, err := os.Lstat(p)
		if err != nil || !slices.Contains(survey.Hidden, rel) {
			continue
		}
		name := filepath.Join(filepath.Base(survey.Root), rel)
		c.Rule = c.hideRule(c.job.Judge().Outside(), survey, rel, name, info.IsDir(), info.Mode().Type() == fs.ModeSymlink)
		if c.Rule.Kind == "" && (info.Name() == ".git" || workspace.IsRepository(p)) {
			c.Rule = builtIn("hide", "%q is another project's Git folder, which holds its tokens and its history", name)
		}
		if c.Rule.Kind == "" {
			c.refuse(builtIn("protected", "%q is a socket, a pipe, personal settings, unlistable, or the target of a hidden link", name), "no entry can show it")
		} else {
			c.wants = entry{"hide", facts.RevealOutside(p)}
		}
		return true
	}
	return false
}

// hideRule returns the pattern or the content for which a survey hides rel. It has no Kind if there
// is neither. name is the path that patterns see. To a pattern, a link to a folder is both a file and that folder.
func (c *pathCase) hideRule(judge *hiding.Judge, survey *workspace.Survey, rel, name string, folder, link bool) Rule {
	if other := survey.HardLinks[rel]; other != "" {
		return builtIn("hide", "%q is a hard link to the hidden file %q", name, c.settings.Show(other))
	}
	test, matched := judge.Test(name, folder, hiding.Untracked)
	if !matched && link {
		folder = false
		test, matched = judge.Test(name, folder, hiding.Untracked)
	}
	if matched {
		return c.patternRule(judge, name, folder)
	}
	switch {
	case workspace.JudgeFile(filepath.Join(survey.Root, rel), test) == hiding.Shown:
		return Rule{}
	case test == hiding.RedactLogins:
		return builtIn("hide", "%q holds a login", name)
	}
	return builtIn("hide", "%q holds a private key or other credentials, or cannot be read", name)
}

// patternRule names the pattern that hides rel, and the line where it was written.
func (c *pathCase) patternRule(judge *hiding.Judge, rel string, folder bool) Rule {
	m := judge.Match(rel, folder)
	text, matches := judge.Patterns()[m.Position-1], fmt.Sprintf("%q", rel)
	if m.Original != "" {
		matches = fmt.Sprintf("%q, of which %q is a copy", m.Original, rel)
	}
	for _, p := range slices.Backward(c.settings.Entries("hide", c.settings.Manifest.Hide)) {
		if p.Text == text {
			return ruleAt(p.Origin, "hide", "hide: %q matches %s", text, matches)
		}
	}
	if policy := c.settings.Policy; slices.Contains(policy.FileHide, text) {
		at := paths.Origin{Field: "hide", File: c.settings.Show(policy.File), Line: c.settings.PolicyLines()["hide "+text]}
		return ruleAt(at, "hide", "hide: %q matches %s", text, matches)
	}
	return builtIn("hide", "the built-in policy's hide pattern %q matches %s", text, matches)
}

// redactedFiles returns the absolute paths of the files that a worker reads without their logins.
func (c *pathCase) redactedFiles() (files []string) {
	for _, survey := range append([]*workspace.Survey{c.job.Place.Survey}, c.job.ReadSurveys()...) {
		for _, rel := range survey.Redacted {
			files = append(files, filepath.Join(survey.Root, rel))
		}
	}
	return files
}

// noteRedacted says what a worker gets of a file with logins.
func (c *pathCase) noteRedacted() {
	switch {
	case c.write || !slices.Contains(c.redactedFiles(), c.reach.Path):
	case c.Allowed:
		c.note("a worker reads it without its logins")
	case fsutil.Within(c.job.Workspace, c.reach.Path):
		c.note("in a private copy or a worktree, a worker reads it without its logins")
	}
}
