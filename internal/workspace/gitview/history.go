package gitview

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
)

// A history is a repository's commits in layers, oldest first. A commit's parents are in its own
// layer or an earlier one. New commits make a new layer, and an amended commit costs only the layers
// from its own on.
type history struct {
	Version int     `json:"version"`
	Layers  []layer `json:"layers"`
	// Tips stands for the commits that the layers were last made for.
	Tips string `json:"tips"`
	// Shallow lists the commits whose parents are left out. Since is set if size was the reason.
	Shallow []string `json:"shallow"`
	Since   int64    `json:"since"`
	// Treeless stands for the commits whose trees a partial clone lacked.
	Treeless string `json:"treeless,omitempty"`
}

// A layer is a range of commits, with their trees and the versions of files that they wrote.
type layer struct {
	verdicts
	// Heads are the commits that have no child in the layer.
	Heads   []string `json:"heads"`
	Commits int      `json:"commits"`
	// Pack holds the layer's commits and trees, and its shown versions except those in Omitted.
	Pack    string   `json:"pack"`
	Omitted []string `json:"omitted"`
	// ListBytes is the size of the file beside the pack that holds shown.
	ListBytes int `json:"list_bytes"`
	// Blanks is set if the layer needs any blank.
	Blanks bool `json:"blanks"`
}

func (c cache) historyFile() state.File[history] {
	file := filepath.Join(c.dir, "history.json")
	return state.File[history]{Path: file, Version: format, TempPath: file + ".new"}
}

// loadHistory returns the cached history, or an empty one if any part is missing or damaged.
func (c cache) loadHistory() (history, error) {
	h, err := c.historyFile().Load()
	whole := err == nil
	for i := range h.Layers {
		whole = whole && c.loadLayer(&h.Layers[i])
	}
	if !whole {
		// Git would keep a damaged pack that has the name of the one that it writes.
		return history{Version: format}, errors.Join(fsutil.RemoveAll(c.packs()), os.Mkdir(c.packs(), 0o700))
	}
	return h, nil
}

func hasPack(name string) bool {
	return stampOf(name+".pack").Size > 0 && stampOf(name+".idx").Size > 0
}

// saveHistory saves h, and then removes the packs that it does not name.
func (c cache) saveHistory(h history) error {
	if err := c.historyFile().Create(h); err != nil {
		return err
	}
	c.removePacksBeyond(h)
	return nil
}

// removePacksBeyond removes every file among the packs that belongs to none of h's layers.
func (c cache) removePacksBeyond(h history) {
	files, _ := os.ReadDir(c.packs())
	for _, d := range files {
		name := strings.TrimSuffix(d.Name(), filepath.Ext(d.Name()))
		if !slices.ContainsFunc(h.Layers, func(l layer) bool { return l.Pack == name }) {
			_ = os.Remove(filepath.Join(c.packs(), d.Name())) // The next update tries again.
		}
	}
}

// listEnding ends the name of a layer's list. The list is no JSON, which is slow to read and would
// change names that are not UTF-8. It has each path and its ids, all ended by NUL.
const listEnding = ".list"

// loadLayer reads a layer's list, and reports whether the cache has all of the layer.
func (c cache) loadLayer(l *layer) bool {
	pack := filepath.Join(c.packs(), l.Pack)
	list, err := os.ReadFile(pack + listEnding)
	l.shown = map[string]string{}
	for items := strings.Split(string(list), "\x00"); len(items) > 2; items = items[2:] {
		l.shown[items[0]] = items[1]
	}
	return err == nil && len(list) == l.ListBytes && hasPack(pack) && (!l.Blanks || fsutil.Exists(c.blanks()))
}

// saveList writes a layer's list beside its pack.
func (c cache) saveList(l *layer) error {
	var list []byte
	for name, ids := range l.shown {
		list = append(list, name+"\x00"+ids+"\x00"...)
	}
	l.ListBytes = len(list)
	return os.WriteFile(filepath.Join(c.packs(), l.Pack+listEnding), list, 0o600)
}
