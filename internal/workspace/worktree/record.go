package worktree

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/state"
	"agentflow/internal/git"
)

const recordVersion = 1

// A record is the stored state of a worktree, which one Open leaves for the next. It is saved before
// each step that a crash could leave half done. Paths start at the top of the worktree.
type record struct {
	Version int `json:"version"`
	// Base is the commit that the work started from.
	Base string `json:"base"`
	// BaseStale says that recovery has followed a person's change to the branch. Recovery knows no
	// dependencies, so the next launch must work out Base again.
	BaseStale bool `json:"baseStale,omitempty"`
	// From is the unmerged branch whose tip was Base, if any.
	From string `json:"from,omitempty"`
	// Join is set if agentflow made the first Base, by merging several commits.
	Join join `json:"join,omitzero"`
	// Retired says that Tip was merged, and that the worktree and the branch were removed.
	Retired bool `json:"retired,omitempty"`
	// Tip is the commit that the worktree's files were last updated to.
	Tip string `json:"tip"`
	// Ready is false while the worktree is being made or removed.
	Ready bool `json:"ready"`
	// Busy is true from Open to Close. If Open finds it true, the last launcher died.
	Busy bool `json:"busy"`
	// Written are the paths that workers' commits have changed.
	Written []quoted `json:"written,omitempty"`
	// Attempts are the commits that the launcher has made since the task was last closed.
	Attempts []string `json:"attempts,omitempty"`
	// Accepted is the commit on which the task was last closed.
	Accepted string `json:"accepted,omitempty"`
	// Proved is the series' last finished commit, according to the task graph at the last Open.
	Proved string `json:"proved,omitempty"`
	// Task is the task that is amending the branch, if any. Start is the tip when that task began.
	Task  string `json:"task,omitempty"`
	Start string `json:"start,omitempty"`
	// Injected are the paths that hold something other than the branch's version.
	Injected []quoted `json:"lent,omitempty"`
	// Fingerprints recognise the secrets of the workers whose files are not committed yet.
	Fingerprints []redact.Fingerprints `json:"fingerprints,omitempty"`
	// Template is the last launch's template for commit messages, which recovery uses too.
	Template string `json:"template,omitempty"`
}

// A quoted is a path that survives JSON even if it is not valid UTF-8.
type quoted string

func (q quoted) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(q)), nil }

func (q *quoted) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(string(text))
	*q = quoted(s)
	return err
}

func quote(names []string) []quoted {
	all := make([]quoted, len(names))
	for i, name := range names {
		all[i] = quoted(name)
	}
	return all
}

func unquote(all []quoted) []string {
	names := make([]string, len(all))
	for i, name := range all {
		names[i] = string(name)
	}
	return names
}

func (r record) validate() error {
	if r.Version != recordVersion || !git.IsID(r.Base) || !git.IsID(r.Tip) || r.Task != "" && !git.IsID(r.Start) ||
		slices.ContainsFunc(r.Join.commits(), func(id string) bool { return !git.IsID(id) }) ||
		slices.ContainsFunc(r.Injected, func(q quoted) bool { return !validPath(string(q)) }) {
		return errors.New("a field is missing or malformed")
	}
	return nil
}

// knows reports whether commit was made or adopted on this machine. If so, any later change to the
// branch was a person's choice, and must not be undone.
func (r record) knows(commit string) bool {
	return commit != "" && slices.Contains([]string{r.Tip, r.Accepted, r.Proved}, commit)
}

// baseInDoubt reports whether a person may have changed the base of the branch, which is at tip.
func (r record) baseInDoubt(tip string) bool { return tip != r.Tip || r.BaseStale }

func (r record) injected() []string { return unquote(r.Injected) }

// onOtherWork reports whether the branch started from other tasks' unmerged work.
func (r record) onOtherWork() bool { return r.From != "" || len(r.Join.Sides) > 0 }

func (r *record) addWritten(names []string) {
	r.Written = append(r.Written, quote(names)...)
	slices.Sort(r.Written)
	r.Written = slices.Compact(r.Written)
}

// recordFile returns the file of the slot's record. The slot's lock makes its fixed TempPath safe.
func (s *slot) recordFile() state.File[record] {
	return state.File[record]{
		Path: s.sideFile(".json"), TempPath: s.sideFile(".new"),
		Version: recordVersion, Format: state.Indented, MaxMiB: 16, Validate: record.validate,
	}
}

// load reads the record. It leaves the record empty if none is stored.
func (s *slot) load() (err error) {
	file := s.recordFile()
	s.record, err = file.Load()
	switch state.ProblemOf(err) {
	case state.Newer:
		return finding.Finding{
			Code: finding.WorktreeRecordNewer, Path: file.Path,
			Problem: fmt.Sprintf("the record has version %d, and this agentflow reads version %d", state.VersionOf(err), recordVersion),
			Next:    "upgrade agentflow",
		}
	case state.Damaged, state.Unreadable:
		return finding.Finding{
			Code: finding.WorktreeRecordInvalid, Path: file.Path,
			Problem: fmt.Sprintf("the record of the task's worktree cannot be read: %v", err),
			Next:    "merge or rename the branch " + s.branch() + " if it holds work, then remove this file",
		}
	default:
		return nil
	}
}

// save replaces the stored record atomically.
func (s *slot) save() error {
	s.record.Version = recordVersion
	return s.recordFile().Save(s.record)
}

// accept records that the task was closed on commit.
func (s *slot) accept(commit string) error {
	s.record.Accepted, s.record.Attempts = commit, nil
	if s.record.Task != "" {
		s.record.Task, s.record.Written = "", nil
	}
	return s.save()
}

// keepEdits stops treating the written files as injected. The edits then stay in the worktree,
// even if they cannot be committed.
func (s *slot) keepEdits(written []string) error {
	edited, before := git.SetOf(written), len(s.record.Injected)
	s.record.Injected = slices.DeleteFunc(s.record.Injected, func(name quoted) bool { return edited[string(name)] })
	if len(s.record.Injected) == before {
		return nil
	}
	return s.save()
}
