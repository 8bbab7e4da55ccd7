package preflight

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/base/ui"
	"agentflow/internal/network/hosts"
	"agentflow/manifest"
	"agentflow/policies"
)

// A comparison finds what one stage allows and the base does not.
type comparison struct {
	*facts
	was       *manifest.Manifest
	wasPolicy *policies.Policy
	// first is set if the base has no manifest. Only what would need an
	// operator's consent is then too wide.
	first bool
	// meant resolves a path of the base's.
	meant       func(text string) string
	policyLines map[string]int
	found       finding.List
}

func (c *comparison) widened() finding.List {
	if !c.first {
		c.compareWorker()
		c.compareWrites()
		c.compareBudget()
	}
	c.compareImage()
	c.compareReads()
	c.compareHosts()
	c.compareHide(c.policy.Hide, c.wasPolicy.Hide)
	// These alone apply among dependencies.
	c.compareHide(c.policy.FileHide, c.wasPolicy.FileHide)
	c.added(c.fromManifest("packages", c.manifest.Packages), c.was.Packages, "lets %q download packages")
	c.added(c.fromManifest("env", c.manifest.Env), slices.Concat(c.was.Env, c.wasPolicy.Env), "passes in %q")
	// A policy's variables reach the checks too.
	c.added(c.fromPolicy("env", c.policy.Env), c.wasPolicy.Env, "passes in %q")
	raised(c, c.inPolicy("limits", "processes"), c.wasPolicy.Limits.Processes, c.policy.Limits.Processes)
	raised(c, c.inPolicy("limits", "log_bytes"), c.wasPolicy.Limits.LogBytes, c.policy.Limits.LogBytes)
	loosened(c, c.inPolicy("limits", "memory"), c.wasPolicy.Limits.Memory, c.policy.Limits.Memory)
	loosened(c, c.inPolicy("limits", "cpus"), c.wasPolicy.Limits.CPUs, c.policy.Limits.CPUs)
	loosened(c, c.inPolicy("limits", "file_size"), c.wasPolicy.Limits.FileSize, c.policy.Limits.FileSize)
	return distinct(c.found)
}

func (c *comparison) report(at origin, format string, args ...any) {
	at.line = cmp.Or(at.line, 1) // The field is gone.
	c.found = append(c.found, at.finding(finding.PermissionWidened, fmt.Sprintf(format, args...)+", which the base does not",
		"undo it, or have a maintainer decide on it and merge despite this check"))
}

func set(list []string) map[string]bool {
	all := make(map[string]bool, len(list))
	for _, text := range list {
		all[text] = true
	}
	return all
}

func (c *comparison) added(now []named, was []string, format string) {
	had := set(was)
	for _, n := range now {
		if !had[n.text] {
			c.report(n.origin, format, n.text)
		}
	}
}

func raised[T cmp.Ordered](c *comparison, at origin, was, now T) {
	if now > was {
		c.report(at, "allows %v in place of %v", now, was)
	}
}

// loosened is raised for a limit of which zero means none.
func loosened[T int64 | float64](c *comparison, at origin, was, now T) {
	switch {
	case was == 0:
	case now == 0:
		c.report(at, "allows any amount in place of %v", was)
	default:
		raised(c, at, was, now)
	}
}

func (c *comparison) compareWorker() {
	now, was := c.manifest, c.was
	if now.Provider != was.Provider {
		c.report(c.origin("provider", -1), "runs %s in place of %s", now.Provider, was.Provider)
	}
	if len(now.Command) > 0 && !slices.Equal(now.Command, was.Command) {
		c.report(c.origin("command", -1), "runs %q", now.Command)
	}
	// A planner writes nothing either, but its task closes with no check or verdict.
	if now.Role != was.Role && (was.Role != "writer" || now.Role != "reviewer") {
		c.report(c.origin("role", -1), "makes a %s of a %s", now.Role, was.Role)
	}
	c.added(c.fromManifest("toolchains", now.Toolchains), was.Toolchains, "shows the installation and caches of %q")
	programs := slices.DeleteFunc(c.fromManifest("requires", now.Requires), func(n named) bool { return capability(n.text) })
	c.added(programs, was.Requires, "shows the installation of %q")
	checks := make([]named, len(was.Checks))
	for i, text := range was.Checks {
		checks[i] = named{c.origin("checks", -1), text}
	}
	c.added(checks, now.Checks, "lets a task close without %q")
}

func (c *comparison) compareBudget() {
	now, was := c.manifest, c.was
	raised(c, c.origin("budget.attempts", -1), was.Budget.Attempts, now.Budget.Attempts)
	raised(c, c.origin("budget.requests", -1), was.Budget.Requests, now.Budget.Requests)
	raised(c, c.origin("budget.tokens", -1), was.Budget.Tokens, now.Budget.Tokens)
	raised(c, c.origin("budget.input_bytes", -1), was.Budget.InputBytes, now.Budget.InputBytes)
	raised(c, c.origin("wait.silence", -1), was.Wait.Silence, now.Wait.Silence)
	raised(c, c.origin("wait.deadline", -1), was.Wait.Deadline, now.Wait.Deadline)
	c.compareWait()
}

