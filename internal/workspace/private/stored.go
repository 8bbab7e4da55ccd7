package private

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"os"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/publish"
)

// formatVersion is the version of both stored files. They are stored with gob, which preserves
// names that are not UTF-8. Renaming a field changes the format.
const formatVersion = 1

type index struct {
	Version   int
	Workspace string
	// Write, Skipped and Protected are relative to Workspace. Skipped holds the hidden and scratch paths.
	Write, Skipped, Protected []string
	Entries                   publish.Index
}

type result struct {
	Version int
	Result  publish.Result
}

func (i *index) version() int  { return i.Version }
func (r *result) version() int { return r.Version }

// save writes a file that is either whole or absent.
func save(path string, value any) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(f).Encode(value), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func load(path string, value interface{ version() int }) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if gob.NewDecoder(bufio.NewReader(f)).Decode(value) != nil || value.version() != formatVersion {
		return finding.Finding{
			Code: finding.RecordUnreadable, Path: path, Problem: fmt.Sprintf("is damaged, or newer than version %d", formatVersion),
			Next: "upgrade agentflow; or take the worker's files from copy/ in the run's folder, and delete that run's folder",
		}
	}
	return nil
}
