package seatbelt

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"agentflow/sandbox/internal/view"
)

// The operations that a view governs. Linking, cloning and mapping are not
// part of file-write* or file-read*.
const (
	readOps  = "file-read* file-map-executable process-exec*"
	writeOps = "file-write* file-link file-ioctl"
	cloneOp  = "file-clone"
	allOps   = readOps + " " + writeOps + " " + cloneOp
	statOp   = "file-read-metadata"
)

// A layer holds the filters for the entries at one depth.
type layer struct {
	write, read, hidden []filter
	// Entries that may or may not be the source of a clone. Copying tools try
	// a clone first, and some give up when it is refused.
	clone, noClone     []filter
	sockets, noSockets []filter
}

// files writes the rules for the view, shallowest entries first, so that the deepest entry over a
// path is the last to match it. At each depth the denies come last. This order stays correct on a
// volume that accepts two spellings of one name.
func (w *writer) files(v view.View, start string, names []Names) {
	byDepth := map[int][]view.Entry{}
	for _, e := range v {
		byDepth[depth(e.Path)] = append(byDepth[depth(e.Path)], e)
	}
	aboveStart := map[int]string{} // by the depth of the files in each
	for dir := range parents(cmp.Or(start, "/")) {
		if v.AccessAt(dir) == view.Hidden {
			aboveStart[depth(dir)+1] = dir
		}
	}
	shown := shownByName(names, v)
	w.comment("Files, and the unix sockets among them, shallowest first.")
	for d := range maxDepth + 1 {
		if dir, hidden := aboveStart[d]; hidden {
			w.filesSeemAbsent(dir)
		}
		var l layer
		for _, e := range append(byDepth[d], shown[d]...) {
			w.place(&l, v, e)
		}
		w.allow(allOps, l.write...)
		w.allow(readOps, l.read...)
		w.allow(cloneOp, l.clone...)
		w.deny(writeOps, l.read...)
		w.deny(cloneOp, l.noClone...)
		w.denyNames(names, v, d)
		w.deny(allOps, l.hidden...)
		unixSockets(w.allow, l.sockets)
		unixSockets(w.deny, l.noSockets)
	}
}

// filesSeemAbsent writes a rule that answers "no such file" for the files directly in a hidden
// folder. Tools look for their settings in each folder above the current one, and some, such as
// pytest, stop at EPERM. On a macOS that cannot choose the error, the rules that hide the folder
// still deny these files.
func (w *writer) filesSeemAbsent(dir string) {
	files := wrap("require-all", w.path("subpath", dir), fixed("(vnode-type REGULAR-FILE)"),
		fixed(`(regex #"^`+strings.Repeat("/[^/]+", depth(dir)+1)+`$")`))
	w.ifDefined("ENOENT", "deny file-read* "+files.text+" (with errno ENOENT)"+w.message())
}

func (w *writer) listed(dirs []string) {
	if len(dirs) == 0 {
		return
	}
	w.comment("These folders may be listed. What they hold stays hidden.")
	for _, f := range w.paths("literal", dirs) {
		w.allowEach(statOp+" file-read-data", wrap("require-all", f, fixed("(vnode-type DIRECTORY)")))
	}
}

// place adds the filters for the entry e to the layer l.
func (w *writer) place(l *layer, v view.View, e view.Entry) {
	kind := "subpath"
	if e.Kind == view.Link || e.Kind == view.File && e.Access == view.Write {
		kind = "literal"
	}
	f := w.path(kind, e.Path)
	guarded := e.Access != view.Write && beneathWrite(v, e.Path)
	switch {
	case e.Access == view.Write:
		l.write = append(l.write, f)
		if e.Kind != view.File {
			l.sockets = append(l.sockets, f)
		}
		if grantsOneName(v, e) {
			l.write = append(l.write, w.tempSiblings(e.Path))
		}
	case e.Access == view.Hidden:
		l.hidden = append(l.hidden, f)
	case guarded:
		l.read, l.noClone = append(l.read, f), append(l.noClone, f)
	default:
		l.read, l.clone = append(l.read, f), append(l.clone, f)
	}
	if guarded {
		l.noSockets = append(l.noSockets, f)
	}
}

// unixSockets applies rule to the sockets at paths, which file rules miss.
func unixSockets(rule func(string, ...filter), paths []filter) {
	rule("network-bind network-inbound", wrapEach("local unix-socket", paths)...)
	rule("network-outbound", wrapEach("remote unix-socket", paths)...)
}

func (w *writer) metadata(v view.View, sockets []string) {
	w.comment("The loader opens the root folder. The rest may be examined, and not read or listed.")
	w.allowEach("file-read*", fixed(`(literal "/")`))
	w.allowEach(statOp, named("literal", rootLinks+" "+loaderParents)...)
	w.allow(statOp, w.paths("literal", slices.Sorted(maps.Keys(statAllowed(v, sockets))))...)
}

