package undo

import (
	"os"

	"agentflow/internal/patch"
)

// Originals returns, of those of paths that a run in root changed, what it found there.
func Originals(runDir, root string, paths []string, budget *patch.Budget) map[string]patch.Side {
	l, _ := load(dirIn(runDir))
	if l == nil || l.Root != root {
		return nil
	}
	copies, err := os.OpenRoot(dirIn(runDir))
	if err != nil {
		return nil
	}
	defer copies.Close()
	found := map[string]patch.Side{}
	for _, rel := range paths {
		if _, changed := l.After[rel]; changed {
			found[rel] = l.Before[rel].side(copies, budget)
		}
	}
	return found
}

func (s state) side(copies *os.Root, budget *patch.Budget) patch.Side {
	mode := patch.ModeOf(s.Stamp.Mode)
	switch {
	case s.content() == "":
		return patch.Side{}
	case s.Kept && mode == patch.ModeLink:
		return patch.Side{Mode: mode, Content: []byte(s.Target)}
	case s.Kept:
		if side := budget.Read(copies, s.Sum); side.Mode != "" {
			side.Mode = mode
			return side
		}
	}
	return patch.Side{Mode: mode, Omitted: patch.NoCopy}
}
