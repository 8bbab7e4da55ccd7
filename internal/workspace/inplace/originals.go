package inplace

import (
	"os"
	"path/filepath"

	statefile "agentflow/internal/base/state"
	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/workspace/diff"
)

// Originals returns the earlier content of each of paths that a run in root changed.
func Originals(runDir, root string, paths []string, budget *diff.Budget) map[string]diff.Side {
	l, _ := load(backupDir(runDir))
	if l == nil || l.Root != root {
		return nil
	}
	copies, err := os.OpenRoot(backupDir(runDir))
	if err != nil {
		return nil
	}
	defer copies.Close()
	found := map[string]diff.Side{}
	for _, rel := range paths {
		if _, changed := l.After[rel]; changed {
			found[rel] = l.Before[rel].side(copies, budget)
		}
	}
	return found
}

func (s state) side(copies *os.Root, budget *diff.Budget) diff.Side {
	mode := diff.ModeOf(s.Stamp.Mode)
	switch {
	case s.content() == "":
		return diff.Side{}
	case s.Kept && mode == diff.ModeLink:
		return diff.Side{Mode: mode, Content: []byte(s.Target)}
	case s.Kept:
		if side := budget.Read(copies, s.Sum); side.Mode != "" {
			side.Mode = mode
			return side
		}
	}
	return diff.Side{Mode: mode, Omitted: diff.NoCopy}
}

// storedOriginals is kept in the folder of a run that worked on a task in place. It holds the changed
// files as the task first found them. The backup has only what one attempt changed.
type storedOriginals struct {
	Version int                  `json:"version"`
	Files   map[string]diff.Side `json:"files"`
}

const originalsVersion = 1

func originalsFile(runDir string) statefile.File[storedOriginals] {
	return statefile.File[storedOriginals]{Path: filepath.Join(runDir, "originals.json"), Version: originalsVersion}
}

// SaveOriginals stores files in a run's folder, for the diff of a later review.
func SaveOriginals(runDir string, files map[string]diff.Side) error {
	return originalsFile(runDir).Create(storedOriginals{originalsVersion, files})
}

// LoadOriginals returns what SaveOriginals stored for a run. It returns nothing if that
// run's record is not on this machine, and a diff then says that it has no copy.
func LoadOriginals(stateDir, runID string) map[string]diff.Side {
	if !runid.Valid(runID) {
		return nil
	}
	stored, err := originalsFile(run.Dir(stateDir, runID)).Load()
	if err != nil {
		return nil
	}
	return stored.Files
}
