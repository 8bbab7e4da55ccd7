// Package hiding decides whether a file is a secret, from its name, its content and whether Git
// tracks it. It does no I/O, so one [Judge] serves the walk of a folder, Git's history, a
// reviewer's diff and the files of an asset.
//
// The project's own patterns are final. The default policy's patterns have exceptions: tracked
// examples and fixtures, and key files that hold nothing private. A file that no pattern matches is
// judged by its content if it is untracked, or if its name suggests a key or a login.
package hiding

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/policies"
)

// Revision changes whenever the same file could get another verdict, which invalidates stored verdicts.
const Revision = 1

// MaxContent is the number of bytes at the start of a file that are judged.
const MaxContent = 1 << 20

// A Verdict says what a worker gets of a file.
type Verdict uint8

// The verdicts.
const (
	Shown Verdict = iota
	Hidden
	// Redacted is a hidden file in whose place a worker may get the result of [WithoutLogins].
	Redacted
)

// An Origin says where a file comes from.
type Origin uint8

// The origins.
const (
	Untracked Origin = iota
	Tracked
	// Installed is a file of a third-party package.
	Installed
)

// A Test is what must be asked of a file's content to reach a verdict.
type Test uint8

// The tests.
const (
	// Show and Hide need no content.
	Show Test = iota
	Hide
	// HideIfCredential hides a private key or a file of credentials.
	HideIfCredential
	// ShowIfPublic shows nothing but certificates and public keys.
	ShowIfPublic
	// RedactLogins is for a tool's settings.
	RedactLogins
)

// A Judge applies the hide patterns and the rules about content. It is safe for concurrent use.
type Judge struct {
	policy   *policies.Policy
	patterns []string
	hider    *policies.Hider
	// defaults and builtIn count the leading patterns that come from the default policy, and from
	// any built-in policy.
	defaults, builtIn int
}

// New returns the Judge for a policy and a manifest's patterns.
func New(policy *policies.Policy, manifestHide []string) (*Judge, error) {
	return newJudge(policy, slices.Concat(policy.Hide, manifestHide))
}

func newJudge(policy *policies.Policy, patterns []string) (*Judge, error) {
	hider, err := policies.NewHider(patterns)
	builtIn := len(policy.Hide) - len(policy.FileHide)
	return &Judge{policy: policy, patterns: patterns, hider: hider, builtIn: builtIn, defaults: min(builtIn, len(policies.DefaultHide()))}, err
}

// Default returns the Judge of the default policy.
func Default() *Judge {
	j, _ := New(&policies.Policy{Hide: policies.DefaultHide()}, nil) // The built-in patterns are valid.
	return j
}

// Outside returns the Judge for files outside the workspace. It lacks the patterns that are
// anchored at the workspace.
func (j *Judge) Outside() *Judge {
	own := slices.DeleteFunc(slices.Clone(j.patterns[j.builtIn:]), func(pattern string) bool {
		glob := strings.TrimSuffix(strings.TrimPrefix(pattern, "!"), "/")
		return strings.Contains(glob, "/") && !strings.HasPrefix(glob, "**/")
	})
	outside, _ := newJudge(j.policy, slices.Concat(j.patterns[:j.builtIn], own)) // All of them have compiled before.
	return outside
}

// Patterns returns the patterns, in order.
func (j *Judge) Patterns() []string { return j.patterns }

// Key is equal for two judges only if their verdicts are.
func (j *Judge) Key() string { return fmt.Sprintf("%d %d %q", Revision, j.builtIn, j.patterns) }

// A Match is the pattern that decides about a path.
type Match struct {
	// Position is the pattern's place in Patterns, counted from 1. It is 0 if no pattern matches.
	Position int
	// Original is set if the path is a backup, and the pattern matches the file that it is a copy of.
	Original string
}