func (c *comparison) compareWrites() {
	var write []string
	if c.was.Role == "writer" {
		write = c.was.Write
	}
	if c.manifest.Role == "writer" {
		c.beyond(c.fromManifest("write", c.manifest.Write), write, "lets a worker change %s")
	}
	c.beyond(c.fromManifest("scratch", c.manifest.Scratch), slices.Concat(write, c.was.Scratch), "lets a worker fill %s")
}

func (c *comparison) compareReads() {
	was := slices.Concat(c.wasPolicy.Read, c.was.Read)
	if c.first {
		was = append(was, ".")
	}
	c.beyond(slices.Concat(c.fromPolicy("read", c.policy.Read), c.fromManifest("read", c.manifest.Read)), was, "shows %s")
	was = append(was, ".")
	for _, in := range c.was.Inputs {
		was = append(was, in.Path)
	}
	inputs := make([]named, len(c.manifest.Inputs))
	for i, in := range c.manifest.Inputs {
		inputs[i] = named{c.origin("inputs", i), in.Path}
	}
	c.beyond(inputs, was, "shows %s")
}

// beyond reports the paths that lead outside all of the base's.
func (c *comparison) beyond(now []named, was []string, format string) {
	allowed := map[string]bool{}
	for _, text := range was {
		allowed[c.meant(text)] = true
	}
	for _, r := range resolveAll(c.project.Workspace, now) {
		at := placeOf(r)
		for !allowed[at] && at != filepath.Dir(at) {
			at = filepath.Dir(at)
		}
		if allowed[at] {
			continue
		}
		what := fmt.Sprintf("%q", r.text)
		if rel, inside := fsutil.Rel(c.project.Workspace, r.real); len(r.links) > 0 && r.err == nil && !hostPath(r.text) {
			if !inside {
				rel = r.real
			}
			what = fmt.Sprintf("%q through the link %q", rel, r.text)
		}
		c.report(r.origin, format, what)
	}
}

func (c *comparison) compareHosts() {
	had, allowed := set(c.was.Network), c.parseHosts("network", c.was.Network)
	for _, n := range c.fromManifest("network", c.manifest.Network) {
		host, err := hosts.Parse(n.text)
		if !had[n.text] && (err != nil || !slices.ContainsFunc(allowed, func(p hosts.Pattern) bool { return p.Covers(host) })) {
			c.report(n.origin, "lets a worker reach %q", n.text)
		}
	}
	if c.manifest.LocalServers && !c.was.LocalServers {
		c.report(c.origin("local_servers", -1), "opens every TCP port of a Mac to its workers")
	}
}

// compareHide needs no files. The last match wins, so all that the base hides
// stays hidden if no pattern is gone, and each ! is one of the base's and still
// comes before the patterns that overrule it there.
func (c *comparison) compareHide(policy, wasPolicy []string) {
	now := slices.Concat(c.fromPolicy("hide", policy), c.fromManifest("hide", c.manifest.Hide))
	position := make(map[string]int, len(now))
	for i, n := range now {
		position[n.text] = i
	}
	// before holds, for each ! of the base's, the position that it must precede.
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
		at := c.origin("hide", -1)
		if !slices.Equal(c.policy.Hide, c.wasPolicy.Hide) {
			at = c.inPolicy("hide", "")
		}
		c.report(at, "stops hiding %s", ui.Some(gone, 5))
	}
	for i, n := range now {
		if strings.HasPrefix(n.text, "!") && i >= before[n.text] && i == position[n.text] {
			c.report(n.origin, "exposes %q", n.text[1:])
		}
	}
}

func (c *comparison) fromPolicy(field string, list []string) []named {
	out := make([]named, len(list))
	for i, text := range list {
		out[i] = named{c.inPolicy(field, text), text}
	}
	return out
}

// inPolicy places an entry in the policy's file, or else where the policy is chosen.
func (c *comparison) inPolicy(field, entry string) origin {
	o := c.origin("policy", -1)
	if c.policy.File != "" {
		o = origin{field, c.show(c.policy.File), cmp.Or(c.policyLines[field+" "+entry], c.policyLines[field+" "], c.policyLines["extends "])}
	}
	if field == "limits" {
		o.field = "limits." + entry
	}
	return o
}

// policyLines maps a field, a space and one of its entries or "" to a line. The
// file has been judged already, and without it findings are only less exact.
func policyLines(file string) map[string]int {
	format, lines := strictyaml.Format{Kind: "policy", MaxBytes: 1 << 20}, map[string]int{}
	data, err := format.Read(file)
	if err != nil {
		return nil
	}
	root, err := format.Parse(file, data)
	if err != nil {
		return nil
	}
	for _, field := range root.Entries() {
		lines[field.Key+" "] = field.Line
		if field.IsMapping() {
			for _, v := range field.Entries() {
				lines[field.Key+" "+v.Key] = v.Line
			}
			continue
		}
		for _, v := range field.List() {
			text, _ := v.Raw()
			lines[field.Key+" "+text] = v.Line
		}
	}
	return lines
}
