package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

func age(t *testing.T, by time.Duration, names ...string) {
	for _, name := range names {
		check(t, os.Chtimes(name, time.Time{}, time.Now().Add(-by)))
	}
}

func TestSavedFilesOutlastTheQuotaForFourteenDays(t *testing.T) {
	state := t.TempDir()
	var ids []string
	for n, name := range []string{"undo", "replaced", "ignored", "set-aside", "copy", "worker"} {
		ids = append(ids, oldRun(t, state, n, name, "the only copy"))
	}
	oldRun(t, state, 9, logName, "")
	check(t, prune(state, time.Now().Add(keepSaved-time.Minute), quota{}, quota{}))
	wantRuns(t, state, ids...)
	if err := prune(state, time.Now().Add(keepSaved+time.Minute), quota{}, quota{}); !finding.Has(err, "record-pruned") {
		t.Errorf("got %v", err)
	}
	wantRuns(t, state)
}

func TestEachWorkspaceHasItsOwnQuota(t *testing.T) {
	state, quiet, busy := t.TempDir(), t.TempDir(), t.TempDir()
	var ids []string
	for n, workspace := range []string{quiet, busy, busy, "/gone/a", "/gone/b"} {
		ids = append(ids, oldRun(t, state, n, journalName, fmt.Sprintf(`{"version":%d,"event":"started","data":{"workspace":%q}}`+"\n", Version, workspace)))
	}
	one := quota{1, 1 << 20}
	check(t, prune(state, inAMonth, one, one))
	wantRuns(t, state, ids[0], ids[2], ids[4])
	check(t, prune(state, time.Now().Add(maxAge+time.Minute), one, one))
	wantRuns(t, state)
}

func TestSharedCopiesGoOnceNoRunHasNeededThemForFourteenDays(t *testing.T) {
	state := t.TempDir()
	unused, used := filepath.Join(CopiesIn(state), "a"), filepath.Join(CopiesIn(state), "b")
	dead := filepath.Join(markersIn(state), oldRun(t, state, 0))
	check(t, errors.Join(os.MkdirAll(unused, 0o700), os.MkdirAll(used, 0o700), os.MkdirAll(dead, 0o700)))
	age(t, keepSaved+time.Hour, unused)
	age(t, keepSaved-time.Hour, used)
	check(t, pruneCopies(state))
	if !fsutil.Exists(unused) {
		t.Error("copies were removed that a dead run may need")
	}
	check(t, errors.Join(os.Remove(dead), pruneCopies(state)))
	if fsutil.Exists(unused) || !fsutil.Exists(used) {
		t.Errorf("unused is there: %v; used is there: %v", fsutil.Exists(unused), fsutil.Exists(used))
	}
}
