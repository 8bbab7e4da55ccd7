package run

import (
	"path/filepath"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
)

// moves lists the projects' folders that were moved or renamed, in the order in which that was noticed.
type moves struct {
	Version int    `json:"version"`
	Moves   []move `json:"moves"`
}

// A move's paths are in bytes, since JSON would change a string that is not UTF-8.
type move struct {
	From []byte    `json:"from"`
	To   []byte    `json:"to"`
	Time time.Time `json:"time"`
}

func movesFile(stateDir string) state.File[moves] {
	return state.File[moves]{Path: filepath.Join(stateDir, state.WorktreesDir, "moves", "moves.json"), Version: 1, Default: moves{Version: 1}}
}

// NoteMove records that the folder from is now at to. The tasks' earlier runs then count as runs in to.
func NoteMove(stateDir, from, to string) error {
	return movesFile(stateDir).Update(func(all *moves) { all.Moves = append(all.Moves, move{[]byte(from), []byte(to), time.Now()}) })
}

// PathNow returns where a path in the run's journal is now, after any moves of its project.
func (r *Record) PathNow(stateDir, path string) string {
	all, _ := movesFile(stateDir).Load() // Without the list, a run stays with its old folder.
	for _, m := range all.Moves {
		if rel, inside := fsutil.Rel(string(m.From), path); inside && r.Started().Before(m.Time) {
			path = filepath.Join(string(m.To), rel)
		}
	}
	return path
}
