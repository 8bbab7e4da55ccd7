package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/workflow/scheduler/pause"
)

func TestStatusShowsAPauseUntilItIsEnded(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	paused, err := pause.Begin(p.state, pause.Pause{Provider: "claude", Since: time.Now(), Reason: "usage limit"})
	check(t, err)
	needs := p.status().Needs
	if len(needs) != 1 || needs[0].Kind != "paused" || !slices.Equal(strings.Fields(needs[0].Command), []string{"rm", paused.File}) {
		t.Fatalf("got %+v", needs)
	}
	check(t, os.Remove(paused.File))
	want(t, "needs", len(p.status().Needs), 0)
}
