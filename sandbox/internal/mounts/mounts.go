// Package mounts renders a view as the steps that build a Linux root. It does
// no I/O and builds on every system.
package mounts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentflow/sandbox/internal/view"
	"agentflow/sandbox/internal/wire"
)

// The private folders of every Linux sandbox.
const (
	Temp  = "/tmp"
	Home  = "/run/agentflow/home"
	Share = "/run/agentflow/share"
)

// The file and the folder in the new root that masks and pins are made from.
const (
	BlankFile   = "/run/agentflow/denied"
	BlankFolder = "/run/agentflow/empty"
)

// ProcMasks lists the files of /proc that are hidden. Most describe the host,
// and only their mode keeps users other than root out.
func ProcMasks(root bool) []string {
	if !root {
		return []string{"/proc/keys"}
	}
	return []string{
		"/proc/keys", "/proc/timer_list", "/proc/slabinfo", "/proc/vmallocinfo",
		"/proc/kpageflags", "/proc/kpagecount", "/proc/kpagecgroup", "/proc/pagetypeinfo",
	}
}

// Kind names a step.
type Kind string

// The kinds of step.
const (
	// Bind shows Source at Target.
	Bind Kind = "bind"
	// Link makes Target a symbolic link with the text of the link Source.
	Link Kind = "link"
	// Memory mounts an empty file system that is lost with the sandbox.
	Memory Kind = "tmpfs"
	// Overlay shows Source at Target and keeps changes in Upper.
	Overlay Kind = "overlay"
	// Mask covers a file with one that nobody can open.
	Mask Kind = "mask"
	// Pin makes a folder a mount point, so that it cannot be renamed or removed. A later Bind is
	// mounted over the pin, so that files can still be renamed into and out of the folder.
	Pin Kind = "pin"
)

// A Step is one mount.
type Step struct {
	Kind   Kind
	Target wire.Raw
	Source wire.Raw `json:",omitempty"`
	Upper  wire.Raw `json:",omitempty"`
	// Layer, if set, lies over an overlay's Source, with the whiteouts in Upper between the two.
	Layer wire.Raw `json:",omitempty"`
	// Folder is false for files and links.
	Folder   bool `json:",omitempty"`
	Writable bool `json:",omitempty"`
	// Symlink is set where Target is a link, which is covered and not followed.
	Symlink bool `json:",omitempty"`
	// Make is set if the mount point is on the sandbox's own tmpfs, and has to be created. Nothing
	// is ever created in a folder of the host.
	Make bool `json:",omitempty"`
	// Optional steps are skipped if their file has gone since the view was made.
	Optional bool `json:",omitempty"`
}

func (s Step) String() string {
	mode := "ro"
	if s.Writable {
		mode = "rw"
	}
	text := fmt.Sprintf("%-7s %s %q", s.Kind, mode, s.Target)
	if s.Source != "" && s.Source != s.Target {
		text += fmt.Sprintf(" from %q", s.Source)
	}
	return text
}

// Render returns the steps in order. In v, writable files and missing paths
// have been staged already. uppers has the folder for each overlay's changes.
func Render(v view.View, uppers map[string]string) []Step {
	v = withPrivateFolders(v)
	pins := map[string][]string{}
	for _, pin := range v.Pinned() {
		outer, _ := v.Above(pin)
		pins[outer.Path] = append(pins[outer.Path], pin)
	}
	var steps []Step
	for _, e := range v {
		outer, _ := v.Above(e.Path)
		// The root, hidden folders and the private ones are in the sandbox's own memory.
		own := outer.Access == view.Hidden || private(outer)
		step := Step{
			Kind: Bind, Target: wire.Raw(e.Path), Source: wire.Raw(cmp.Or(e.Source, e.Path)),
			Folder: e.Kind == view.Folder, Writable: e.Access.Writable(), Symlink: e.Kind == view.Link, Make: own,
			Optional: e.Access == view.Hidden || e.Access == view.Read && e.Source == "" && (own || outer.Source != ""),
		}
		switch {
		case private(e):
			step.Kind, step.Source = Memory, ""
		case e.Kind == view.Missing, redundant(e, outer):
			continue
		case e.Access == view.Hidden && step.Folder:
			step.Kind, step.Source = Memory, ""
		case e.Access == view.Hidden:
			step.Kind, step.Source = Mask, ""
		case e.Kind == view.Link && own:
			step.Kind = Link
		case e.Access == view.Scratch:
			step.Kind, step.Upper, step.Layer = Overlay, wire.Raw(uppers[e.Path]), wire.Raw(e.Layer)
		case e.Access == view.Write:
			steps = append(steps, pinned(step, pins[e.Path])...)
		}
		steps = append(steps, step)
	}
	return steps
}

// withPrivateFolders adds the private HOME and /tmp to v. It makes the folders between /tmp and a
// granted path read-only. For a workspace in /tmp, a write next to the workspace then fails as it
// would anywhere else.
func withPrivateFolders(v view.View) view.View {
	// Drop the hidden entries that are inside a hidden folder anyway.
	all := v
	v = slices.DeleteFunc(slices.Clone(v), func(e view.Entry) bool {
		outer, _ := all.Above(e.Path)
		return e.Access == view.Hidden && outer.Access == view.Hidden
	})
	folder := func(path string, access view.Access) view.Entry {
		return view.Entry{Path: path, Access: access, Kind: view.Folder, Source: inMemory}
	}
	entries := []view.Entry{folder(Temp, view.Scratch), folder(Home, view.Scratch)}
	for _, e := range v {
		rest, inTemp := strings.CutPrefix(e.Path, Temp+"/")
		first, _, nested := strings.Cut(rest, "/")
		if _, covered := v.Above(e.Path); inTemp && nested && !covered {
			entries = append(entries, folder(Temp+"/"+first, view.Hidden))
		}
	}
	return view.New(append(entries, v...))
}

// inMemory is the placeholder Source of the folders that withPrivateFolders adds.
const inMemory = "memory"

func private(e view.Entry) bool { return e.Source == inMemory }

// redundant reports whether the outer mount already gives e's access.
func redundant(e, outer view.Entry) bool {
	return e.Access == outer.Access && e.Source == "" && outer.Source == ""
}

// pinned returns the steps that come before a writable bind to pin its folders.
func pinned(bind Step, pins []string) []Step {
	if len(pins) == 0 {
		return nil
	}
	bind.Writable = false
	steps := []Step{bind}
	// Deepest first, since each pin covers what is beneath it.
	for _, pin := range slices.Backward(pins) {
		steps = append(steps, Step{Kind: Pin, Target: wire.Raw(pin), Folder: true})
	}
	return steps
}