// Match returns the last pattern that matches rel. If there is none and rel is named like a backup,
// it returns the pattern that hides the original.
func (j *Judge) Match(rel string, folder bool) Match {
	position := j.hider.Match(rel, folder)
	if position > 0 && folder && position <= j.defaults && namesFilesOnly(j.patterns[position-1]) {
		return Match{}
	}
	dir, name := path.Split(rel)
	if position > 0 {
		return Match{Position: position}
	}
	if original := originalName(fsutil.Fold(name)); original != "" {
		if m := j.Match(dir+original, folder); m.Position > 0 && !j.reveals(m) {
			return Match{Position: m.Position, Original: dir + original}
		}
	}
	return Match{}
}

// namesFilesOnly reports whether a pattern of the default policy leaves folders alone. For example,
// credentials and *.env are also usual names for a folder of source code.
func namesFilesOnly(pattern string) bool {
	return pattern[0] != '.' && !strings.HasSuffix(pattern, "/")
}

func (j *Judge) reveals(m Match) bool { return m.Position > 0 && j.patterns[m.Position-1][0] == '!' }

// Reveals reports whether a "!" pattern that needs consent has the last word about rel.
func (j *Judge) Reveals(rel string, folder bool) bool {
	return j.revealsWithConsent(j.Match(rel, folder))
}

func (j *Judge) revealsWithConsent(m Match) bool {
	return j.reveals(m) && !slices.Contains(j.patterns[:j.defaults], j.patterns[m.Position-1])
}

// Hides reports whether the name alone would hide an untracked entry. It does not check the
// folders above rel.
func (j *Judge) Hides(rel string, folder bool) bool {
	test, _ := j.Test(rel, folder, Untracked)
	return test == Hide || test == ShowIfPublic
}

// Test returns what decides about the entry at rel. For a folder that is Show or Hide. matched is
// set if the last pattern that matches the entry is one that hides. Test does not check the folders above rel.
func (j *Judge) Test(rel string, folder bool, origin Origin) (test Test, matched bool) {
	m, name := j.Match(rel, folder), fsutil.Fold(rel[strings.LastIndexByte(rel, '/')+1:])
	matched = m.Position > 0 && !j.reveals(m)
	switch {
	case matched && (m.Position > j.defaults || folder):
		return Hide, true
	case folder, j.revealsWithConsent(m):
		return Show, false
	case matched:
		test = testForSecretName(name, origin)
	default:
		test = testForOtherName(rel, name, origin)
	}
	// The strict policy makes no exception for the project's fixtures.
	if test != Show && (origin == Installed || origin == Tracked && j.builtIn == j.defaults) && isExample(rel, name) {
		return Show, matched
	}
	return test, matched
}

// HidesOwn reports whether one of the project's own patterns hides an entry.
func (j *Judge) HidesOwn(rel string, folder bool) bool {
	m := j.Match(rel, folder)
	return m.Position > j.builtIn && !j.reveals(m)
}

// HasOwn reports whether the project has a pattern of its own that hides.
func (j *Judge) HasOwn() bool {
	return slices.ContainsFunc(j.patterns[j.builtIn:], func(pattern string) bool { return pattern[0] != '!' })
}

// Verdict judges a file's content, of which data may be only the first MaxContent+1 bytes.
func (t Test) Verdict(data []byte) Verdict {
	whole := len(data) <= MaxContent
	data = data[:min(len(data), MaxContent)]
	switch {
	case t == Show, t == ShowIfPublic && onlyPublic(data, whole):
		return Shown
	case t == Hide, t == ShowIfPublic, t == RedactLogins && !whole:
		return Hidden
	case t == RedactLogins:
		_, verdict := WithoutLogins(data)
		return verdict
	case Credential(data) != "":
		return Hidden
	}
	return Shown
}

// HidesFile reports whether the file at rel is hidden or redacted, or lies in a hidden folder.
// content is called only if the path does not decide. A file that cannot be read is hidden.
func (j *Judge) HidesFile(rel string, origin Origin, content func() ([]byte, error)) bool {
	for dir := path.Dir(rel); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if j.Hides(dir, true) {
			return true
		}
	}
	test, _ := j.Test(rel, false, origin)
	if test == Show || test == Hide {
		return test == Hide
	}
	data, err := content()
	return err != nil || test.Verdict(data) != Shown
}
