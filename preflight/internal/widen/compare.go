package widen

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/network/hosts"
	"agentflow/internal/oci/imageref"
	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
)

// A comparison finds what one stage allows on the branch and does not allow in the base.
type comparison struct {
	now       facts.Settings
	was       *manifest.Manifest
	wasPolicy *policies.Policy
	// noBaseManifest is set if the branch adds the manifest. Only what would need an
	// operator's consent then counts as wider.
	noBaseManifest bool
	// resolveInBase returns where one of the base's paths leads, in the form of placeOf.
	resolveInBase func(text string) string
	policyLines   map[string]int
	found         finding.List
}

// widened runs every comparison, and returns the findings.
func (c *comparison) widened() finding.List {
	if !c.noBaseManifest {
		c.compareWorker()
		c.compareWrites()
		c.compareBudget()
		c.compareReceipts()
	}
	c.comparePrograms()
	c.compareImage()
	c.compareReads()
	c.compareHosts()
	c.compareHide(c.now.Policy.Hide, c.wasPolicy.Hide)
	// Inside dependency folders only the project's own patterns apply.
	c.compareHide(c.now.Policy.FileHide, c.wasPolicy.FileHide)
	c.added(c.now.Entries("packages", c.now.Manifest.Packages), c.was.Packages, "lets %q download packages")
	c.added(c.now.Entries("env", c.now.Manifest.Env), slices.Concat(c.was.Env, c.wasPolicy.Env), "passes in %q")
	// A policy's variables reach the checks too.
	c.added(c.fromPolicy("env", c.now.Policy.Env), c.wasPolicy.Env, "passes in %q")
	raised(c, c.inPolicy("limits", "processes"), c.wasPolicy.Limits.Processes, c.now.Policy.Limits.Processes)
	raised(c, c.inPolicy("limits", "log_bytes"), c.wasPolicy.Limits.LogBytes, c.now.Policy.Limits.LogBytes)
	loosened(c, c.inPolicy("limits", "memory"), c.wasPolicy.Limits.Memory, c.now.Policy.Limits.Memory)
	loosened(c, c.inPolicy("limits", "cpus"), c.wasPolicy.Limits.CPUs, c.now.Policy.Limits.CPUs)
	loosened(c, c.inPolicy("limits", "file_size"), c.wasPolicy.Limits.FileSize, c.now.Policy.Limits.FileSize)
	return facts.Distinct(c.found)
}

func (c *comparison) report(at paths.Origin, format string, args ...any) {
	at.Line = cmp.Or(at.Line, 1) // A field that the branch removed has no line.
	c.found = append(c.found, at.Finding(finding.PermissionWidened, fmt.Sprintf(format, args...)+", which the base does not",
		"undo it, or have a maintainer decide on it and merge despite this check"))
}

func set(list []string) map[string]bool {
	all := make(map[string]bool, len(list))
	for _, text := range list {
		all[text] = true
	}
	return all
}

// added reports each entry of now that is not in was.
func (c *comparison) added(now []paths.Entry, was []string, format string) {
	had := set(was)
	for _, n := range now {
		if !had[n.Text] {
			c.report(n.Origin, format, n.Text)
		}
	}
}

// raised reports a limit that has grown.
func raised[T cmp.Ordered](c *comparison, at paths.Origin, was, now T) {
	if now > was {
		c.report(at, "allows %v in place of %v", now, was)
	}
}

// loosened is like raised, for a limit where zero means unlimited.
func loosened[T int64 | float64](c *comparison, at paths.Origin, was, now T) {
	switch {
	case was == 0:
	case now == 0:
		c.report(at, "allows any amount in place of %v", was)
	default:
		raised(c, at, was, now)
	}
}

func (c *comparison) compareWorker() {
	now, was := c.now.Manifest, c.was
	if now.Provider != was.Provider {
		c.report(c.now.Origin("provider", -1), "runs %s in place of %s", now.Provider, was.Provider)
	}
	if len(now.Command) > 0 && !slices.Equal(now.Command, was.Command) {
		c.report(c.now.Origin("command", -1), "runs %q", now.Command)
	}
	// A planner writes nothing either, but its task closes with no check or verdict.
	if now.Role != was.Role && (was.Role != "writer" || now.Role != "reviewer") {
		c.report(c.now.Origin("role", -1), "makes a %s of a %s", now.Role, was.Role)
	}
	c.added(c.now.Entries("toolchains", now.Toolchains), was.Toolchains, "shows the installation and caches of %q")
	programs := slices.DeleteFunc(c.now.Entries("requires", now.Requires), func(n paths.Entry) bool { return facts.IsCapability(n.Text) })
	c.added(programs, was.Requires, "shows the installation of %q")
	// A variable can switch tests off, and so can its absence.
	c.added(c.now.Origin("env", -1).Entries(now.Variables), was.Variables, "sets %q")
	c.added(c.now.Origin("env", -1).Entries(was.Variables), now.Variables, "runs the checks without %q")
	checks := make([]paths.Entry, len(was.Checks))
	for i, text := range was.Checks {
		checks[i] = c.now.Origin("checks", -1).Entry(text)
	}
	c.added(checks, now.Checks, "lets a task close without %q")
}

