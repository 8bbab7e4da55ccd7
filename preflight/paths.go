package preflight

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
)

// An origin is who named a path, and where.
type origin struct {
	// field is the manifest's field, a flag such as "--write", or a task's key.
	field string
	file  string
	line  int
}

func (o origin) flag() bool { return strings.HasPrefix(o.field, "--") }

// finding places a problem at its origin.
func (o origin) finding(code, problem, next string) Finding {
	return Finding{Code: code, Problem: o.field + ": " + problem, Next: next, Path: o.file, Line: o.line}
}

// A named path is one as it was typed.
type named struct {
	origin
	text string
}

// resolved is where a named path leads.
type resolved struct {
	named
	// typed is absolute and clean, with no link followed.
	typed string
	real  string
	links []string
	// info is nil if nothing is there.
	info fs.FileInfo
	err  error
}

func resolve(base, text string) resolved { return named{text: text}.resolve(base) }

func (n named) resolve(base string) resolved {
	p := fsutil.Absolute(base, n.text)
	r := resolved{named: n, typed: filepath.Clean(p)}
	if r.real, r.links, r.err = fsutil.Resolve(p); r.err == nil {
		r.info, _ = os.Lstat(r.real) // Resolve has reported all but its absence.
	}
	return r
}

func resolveAll(base string, list []named) []resolved {
	out := make([]resolved, len(list))
	for i, n := range list {
		out[i] = n.resolve(base)
	}
	return out
}

// fromManifest gives each entry of a list its line.
func (f *facts) fromManifest(field string, list []string) []named {
	out := make([]named, len(list))
	for i, text := range list {
		out[i] = named{f.origin(field, i), text}
	}
	return out
}

func (f *facts) origin(field string, index int) origin {
	return origin{field, f.manifestName, f.manifest.Line(field, index)}
}

// fromFlag makes the operator's paths relative to the workspace where they lie
// in it, so that they mean the same in a worktree.
func (f *facts) fromFlag(flag string, list []string) []named {
	out := make([]named, len(list))
	for i, text := range list {
		r := resolve(f.project.Dir, text)
		p := r.typed
		// After a link, .. leads elsewhere than the clean path says.
		if !fsutil.Within(f.project.Workspace, p) && fsutil.Within(f.project.Workspace, r.real) || strings.Contains(text, "/..") {
			p = cmp.Or(r.real, p)
		}
		if rel, inside := fsutil.Rel(f.project.Workspace, p); inside {
			p = rel
		}
		p = literal(p)
		if strings.HasSuffix(text, "/") {
			p += "/"
		}
		out[i] = named{origin{field: flag}, p}
	}
	return out
}

func fromTask(key string, list []string) []named {
	out := make([]named, len(list))
	for i, text := range list {
		out[i] = named{origin{field: "the task's " + key}, text}
	}
	return out
}
