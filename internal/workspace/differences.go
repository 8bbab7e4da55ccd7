package workspace

import (
	"slices"

	"agentflow/internal/base/fsutil"
)

// A Difference holds the stamps of one path in two snapshots. A zero stamp means that nothing was
// there.
type Difference struct{ Before, After fsutil.Stamp }

// Differences returns each file, link and folder whose stamp is not what it was in before.
func (s *Snapshot) Differences(before *Snapshot) map[string]Difference {
	was, now := before.files.without(s.files), s.files.without(before.files)
	if !slices.Equal(before.folders, s.folders) {
		was, now = append(was, before.folders...), append(now, s.folders...)
	}
	all := make(map[string]Difference, len(now))
	for _, f := range was {
		all[f.rel] = Difference{Before: f.stamp}
	}
	for _, f := range now {
		all[f.rel] = Difference{all[f.rel].Before, f.stamp}
	}
	for rel, d := range all {
		if d.Before == d.After {
			delete(all, rel)
		}
	}
	return all
}
