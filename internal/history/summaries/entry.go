package summaries

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/history/sources"
)

// Artefact is the provider of the files in registered folders.
const Artefact = "artefact"

// An Entry is all that may be stored of a source.
type Entry struct {
	Provider    string         `json:"provider"`
	Source      string         `json:"source"`
	Locator     string         `json:"locator"`
	Parent      string         `json:"parent,omitempty"`
	State       sources.State  `json:"state,omitempty"`
	Marks       []sources.Mark `json:"marks,omitempty"`
	Fingerprint string         `json:"fingerprint"`
	Size        int64          `json:"size"`
	Modified    time.Time      `json:"modified"`
	// Workspaces is Key.Lineage of the workspace.
	Workspaces []string `json:"workspaces,omitempty"`
	// Trail leads back to the file without revealing its path. It holds the hash of the root, and
	// then the hash of each name below it. A name that is part of Source is not hashed, and has the
	// prefix Literal.
	Trail []string `json:"trail"`
	// Device is the file system of the file's folder.
	Device uint64 `json:"device"`
}

// Literal starts a step of a trail that is a name, and not its hash.
const Literal = "="

// Entry returns the storable form of a session that was found under one of roots.
func (k Key) Entry(roots sources.Roots, s sources.Session) Entry {
	e := Entry{
		Provider: s.Provider, Source: s.ID, Locator: s.Locator, Parent: s.Parent, State: s.State, Marks: s.Marks,
		Fingerprint: s.Fingerprint, Size: s.Stamp.Size, Modified: s.Modified().UTC(),
		Workspaces: k.Lineage(s.Workspace), Device: Device(filepath.Dir(s.Path)),
	}
	public := strings.Split(s.ID, "/")
	for _, root := range roots {
		below, within := fsutil.Rel(root.Dir, s.Path)
		if !within || root.Provider != s.Provider || s.Provider == Artefact && below != s.ID {
			continue
		}
		e.Trail = []string{k.Hash(root.Dir)}
		for name := range strings.SplitSeq(below, "/") {
			if slices.Contains(public, name) || slices.Contains(public, strings.TrimSuffix(name, ".jsonl")) {
				e.Trail = append(e.Trail, Literal+name)
			} else {
				e.Trail = append(e.Trail, k.Hash(name))
			}
		}
		break
	}
	return e
}

// Device returns the number of the file system that holds dir, or 0.
func Device(dir string) uint64 {
	if info, err := os.Stat(dir); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return uint64(stat.Dev) //nolint:unconvert,nolintlint // It is narrower on macOS, and only there.
		}
	}
	return 0
}
