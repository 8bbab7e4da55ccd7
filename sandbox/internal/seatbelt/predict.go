package seatbelt

import (
	"regexp"
	"slices"
	"strings"

	"agentflow/sandbox/internal/view"
)

// Files predicts what the file rules of a view's profile allow. It uses the same sets of paths that
// the profile is written from. The paths passed to its methods must have no link among their
// parents. A profile never hides whether a path exists: a missing path is reported as missing.
type Files struct {
	view                                  view.View
	statAllowed, creatableParents, pinned map[string]bool
}

// FilesOf returns the file rules that Render writes for v.
func FilesOf(v view.View) Files {
	v, _ = canonicalView(v) // Render reports those problems.
	return Files{v, statAllowed(v, nil), creatableParents(v), pinned(v)}
}

// Follows reports whether the link p can be followed.
func (f Files) Follows(p string) bool {
	return slices.Contains(strings.Fields(rootLinks), p) || f.statAllowed[Canonical(p)] || f.Reads(p)
}

// Reads reports whether p can be read or listed.
func (f Files) Reads(p string) bool {
	p = Canonical(p)
	e, ok := f.view.Find(p)
	if !ok {
		e, ok = f.view.Above(p)
	}
	return p == "/" || e.Access != view.Hidden || !ok && withinAny(loaderFolders, p) || isHereDocument(p)
}

// Writes reports whether the regular file p can be changed.
func (f Files) Writes(p string) bool {
	p = Canonical(p)
	if isHereDocument(p) {
		return true
	}
	if e, own := f.view.Find(p); own {
		return e.Access == view.Write && !startsJobs(p)
	}
	temporary := slices.ContainsFunc(f.view, func(e view.Entry) bool { return grantsOneName(f.view, e) && IsTemp(e.Path, p) })
	return (temporary || f.view.AccessAt(p) == view.Write) && !startsJobs(p)
}

// Creates reports whether a folder, or else a regular file, can be made at p.
func (f Files) Creates(p string, folder bool) bool {
	p = Canonical(p)
	switch {
	case !folder && isHereDocument(p):
		return true
	case f.pinned[p], startsJobs(p):
		return false
	case folder:
		return f.creatableParents[p] || f.view.AccessAt(p) == view.Write
	}
	return f.Writes(p)
}

func startsJobs(p string) bool { return regexp.MustCompile(launchdJobs).MatchString(p) }

func isHereDocument(p string) bool {
	return strings.HasPrefix(p, hereDocumentFolder) && regexp.MustCompile(hereDocuments).MatchString(p)
}
