// Package reach predicts what a path means inside a sandbox, without opening
// one. It follows the path name by name, as the kernel will, through what a back
// end was about to apply. It only reads.
package reach

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"agentflow/internal/base/fsutil"
)

// maxLinks is the kernel's own limit on links in one path.
const maxLinks = 40

// A World is one back end's plan.
type World interface {
	// at describes one path, none of whose parents is a link.
	at(p string) node
	// creates reports whether a new entry may be made at p.
	creates(p string, folder bool) bool
}

// A node is what a command finds at one path.
type node struct {
	area Area
	// file is where the content lies on the host, or "" if there is none.
	file string
	// passable is false if a path cannot lead through it.
	passable, readable, writable bool
	// made is set for a folder that the sandbox supplies, whatever the host has.
	made bool
	// sameAs is the target of a link that the sandbox supplies, which the host lacks.
	sameAs string
}

// Follow says whether the absolute path p can be read or written. To write a
// folder is to make a file in it, and missing folders on the way may be made.
func Follow(w World, p string, write bool) (Reach, error) {
	r, n, info, err := walk(w, p)
	if err != nil || r.Cause != "" {
		return r, err
	}
	r.Exists = info != nil || n.made
	r.Folder = n.made || info != nil && info.IsDir() || !r.Exists && strings.HasSuffix(p, "/")
	switch {
	case !r.Folder && strings.HasSuffix(p, "/"):
		r.Cause = NotAFolder
	case !write && !n.readable, write && r.Exists && !r.Folder && !n.writable:
		r.Cause = ByRule
	case write && (r.Folder || !r.Exists):
		r.Cause = create(w, r)
	case info != nil && !permits(n.file, info, write):
		r.Cause = ByMode
	}
	r.Allowed = r.Cause == ""
	return r, nil
}

// walk follows p name by name. It stops at the end of p, or with a Cause at a name that cannot be
// passed.
func walk(w World, p string) (r Reach, n node, info fs.FileInfo, err error) {
	r.Path = "/"
	for rest := p; ; {
		n = w.at(r.Path)
		if n.sameAs != "" {
			r.Path = n.sameAs
			continue
		}
		r.Area = n.area
		if info, err = lstat(n.file); errors.Is(err, fs.ErrPermission) {
			r.Cause = ByMode
			return r, n, nil, nil
		}
		switch {
		case err != nil:
			return r, n, nil, err
		case !n.passable:
			r.Cause = ByRule
			return r, n, info, nil
		case info != nil && info.Mode().Type() == fs.ModeSymlink:
			if rest, err = followLink(&r, n.file, rest); err != nil {
				return r, n, nil, err
			}
			continue
		case rest == "":
			return r, n, info, nil
		}
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		r.Cause = enter(n, info, name)
		if r.Cause != "" {
			return r, n, info, nil
		}
		r.Path = diskSpelling(filepath.Join(r.Path, name))
	}
}

// enter returns why name cannot be looked up in n, or "" if it can.
func enter(n node, info fs.FileInfo, name string) Cause {
	switch {
	case n.made:
	case info == nil && name == "..", info != nil && !info.IsDir():
		return NotAFolder
	case info != nil && !allows(n.file, info, permSearch):
		return ByMode
	}
	return ""
}

// followLink moves r to where the link's text starts, and returns what is left to follow.
func followLink(r *Reach, file, rest string) (string, error) {
	if len(r.Links) == maxLinks {
		return "", &fs.PathError{Op: "follow", Path: r.Path, Err: syscall.ELOOP}
	}
	text, err := os.Readlink(file)
	r.Links = append(r.Links, r.Path)
	r.Path = filepath.Dir(r.Path)
	if filepath.IsAbs(text) {
		r.Path = "/"
	}
	if rest != "" {
		text += "/" + rest
	}
	return text, err
}

// create returns why a new file cannot be made at r, or "" if it can. If r is a folder, the file is
// inside it.
func create(w World, r Reach) Cause {
	p := r.Path
	if r.Folder {
		p = filepath.Join(p, NewFile)
	}
	for folder := false; w.creates(p, folder); folder = true {
		p = filepath.Dir(p)
		parent := w.at(p)
		switch info, _ := lstat(parent.file); { // The walk has been here.
		case parent.made, info != nil && allows(parent.file, info, permWrite|permSearch):
			return ""
		case info != nil:
			return ByMode
		}
	}
	return ByRule
}

// lstat returns nil, and no error, if nothing is there.
func lstat(file string) (fs.FileInfo, error) {
	info, err := os.Lstat(file)
	if fsutil.Absent(err) {
		return nil, nil
	}
	return info, err
}

// diskSpelling returns p as the disk spells it, which on macOS may be in another case.
func diskSpelling(p string) string {
	if resolved, links, err := fsutil.Resolve(p); err == nil && len(links) == 0 {
		return resolved
	}
	if listing, err := os.ReadDir(filepath.Dir(p)); err == nil {
		return sameEntry(p, listing)
	}
	return p
}

// sameEntry finds the link p in its folder's listing, under whichever spelling.
func sameEntry(p string, listing []fs.DirEntry) string {
	link, _ := os.Lstat(p) // On an error, no entry matches.
	for _, d := range listing {
		if !strings.EqualFold(d.Name(), filepath.Base(p)) {
			continue
		}
		if info, err := d.Info(); err == nil && os.SameFile(link, info) {
			return filepath.Join(filepath.Dir(p), d.Name())
		}
	}
	return p
}
