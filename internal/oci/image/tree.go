package image

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"
)

// maxHops is how many links the kernel follows in one path.
const maxHops = 40

type kind int

const (
	folder kind = iota
	file
	symlink
	// omitted is a device or a pipe, which has a node but is not created on disk.
	omitted
)

// A node mirrors one name on the disk. Paths are resolved in the tree of nodes, as a process inside
// the image would see them, so no link is ever followed on the disk.
type node struct {
	kind     kind
	name     string
	parent   *node
	children map[string]*node
	target   string
	// length is the length of the node's path.
	length int
	// layer is the last layer that wrote at or beneath the node. pruned is the last layer that
	// removed the lower layers' entries beneath it.
	layer, pruned int
}

func (n *node) path() string {
	var names []string
	for ; n.parent != nil; n = n.parent {
		names = append(names, n.name)
	}
	slices.Reverse(names)
	return path.Join(".", strings.Join(names, "/"))
}

var (
	errLeadsOut  = errors.New("leads out of the image")
	errLoop      = errors.New("passes through a loop of links")
	errNotFolder = errors.New("lies beneath something that is not a folder")
	errAbsent    = errors.New("is not in the image")
)

// resolve returns the node that p leads to from the folder n, following every link. It calls
// missing for a name that does not exist. As in the kernel, ".." at the root is the root.
func (n *node) resolve(p string, missing func(parent *node, name string) (*node, error)) (*node, error) {
	names := strings.Split(p, "/")
	for hops := 0; len(names) > 0; {
		name := names[0]
		names = names[1:]
		next := n.children[name]
		switch {
		case n.kind != folder:
			return nil, errNotFolder
		case name == "" || name == ".":
		case name == "..":
			n = cmp.Or(n.parent, n)
		case next == nil:
			var err error
			if n, err = missing(n, name); err != nil {
				return nil, err
			}
		case next.kind != symlink:
			n = next
		default:
			hops++
			if hops > maxHops {
				return nil, errLoop
			}
			for path.IsAbs(next.target) && n.parent != nil {
				n = n.parent
			}
			names = append(strings.Split(next.target, "/"), names...)
		}
	}
	return n, nil
}

// clampedTarget returns a link's target without each ".." that it takes at the root.
func (n *node) clampedTarget() string {
	at := n.parent
	for path.IsAbs(n.target) && at.parent != nil {
		at = at.parent
	}
	var kept []string
	for name := range strings.SplitSeq(n.target, "/") {
		if name == ".." && at != nil && at.parent == nil {
			continue
		}
		kept = append(kept, name)
		if at != nil {
			at, _ = at.resolve(name, assumeFolder) // If this fails, the rest is never reached.
		}
	}
	target := strings.Join(kept, "/")
	switch {
	case path.IsAbs(n.target):
		return cmp.Or(target, "/")
	case target == "" || path.IsAbs(target):
		return "." + target
	}
	return target
}

func absent(*node, string) (*node, error) { return nil, errAbsent }

// assumeFolder treats a missing name as a folder, since a mount may supply it later.
func assumeFolder(parent *node, name string) (*node, error) {
	return &node{name: name, parent: parent}, nil
}