func (c *comparison) compareBudget() {
	now, was := c.now.Manifest, c.was
	raised(c, c.now.Origin("budget.attempts", -1), was.Budget.Attempts, now.Budget.Attempts)
	raised(c, c.now.Origin("budget.requests", -1), was.Budget.Requests, now.Budget.Requests)
	raised(c, c.now.Origin("budget.tokens", -1), was.Budget.Tokens, now.Budget.Tokens)
	raised(c, c.now.Origin("budget.input_bytes", -1), was.Budget.InputBytes, now.Budget.InputBytes)
	raised(c, c.now.Origin("wait.silence", -1), was.Wait.Silence, now.Wait.Silence)
	raised(c, c.now.Origin("wait.deadline", -1), was.Wait.Deadline, now.Wait.Deadline)
	c.compareWait()
}

func (c *comparison) compareWrites() {
	var write []string
	if c.was.Role == "writer" {
		write = c.was.Write
	}
	if c.now.Manifest.Role == "writer" {
		c.beyond(c.now.Entries("write", c.now.Manifest.Write), write, "lets a worker change %s")
	}
	c.beyond(c.now.Entries("scratch", c.now.Manifest.Scratch), slices.Concat(write, c.was.Scratch), "lets a worker fill %s")
}

func (c *comparison) compareReads() {
	was := slices.Concat(c.wasPolicy.Read, c.was.Read)
	if c.noBaseManifest {
		was = append(was, ".")
	}
	c.beyond(slices.Concat(c.fromPolicy("read", c.now.Policy.Read), c.now.Entries("read", c.now.Manifest.Read)), was, "shows %s")
	c.beyond(c.now.Entries("home", c.now.Manifest.Home), c.was.Home, "shows %s in the worker's HOME")
	was = append(was, ".")
	for _, in := range c.was.Inputs {
		was = append(was, in.Path)
	}
	inputs := make([]paths.Entry, len(c.now.Manifest.Inputs))
	for i, in := range c.now.Manifest.Inputs {
		inputs[i] = c.now.Origin("inputs", i).Entry(in.Path)
	}
	c.beyond(inputs, was, "shows %s")
}

// beyond reports each path of now that does not lead to or inside a path of was.
func (c *comparison) beyond(now []paths.Entry, was []string, format string) {
	allowed := map[string]bool{}
	for _, text := range was {
		allowed[c.resolveInBase(text)] = true
	}
	for _, r := range paths.ResolveAll(c.now.Project.Workspace, now) {
		at := placeOf(r)
		for !allowed[at] && at != filepath.Dir(at) {
			at = filepath.Dir(at)
		}
		if allowed[at] {
			continue
		}
		what := fmt.Sprintf("%q", r.Text)
		if rel, inside := fsutil.Rel(c.now.Project.Workspace, r.Real); len(r.Links) > 0 && r.Err == nil && !paths.OnHost(r.Text) {
			if !inside {
				rel = r.Real
			}
			what = fmt.Sprintf("%q through the link %q", rel, r.Text)
		}
		c.report(r.Origin, format, what)
	}
}

func (c *comparison) compareHosts() {
	had := set(c.was.Network)
	var allowed hosts.List
	for _, text := range c.was.Network {
		if pattern, err := hosts.Parse(text); err == nil {
			allowed = append(allowed, pattern)
		}
	}
	for _, n := range c.now.Entries("network", c.now.Manifest.Network) {
		host, err := hosts.Parse(n.Text)
		if !had[n.Text] && (err != nil || !slices.ContainsFunc(allowed, func(p hosts.Pattern) bool { return p.Covers(host) })) {
			c.report(n.Origin, "lets a worker reach %q", n.Text)
		}
	}
	if c.now.Manifest.LocalServers && !c.was.LocalServers {
		c.report(c.now.Origin("local_servers", -1), "opens every TCP port of a Mac to its workers")
	}
}