// statAllowed returns the hidden paths that a process may stat: the folders on the way to what it
// may reach, and the hidden entries that it sees when it lists a folder.
func statAllowed(v view.View, sockets []string) map[string]bool {
	paths := map[string]bool{}
	reach := func(p string) {
		for dir := range parents(p) {
			if v.AccessAt(dir) == view.Hidden {
				paths[dir] = true
			}
		}
	}
	for _, e := range v {
		switch {
		case e.Access != view.Hidden:
			reach(e.Path)
		case v.AccessAt(path.Dir(e.Path)) != view.Hidden:
			paths[e.Path] = true
		}
	}
	for _, s := range sockets {
		paths[s] = true
		reach(s)
	}
	return paths
}

// creatableParents returns the folders that a process may create on the way to a grant that does
// not exist yet. Seatbelt cannot tell creating a folder from moving a full one into place, so a
// folder with a protected entry beneath it is left out.
func creatableParents(v view.View) map[string]bool {
	dirs := map[string]bool{}
	for _, e := range v {
		if e.Kind != view.Missing || !grantsOneName(v, e) {
			continue
		}
		for dir := range parents(e.Path) {
			if _, ok := v.Find(dir); ok {
				break
			}
			dirs[dir] = true
		}
	}
	for dir := range aboveProtected(v) {
		delete(dirs, dir)
	}
	return dirs
}

func (w *writer) missingParents(v view.View) {
	dirs := creatableParents(v)
	if len(dirs) == 0 {
		return
	}
	w.comment("Folders on the way to a grant that does not exist yet.")
	for _, f := range w.paths("literal", slices.Sorted(maps.Keys(dirs))) {
		w.allow("file-write-create", wrap("require-all", f, fixed("(vnode-type DIRECTORY)")))
	}
}

// pinned returns the folders that may not be moved, removed or created. Rules match names, so
// moving a folder away would take a protected entry out from under its rule. Moving a folder in
// could supply an entry that must stay missing. This covers more than View.Pinned, because a mount
// moves with its folder and a rule does not.
func pinned(v view.View) map[string]bool {
	dirs := aboveProtected(v)
	for _, e := range v {
		if e.Source == "" {
			continue
		}
		// Seatbelt has a copy in place of this mount. If it were moved, it would count as the
		// worker's changes.
		for dir := range parents(e.Path) {
			dirs[dir] = true
		}
	}
	maps.DeleteFunc(dirs, func(dir string, _ bool) bool { return v.AccessAt(dir) != view.Write })
	for _, e := range v {
		if e.Access == view.Write && e.Kind == view.Folder && !e.Removable {
			dirs[e.Path] = true
		}
	}
	return dirs
}

func (w *writer) pins(v view.View) {
	w.comment("Writable roots, and folders above a protected path, stay where they are.")
	w.deny("file-write-unlink file-write-create", w.paths("literal", slices.Sorted(maps.Keys(pinned(v))))...)
	var outputs []string
	for _, e := range v {
		if e.Removable {
			outputs = append(outputs, e.Path)
		}
	}
	if len(outputs) > 0 {
		w.comment("A writable folder that was removed can come back only as a folder.")
	}
	for _, f := range w.paths("literal", outputs) {
		w.deny("file-write-create", wrap("require-all", f, fixed("(require-not (vnode-type DIRECTORY))")))
	}
	w.comment("Cloning a folder copies all that is in it without asking about each file.")
	w.deny(cloneOp, fixed("(vnode-type DIRECTORY)"))
}

// aboveProtected returns every parent of every entry that is not writable.
func aboveProtected(v view.View) map[string]bool {
	dirs := map[string]bool{}
	for _, e := range v {
		if e.Access != view.Write {
			for dir := range parents(e.Path) {
				dirs[dir] = true
			}
		}
	}
	return dirs
}

// grantsOneName reports whether e grants writing to a single name in a folder that is not writable.
func grantsOneName(v view.View, e view.Entry) bool {
	return e.Access == view.Write && e.Kind != view.Folder && v.AccessAt(path.Dir(e.Path)) != view.Write
}

func beneathWrite(v view.View, p string) bool {
	for e, ok := v.Above(p); ok; e, ok = v.Above(e.Path) {
		if e.Access == view.Write {
			return true
		}
	}
	return false
}

// parents yields the folders above p, nearest first, without the root.
func parents(p string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(p); dir != "/"; dir = path.Dir(dir) {
			if !yield(dir) {
				return
			}
		}
	}
}
