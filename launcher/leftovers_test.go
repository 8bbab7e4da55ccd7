package launcher

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentflow/internal/run"
)

func TestInheritedSweepSparesWhatAPersonMade(t *testing.T) {
	for name, c := range map[string]struct {
		until time.Duration
		stays bool
		code  string
	}{
		"made while the worker could live": {time.Hour, false, "control-file-created"},
		"made afterwards":                  {-time.Hour, true, "control-file-changed"},
	} {
		root, l := t.TempDir(), &launch{stateDir: t.TempDir()}
		var err error
		l.record, err = run.Create(l.stateDir, run.Origin{})
		old, added := filepath.Join(root, "AGENTS.md"), filepath.Join(root, ".git")
		if err := errors.Join(err, os.WriteFile(old, nil, 0o644), os.Mkdir(added, 0o755)); err != nil {
			t.Fatal(err)
		}
		owed := owedSweep{Root: pathList(root), Write: joinPaths([]string{"."}), Control: joinPaths([]string{"AGENTS.md"}), Since: time.Now(), Until: time.Now().Add(c.until)}
		_, err = l.sweepOwed(owed)
		if err := errors.Join(err, l.record.Close()); err != nil {
			t.Fatal(err)
		}
		_, oldErr := os.Stat(old)
		_, addedErr := os.Stat(added)
		if f := l.result.Findings; oldErr != nil || (addedErr == nil) != c.stays || len(f) != 1 || f[0].Code != c.code {
			t.Errorf("%s: old file: %v; new one: %v; findings: %v", name, oldErr, addedErr, f)
		}
	}
}
