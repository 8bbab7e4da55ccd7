package worktree

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"agentflow/internal/base/finding"
)

const recordVersion = 1

// A record is what one Open leaves for the next. It is saved before each step
// that a crash could leave half done.
type record struct {
	Version int    `json:"version"`
	Base    string `json:"base"`
	// From is the unmerged branch that Base was the tip of, if any.
	From string `json:"from,omitempty"`
	// Retired says that Tip was merged, and the worktree and the branch removed.
	Retired bool `json:"retired,omitempty"`
	// Tip is the commit that the worktree's files were last brought up to.
	Tip string `json:"tip"`
	// Ready is false while the worktree is being made or removed.
	Ready bool `json:"ready"`
	// Busy is true from Open to Close.
	Busy bool `json:"busy"`
	// Written are the paths, from the top, that workers' commits have changed.
	Written []quoted `json:"written,omitempty"`
	// Accepted is the commit on which the task was last closed.
	Accepted string `json:"accepted,omitempty"`
	// Proved is the line's last finished commit, as the graph last gave it.
	Proved string `json:"proved,omitempty"`
	// Task is the one that is amending the branch, if any, and Start the commit that it found.
	Task  string `json:"task,omitempty"`
	Start string `json:"start,omitempty"`
	// Lent are the paths, from the top, that do not hold the branch's version.
	Lent []quoted `json:"lent,omitempty"`
}

// A quoted path survives JSON even if it is not valid UTF-8.
type quoted string

func (q quoted) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(q)), nil }

func (q *quoted) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(string(text))
	*q = quoted(s)
	return err
}

// beside names one of the task's own files. No task's folder starts with a dot.
func (t *Tree) beside(suffix string) string {
	return filepath.Join(t.project(), "."+t.task()+suffix)
}

// load leaves the record empty if there is none.
func (t *Tree) load() error {
	path := t.beside(".json")
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, &t.record)
	}
	if t.record.Version > recordVersion {
		return finding.Finding{
			Code: finding.WorktreeRecordNewer, Path: path,
			Problem: fmt.Sprintf("the record has version %d, and this agentflow reads version %d", t.record.Version, recordVersion),
			Next:    "upgrade agentflow",
		}
	}
	if err == nil && !t.record.valid() {
		err = errors.New("a field is missing or malformed")
	}
	if err != nil {
		return finding.Finding{
			Code: finding.WorktreeRecordInvalid, Path: path,
			Problem: fmt.Sprintf("the record of the task's worktree cannot be read: %v", err),
			Next:    "merge or rename the branch " + t.Branch + " if it holds work, then remove this file",
		}
	}
	return nil
}

func isID(s string) bool {
	id, err := hex.DecodeString(s)
	return err == nil && (len(id) == 20 || len(id) == 32)
}

func (r record) valid() bool {
	return r.Version == recordVersion && isID(r.Base) && isID(r.Tip) && (r.Task == "" || isID(r.Start)) &&
		!slices.ContainsFunc(r.Lent, func(q quoted) bool { return !ordinary(string(q)) })
}

// save replaces the record in one step. The temporary file has a fixed name,
// which the task's lock allows, so that crashes cannot pile them up.
func (t *Tree) save() error {
	t.record.Version = recordVersion
	data, err := json.MarshalIndent(t.record, "", "  ")
	if err != nil {
		return err
	}
	f, err := os.OpenFile(t.beside(".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(data, '\n'))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), t.beside(".json"))
}
