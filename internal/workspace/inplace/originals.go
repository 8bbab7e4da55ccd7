package inplace

import (
	"os"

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
