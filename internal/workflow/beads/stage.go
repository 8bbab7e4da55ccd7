package beads

import (
	"context"
	"sync"
	"time"

	"agentflow/internal/task"
	"agentflow/manifest"
)

// UseManifest names the manifest that says which of the stages in inherited labels are writers'. path
// may be "". Call it before any other method. It returns t.
func (t *Tracker) UseManifest(path string) *Tracker {
	t.bd.manifest = path
	return t
}

// stageRoles returns the manifest's roles. The file is read when the first role is asked for.
func (bd *client) stageRoles() task.StageRoles {
	if bd.manifest == "" {
		return nil
	}
	load := sync.OnceValues(func() (*manifest.Manifest, error) {
		m, _, err := manifest.Load(bd.manifest)
		return m, err
	})
	return func(stage string) (task.Role, error) {
		m, err := load()
		if err != nil {
			return "", err
		}
		return task.Role(m.ForStage(stage).Role), nil
	}
}

// CheckStage is like listed.CheckStage, but also refuses a label that bd copied from a parent which has
// lost it since, or was deleted. listed is a task of g. It calls bd only if task.Task.NeedsLabelHistory says so.
func (t *Tracker) CheckStage(ctx context.Context, g *task.Graph, listed task.Task) error {
	if err := listed.CheckStage(); err != nil {
		return err
	}
	needed, err := listed.NeedsLabelHistory(t.bd.stageRoles())
	if !needed {
		return err
	}
	if _, exists := g.Get(listed.CreatedUnder()); !exists {
		listed.StageInDoubt = true
		return listed.CheckStage()
	}
	var events []event
	if err := t.bd.call(ctx, &events, "", "history", "--events", "--limit=0", "--", listed.CreatedUnder()); err != nil {
		return err
	}
	listed.StageInDoubt = lostSince(events, task.StagePrefix+listed.Stage(), listed.Created)
	return listed.CheckStage()
}

// An event is one entry of `bd history --events`. bd names a label only in the event's comment.
type event struct {
	Comment string    `json:"comment"`
	At      time.Time `json:"created_at"`
}

// lostSince reports whether a task that lacks the label now had it at the time when. It did if the label
// has since been removed more often than added. bd stores whole seconds, so an event in the same second
// may be on either side, and is counted so that the answer is yes.
func lostSince(events []event, label string, when time.Time) bool {
	lost := 0
	for _, e := range events {
		switch {
		case e.Comment == "Removed label: "+label && !e.At.Before(when):
			lost++
		case e.Comment == "Added label: "+label && e.At.After(when):
			lost--
		}
	}
	return lost > 0
}
