package inplace

import (
	"encoding/json"
	"os"
	"path/filepath"

	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/workspace/diff"
)

// Originals returns, of those of paths that a run in root changed, what it found there.
func Originals(runDir, root string, paths []string, budget *diff.Budget) map[string]diff.Side {
	l, _ := load(dirIn(runDir))
	if l == nil || l.Root != root {
		return nil
	}
	copies, err := os.OpenRoot(dirIn(runDir))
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

// originalsFile is in the record of a task's run in place. It holds the changed files as
// the task first found them. The backup cannot serve, since it is dropped when a run is done.
const originalsFile = "originals.json"

type storedOriginals struct {
	Version int                  `json:"version"`
	Files   map[string]diff.Side `json:"files"`
}

// SaveOriginals stores files in a run's folder, for the diff of a later review.
func SaveOriginals(runDir string, files map[string]diff.Side) error {
	data, err := json.Marshal(storedOriginals{1, files})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(runDir, originalsFile), data, 0o600)
}

// LoadOriginals returns what SaveOriginals stored for a run. It returns nothing if that
// run's record is not on this machine, and a diff then says that it has no copy.
func LoadOriginals(stateDir, runID string) map[string]diff.Side {
	if !runid.Valid(runID) {
		return nil
	}
	var stored storedOriginals
	data, err := os.ReadFile(filepath.Join(run.Dir(stateDir, runID), originalsFile))
	if err != nil || json.Unmarshal(data, &stored) != nil || stored.Version != 1 {
		return nil
	}
	return stored.Files
}
