package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/strictyaml"
)

// split returns the folder and base name of a tar entry. Names are relative to the image's root,
// with or without a leading slash.
func split(name string) (dir, base string, err error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return "", "", fmt.Errorf(`has "..", which %w`, errLeadsOut)
	}
	dir, base = path.Split(path.Clean("/" + name))
	return dir, base, nil
}

func (u *unpacker) entry(h *tar.Header, content io.Reader) error {
	if err := u.count(1, 0, h.Name, h.Linkname); err != nil || h.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	dir, base, err := split(h.Name)
	switch {
	case err != nil:
		return err
	case base == "" && h.Typeflag == tar.TypeDir:
		return nil
	case base == "":
		return errors.New("the root can only be a folder")
	}
	parent, err := u.top.resolve(dir, u.impliedFolder)
	if err != nil {
		return err
	}
	u.touch(parent)
	switch name, hides := strings.CutPrefix(base, whiteout); {
	case base == opaque:
		return u.pruneBeneath(parent)
	case hides && (name == "" || name == "." || name == ".."):
		return fmt.Errorf("is a whiteout that names no entry, or %w", errLeadsOut)
	case hides:
		return u.prune(parent.children[name])
	}
	return u.create(parent, base, h, content)
}

func (u *unpacker) create(parent *node, name string, h *tar.Header, content io.Reader) (err error) {
	switch h.Typeflag {
	case tar.TypeDir:
		_, err = u.folder(parent, name, fs.FileMode(h.Mode&0o755|0o700))
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		err = u.file(parent, name, h, content)
	case tar.TypeSymlink:
		err = u.symlink(parent, name, h.Linkname)
	case tar.TypeLink:
		err = u.hardLink(parent, name, h.Linkname)
	case tar.TypeChar, tar.TypeBlock:
		// Many images have some in /dev, which the sandbox covers with its own.
		if !strings.HasPrefix(parent.path()+"/", "dev/") {
			return errDevice
		}
		_, err = u.place(parent, name, omitted)
	case tar.TypeFifo:
		_, err = u.place(parent, name, omitted)
	default:
		err = fmt.Errorf("it has the unknown type %q", h.Typeflag)
	}
	return err
}

// place adds a node to parent, first removing anything of that name. A file is never overwritten,
// since it may have other hard links.
func (u *unpacker) place(parent *node, name string, k kind) (*node, error) {
	n := &node{kind: k, name: name, parent: parent, length: parent.length + 1 + len(name)}
	if len(name) > maxName || n.length > maxPath {
		return nil, fmt.Errorf("a name may have %d bytes, and a path %d", maxName, maxPath)
	}
	if err := u.remove(parent.children[name]); err != nil {
		return nil, err
	}
	parent.children[name] = n
	u.touch(n)
	return n, nil
}

// touch marks n and its parents as written by the current layer.
func (u *unpacker) touch(n *node) {
	for ; n != nil && n.layer != u.layer; n = n.parent {
		n.layer = u.layer
	}
}

func (u *unpacker) remove(n *node) error {
	if n == nil {
		return nil
	}
	delete(n.parent.children, n.name)
	return u.disk.RemoveAll(n.path())
}

// prune removes what lower layers put at and beneath n. A whiteout does not remove its own layer's
// entries, whether they come before or after it.
func (u *unpacker) prune(n *node) error {
	if n == nil || n.layer < u.layer {
		return u.remove(n)
	}
	return u.pruneBeneath(n)
}

func (u *unpacker) pruneBeneath(n *node) error {
	if n.pruned == u.layer {
		return nil
	}
	n.pruned = u.layer
	for _, child := range n.children {
		if err := u.prune(child); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) impliedFolder(parent *node, name string) (*node, error) {
	if err := u.count(1, 0, name); err != nil {
		return nil, err
	}
	return u.folder(parent, name, 0o755)
}

func (u *unpacker) folder(parent *node, name string, mode fs.FileMode) (n *node, err error) {
	n = parent.children[name]
	if n == nil || n.kind != folder {
		if n, err = u.place(parent, name, folder); err != nil {
			return nil, err
		}
		n.children = map[string]*node{}
		if err := u.disk.Mkdir(n.path(), 0o700); err != nil {
			return nil, err
		}
	}
	u.touch(n)
	return n, u.disk.Chmod(n.path(), mode)
}

func (u *unpacker) file(parent *node, name string, h *tar.Header, content io.Reader) error {
	if err := u.count(0, h.Size); err != nil {
		return err
	}
	n, err := u.place(parent, name, file)
	if err != nil {
		return err
	}
	f, err := u.disk.OpenFile(n.path(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if h.Mode&0o6000 != 0 {
		u.setID++
	}
	// The worker will own the file, so give the owner read access, and execute access if anyone has
	// it.
	mode := fs.FileMode(h.Mode&0o755 | 0o400)
	if mode&0o011 != 0 {
		mode |= 0o100
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, u.buffer)
	if err := errors.Join(err, f.Chmod(mode), f.Close()); err != nil {
		return err
	}
	// Keep the time, since compiled Python files are valid only if their source's time matches.
	return u.disk.Chtimes(n.path(), h.ModTime, h.ModTime)
}

func (u *unpacker) symlink(parent *node, name, target string) error {
	if target == "" || len(target) > maxPath {
		return fmt.Errorf("a link's target must have 1 to %d bytes", maxPath)
	}
	n, err := u.place(parent, name, symlink)
	if err != nil {
		return err
	}
	n.target = target
	return u.disk.Symlink(target, n.path())
}

func (u *unpacker) hardLink(parent *node, name, target string) error {
	original, err := u.find(target)
	switch {
	case err != nil:
		return fmt.Errorf("is a hard link to %s, which %w", strictyaml.Quote(target), err)
	case original.kind == folder:
		return errors.New("it is a hard link to a folder")
	case original == parent.children[name]:
		u.touch(original)
		return nil
	case original.kind == symlink:
		return u.symlink(parent, name, original.target)
	}
	n, err := u.place(parent, name, original.kind)
	if err != nil || n.kind == omitted {
		return err
	}
	if still, _ := u.find(target); still != original {
		return errors.New("it is a hard link to something that it replaces")
	}
	return u.disk.Link(original.path(), n.path())
}

// find returns the node at name. It does not follow a link in the last component.
func (u *unpacker) find(name string) (*node, error) {
	dir, base, err := split(name)
	if err != nil {
		return nil, err
	}
	parent, err := u.top.resolve(dir, absent)
	if err != nil {
		return nil, err
	} else if parent.children[base] == nil {
		return nil, errAbsent
	}
	return parent.children[base], nil
}

// clampLinks rewrites each link at or beneath n that climbs above the root. Inside the image the link
// leads where it did, and on the host it no longer climbs out of the image's folder. Call clampLinks
// after the last layer, because a later layer can change where an earlier link leads.
func (u *unpacker) clampLinks(n *node) error {
	if n.kind == symlink {
		if target := n.clampedTarget(); target != n.target {
			n.target = target
			if err := errors.Join(u.disk.Remove(n.path()), u.disk.Symlink(target, n.path())); err != nil {
				return u.explain(n.path(), err)
			}
		}
	}
	for _, child := range n.children {
		if err := u.clampLinks(child); err != nil {
			return err
		}
	}
	return u.ctx.Err()
}
