// Package review builds the report that a person reads before approving an asset. [Of] builds the
// report, and [Report.Print] writes it for a terminal with invisible characters escaped.
package review

import (
	"bytes"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"agentflow/assets/internal/capability"
	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
)

// An Input is everything that is known about the asset under review.
type Input struct {
	Name, Path, Kind, State string
	Digest                  filetree.Digest
	Tree                    *filetree.Tree
	Report                  capability.Report
	Origin                  lockfile.Origin
	// Edited is set if the content is not what was fetched from Origin.
	Edited bool
	// Outside is set if the asset is in no workspace.
	Outside bool
	// Last is the latest approval or pin, or nil. The caller must set only a trusted one, since a
	// diff against a forged approval would hide the forged content.
	Last *lockfile.Approval
	// Earlier is the content that Last covers. It is nil if that is the current content, or cannot
	// be found.
	Earlier *filetree.Tree
}

// A Report describes one asset. Its JSON is the output of `assets review --json`.
type Report struct {
	Version  int             `json:"version"`
	Name     string          `json:"name"`
	Path     string          `json:"path"`
	Kind     string          `json:"kind"`
	State    string          `json:"state"`
	Digest   filetree.Digest `json:"digest"`
	Source   string          `json:"source,omitempty"`
	Revision string          `json:"revision,omitempty"`
	// Edited is set if the content is not what was fetched.
	Edited bool   `json:"edited,omitempty"`
	Entry  string `json:"entry"`
	Files  []File `json:"files"`
	// Capabilities lists the new capabilities, then those approved before, then the mentioned URLs.
	Capabilities []Capability `json:"capabilities"`
	// Findings prevent an approval. Warnings do not.
	Findings finding.List `json:"findings"`
	Warnings finding.List `json:"warnings"`
	// Since is set if the last pin or approval was for different content.
	Since *Since `json:"since,omitempty"`

	input *Input
}

// A File is one entry of the asset.
type File struct {
	Path  string        `json:"path"`
	Kind  filetree.Kind `json:"kind"`
	Bytes int           `json:"bytes"`
}

// A Capability is one of the asset's capabilities. New is set if it needs approval and the last
// approval did not declare it.
type Capability struct {
	capability.Capability
	New bool `json:"new"`
}

// Since compares an asset with the content of its last pin or approval.
type Since struct {
	Digest filetree.Digest `json:"digest"`
	// Available is false if the earlier content is in neither the asset cache nor Git.
	Available bool     `json:"available"`
	Changes   []Change `json:"changes"`
	// Dropped lists the declared capabilities that are gone.
	Dropped []string `json:"dropped"`
}

// A Change is one file that differs. Was is empty for an added file, and Now for a removed one.
type Change struct {
	Path string        `json:"path"`
	Was  filetree.Kind `json:"was"`
	Now  filetree.Kind `json:"now"`
	// Diff is in unified form, and empty if the bytes are the same or binary.
	Diff   string `json:"diff"`
	Binary bool   `json:"binary"`
}

// Of builds the report on an asset.
func Of(s *Input) *Report {
	r := &Report{
		Version: 1, Name: s.Name, Path: s.Path, Kind: s.Kind, State: s.State, Digest: s.Digest,
		Source: s.Origin.Source, Revision: s.Origin.Revision, Edited: s.Edited, Entry: s.Report.Entry, Files: []File{},
		Findings: append(finding.List{}, s.Report.Problems...), Warnings: append(finding.List{}, s.Report.Warnings...), input: s,
	}
	for _, f := range s.Tree.Files {
		r.Files = append(r.Files, File{f.Path, f.Kind, len(f.Data)})
	}
	declared := map[string]bool{}
	if s.Last != nil {
		for _, c := range s.Last.Capabilities {
			declared[c] = true
		}
	}
	var fresh, known, mentions []Capability
	for _, c := range s.Report.Capabilities {
		switch {
		case c.Mention:
			mentions = append(mentions, Capability{Capability: c})
		case declared[c.Declaration()]:
			known = append(known, Capability{Capability: c})
		default:
			fresh = append(fresh, Capability{c, true})
		}
	}
	r.Capabilities = append([]Capability{}, slices.Concat(fresh, known, mentions)...)
	if s.Last == nil || s.Last.Digest == s.Digest {
		return r
	}
	for _, c := range known {
		delete(declared, c.Declaration())
	}
	r.Since = &Since{Digest: s.Last.Digest, Available: s.Earlier != nil, Changes: []Change{}}
	r.Since.Dropped = slices.DeleteFunc(append([]string{}, s.Last.Capabilities...), func(c string) bool { return !declared[c] })
	if s.Earlier != nil {
		r.Since.Changes = compare(s.Earlier, s.Tree)
	}
	return r
}

func compare(was, now *filetree.Tree) []Change {
	changes := []Change{}
	for _, f := range now.Files {
		if old := was.Find(f.Path); old == nil {
			changes = append(changes, change(f.Path, filetree.File{}, f))
		} else if old.Kind != f.Kind || !bytes.Equal(old.Data, f.Data) {
			changes = append(changes, change(f.Path, *old, f))
		}
	}
	for _, old := range was.Files {
		if now.Find(old.Path) == nil {
			changes = append(changes, change(old.Path, old, filetree.File{}))
		}
	}
	return changes
}

func change(path string, was, now filetree.File) Change {
	c := Change{Path: path, Was: was.Kind, Now: now.Kind}
	before, wasText := text(was)
	after, isText := text(now)
	if !wasText {
		before = "" // The file was binary, so show all its text as new.
	}
	c.Binary = !isText || !wasText && now.Kind == ""
	if !c.Binary {
		c.Diff = udiff.Unified("a", "b", before, after)
		c.Diff = c.Diff[min(len(c.Diff), len("--- a\n+++ b\n")):]
	}
	return c
}