// compareHide compares the patterns themselves, and reads no files. The last pattern that matches
// wins. So everything that the base hides stays hidden if three things hold: no hiding pattern
// is gone, each "!" pattern is also in the base, and each "!" pattern still comes before the
// patterns that follow it in the base. For example, ["!a.pem", "*.pem"] hides a.pem, and
// the reverse order exposes it.
//
// The default policy's patterns start both lists, and are left out. They have exceptions, so one of
// them does not stand in for the same pattern of the project.
func (c *comparison) compareHide(policy, wasPolicy []string) {
	defaults := len(policies.DefaultHide())
	policy, wasPolicy = policy[min(defaults, len(policy)):], wasPolicy[min(defaults, len(wasPolicy)):]
	now := slices.Concat(c.fromPolicy("hide", policy), c.now.Entries("hide", c.now.Manifest.Hide))
	position := make(map[string]int, len(now))
	for i, n := range now {
		position[n.Text] = i
	}
	// before maps each "!" pattern of the base to the position that it must come before.
	before, earliest := map[string]int{}, math.MaxInt
	var gone []string
	for _, pattern := range slices.Backward(slices.Concat(wasPolicy, c.was.Hide)) {
		if at, kept := position[pattern]; strings.HasPrefix(pattern, "!") {
			before[pattern] = max(before[pattern], earliest)
		} else if kept {
			earliest = min(earliest, at)
		} else {
			gone = append(gone, fmt.Sprintf("%q", pattern))
		}
	}
	slices.Reverse(gone)
	if len(gone) > 0 {
		at := c.now.Origin("hide", -1)
		if !slices.Equal(c.now.Policy.Hide, c.wasPolicy.Hide) {
			at = c.inPolicy("hide", "")
		}
		c.report(at, "stops hiding %s", ui.Some(gone, 5))
	}
	for i, n := range now {
		if strings.HasPrefix(n.Text, "!") && i >= before[n.Text] && i == position[n.Text] {
			c.report(n.Origin, "exposes %q", n.Text[1:])
		}
	}
}

func (c *comparison) fromPolicy(field string, list []string) []paths.Entry {
	out := make([]paths.Entry, len(list))
	for i, text := range list {
		out[i] = c.inPolicy(field, text).Entry(text)
	}
	return out
}

// inPolicy locates an entry in the policy's file. For a built-in policy it locates the manifest's policy field.
func (c *comparison) inPolicy(field, entry string) paths.Origin {
	o := c.now.Origin("policy", -1)
	if c.now.Policy.File != "" {
		line := cmp.Or(c.policyLines[field+" "+entry], c.policyLines[field+" "], c.policyLines["extends "])
		o = paths.Origin{Field: field, File: c.now.Show(c.now.Policy.File), Line: line}
	}
	if field == "limits" {
		o.Field = "limits." + entry
	}
	return o
}

// compareWait reports a contract that would stop or fail fewer workers than the base's.
func (c *comparison) compareWait() {
	now, was := c.now.Manifest.Wait, c.was.Wait
	for _, failure := range was.Failure {
		if !slices.Contains(now.Failure, failure) {
			c.report(c.now.Origin("wait.failure", -1), "goes on despite %q", failure)
		}
	}
	if !slices.Equal(now.Success, was.Success) {
		c.report(c.now.Origin("wait.success", -1), "takes %q for success", now.Success)
	}
	if !slices.Equal(now.Progress, was.Progress) {
		c.report(c.now.Origin("wait.progress", -1), "takes %q for progress", now.Progress)
	}
}

// compareImage reports any change of image, including a change from an image to the host, and weaker signature checks.
func (c *comparison) compareImage() {
	exact := func(text string) string {
		ref, _ := imageref.Pinned(text) // The decoder has accepted it, or it is empty.
		return ref.Exact()
	}
	switch now, was := exact(c.now.Manifest.Image), exact(c.was.Image); now {
	case was:
	case "":
		c.report(c.now.Origin("image", -1), "runs on the host's programs in place of the image %s", was)
	default:
		c.report(c.now.Origin("image", -1), "runs the programs of the image %s", now)
	}
	now, was := c.now.Policy.ImageKeys, c.wasPolicy.ImageKeys
	switch at := c.inPolicy("image_keys", ""); {
	case len(was) == 0:
	case len(now) == 0:
		c.report(at, "accepts an image that is not signed")
	case slices.ContainsFunc(now, func(key string) bool { return !slices.Contains(was, key) }):
		c.report(at, "accepts an image signed with another key")
	}
}
