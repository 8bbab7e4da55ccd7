//go:build integration

package beads

import (
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/base/ui"
)

func TestTheStoreCannotSwitchSideEffectsOn(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-1")
	store, ran := filepath.Join(p.dir, ".beads"), filepath.Join(t.TempDir(), "ran")
	for _, hook := range []string{"on_update", "on_close"} {
		write(t, filepath.Join(store, "hooks", hook), "#!/bin/sh\n: >"+ui.Word(ran)+"\n")
	}
	write(t, filepath.Join(store, ".env"), "BD_NO_HOOKS=false\nBD_BACKUP_ENABLED=true\nBD_EXPORT_AUTO=true\nBD_JSON_ENVELOPE=1\n")
	write(t, filepath.Join(store, "config.yaml"), "json: true\nno-hooks: false\nbackup:\n  enabled: true\nexport:\n  auto: true\n")
	wantEffects := func(want bool) {
		t.Helper()
		for _, path := range []string{ran, filepath.Join(store, "backup"), filepath.Join(store, "issues.jsonl")} {
			if _, err := os.Stat(path); (err == nil) != want {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	check(t, p.Claim(t.Context(), claimOn("t-1")))
	check(t, p.Finish(t.Context(), claimOn("t-1"), done))
	wantEffects(false)
	p.bd("update", "t-1", "--title", "by plain bd")
	wantEffects(true)
}
