// Package paths follows the paths that a manifest, a flag or a task names. Each path
// remembers where it was written, so that a finding can point at that line.
package paths

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// An Origin is where a setting was written.
type Origin struct {
	// Field is the manifest's field, a flag such as "--write", or a task's key.
	Field string
	File  string
	Line  int
}

// IsFlag reports whether the operator gave the setting on the command line.
func (o Origin) IsFlag() bool { return strings.HasPrefix(o.Field, "--") }

// Finding returns a finding that points at the origin.
func (o Origin) Finding(code, problem, next string) finding.Finding {
	return finding.Finding{Code: code, Problem: o.Field + ": " + problem, Next: next, Path: o.File, Line: o.Line}
}

// Entry pairs text with the origin.
func (o Origin) Entry(text string) Entry { return Entry{o, text} }

// Entries pairs each text with the origin.
func (o Origin) Entries(texts []string) []Entry {
	entries := make([]Entry, len(texts))
	for i, text := range texts {
		entries[i] = o.Entry(text)
	}
	return entries
}

// An Entry is one member of a list of settings, usually a path, as it was typed.
type Entry struct {
	Origin
	Text string
}

// Resolved is an entry together with the file that it leads to.
type Resolved struct {
	Entry
	// Typed is the absolute, clean path with no link followed.
	Typed string
	// Real is the path with every link followed, and Links are the links on the way.
	Real  string
	Links []string
	// Info is nil if nothing exists at Real.
	Info fs.FileInfo
	Err  error
}

// Resolve follows a path that has no origin. A relative path starts at base.
func Resolve(base, text string) Resolved { return Entry{Text: text}.Resolve(base) }

// Resolve follows the entry's path. A relative path starts at base.
func (e Entry) Resolve(base string) Resolved {
	p := fsutil.Absolute(base, e.Text)
	r := Resolved{Entry: e, Typed: filepath.Clean(p)}
	if r.Real, r.Links, r.Err = fsutil.Resolve(p); r.Err == nil {
		r.Info, _ = os.Lstat(r.Real) // fsutil.Resolve has reported every error but a missing file.
	}
	return r
}

// ResolveAll follows each entry's path.
func ResolveAll(base string, entries []Entry) []Resolved {
	out := make([]Resolved, len(entries))
	for i, e := range entries {
		out[i] = e.Resolve(base)
	}
	return out
}

// Unresolved returns the finding for a path whose Err is set.
func (r Resolved) Unresolved() finding.Finding {
	return r.Finding(finding.PathUnresolved, fmt.Sprintf("%q cannot be followed: %v", r.Text, r.Err), "correct the path")
}

// OnHost reports whether text starts at the root or at HOME, and so depends on the operator's machine.
func OnHost(text string) bool {
	return filepath.IsAbs(text) || text == "~" || strings.HasPrefix(text, "~/")
}

// Literal puts "./" before a relative path that would otherwise be read as a path in HOME.
func Literal(p string) string {
	if strings.HasPrefix(p, "~") {
		return "./" + p
	}
	return p
}

// Reserved reports whether mounting the host's p would replace one of the sandbox's private folders.
func Reserved(p string) bool {
	switch p {
	case "/", "/tmp", "/private", "/private/tmp", "/run", "/dev", "/dev/shm":
		return true
	}
	return fsutil.WithinAny([]string{"/proc", "/run/agentflow"}, p) ||
		fsutil.Within("/dev", p) && !fsutil.Within("/dev/shm", p)
}
