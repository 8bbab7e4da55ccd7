package workdir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace/diff"
)

// replacementsDir is the folder in a run's record that holds the files of Layout.Replaced.
const replacementsDir = "checks-files"

// replacements collects what the checks find in place of the workspace's own files.
type replacements struct {
	dir string
	// sources becomes Layout.Replaced.
	sources map[string]string
	made    int
}

// checkLayout returns the layout with the replacements that fill makes, and then those of replace.
func (c *common) checkLayout(replace map[string]diff.Side, fill func(*Layout, *replacements) error) (Layout, func(), error) {
	r := &replacements{dir: filepath.Join(c.s.Journal.Dir, replacementsDir), sources: map[string]string{}}
	release := func() { c.s.Warn(finding.RecordFailed, fsutil.RemoveAll(r.dir)) }
	layout := c.layout
	layout.Replaced = r.sources
	err := fill(&layout, r)
	now := time.Now()
	for rel, side := range replace {
		if err == nil {
			err = r.set(rel, side, now)
		}
	}
	if err != nil {
		release()
		return Layout{}, nil, fmt.Errorf("preparing the files for the checks: %w", err)
	}
	return layout, release, nil
}

func (r *replacements) remove(rel string) { r.sources[rel] = "" }

// add replaces rel with the file or link that write makes at a new path. A file gets the time modified.
func (r *replacements) add(rel string, modified time.Time, write func(path string) error) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	r.made++
	p := filepath.Join(r.dir, strconv.Itoa(r.made))
	if err := write(p); err != nil {
		return err
	}
	r.sources[rel] = p
	if info, err := os.Lstat(p); err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	return os.Chtimes(p, modified, modified)
}

// copy replaces rel with a copy of the host's file or link at from.
func (r *replacements) copy(rel, from string, modified time.Time) error {
	return r.add(rel, modified, func(p string) error { return fsutil.Clone(from, p) })
}

// set replaces rel with side.
func (r *replacements) set(rel string, side diff.Side, modified time.Time) error {
	switch {
	case side.Omitted != "":
		return fmt.Errorf("%s cannot be replaced: %s", rel, side.Omitted)
	case side.Mode == "":
		r.remove(rel)
		return nil
	}
	return r.add(rel, modified, func(p string) error {
		switch side.Mode {
		case diff.ModeLink:
			return os.Symlink(string(side.Content), p)
		case diff.ModeProgram:
			return os.WriteFile(p, side.Content, 0o777)
		}
		return os.WriteFile(p, side.Content, 0o666)
	})
}
