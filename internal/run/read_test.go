package run

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
)

func TestOnlyTheLauncherMakesARunLive(t *testing.T) {
	r := newRun(t)
	state := func() string {
		live, liveErr := Live(r.stateDir, r.ID)
		adopted, _, err := Adopt(t.Context(), r.stateDir, r.ID, func() {})
		check(t, errors.Join(liveErr, err))
		if adopted == nil {
			return fmt.Sprint("live: ", live)
		}
		live, err = Live(r.stateDir, r.ID)
		check(t, errors.Join(err, adopted.Close()))
		return fmt.Sprint("adopted, live: ", live)
	}
	got := []string{state()}
	check(t, r.Close())
	got = append(got, state(), state())
	check(t, r.Settle())
	if want := []string{"live: true", "adopted, live: false", "adopted, live: false", "live: false"}; !slices.Equal(append(got, state()), want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOriginSurvivesAnyEncoding(t *testing.T) {
	r := newRun(t)
	found, err := Find(r.stateDir, "/w\xff/deep", "")
	check(t, err)
	if found.ID != r.ID || found.Near("/w\xfe") {
		t.Errorf("got %+v", found)
	}
}

func FuzzJournal(f *testing.F) {
	const line = `{"version":1,"event":"a"}` + "\n"
	for _, rest := range []string{"", line[:9], line[:len(line)-1], "\x00\x00\n" + line, `{"version":2}`} {
		f.Add([]byte(rest))
	}
	f.Fuzz(func(t *testing.T, rest []byte) {
		var r, mended Record
		journal := append([]byte(line), rest...)
		err := r.parse(bytes.NewReader(journal), false)
		if len(r.Events) == 0 || r.Events[0].Name != "a" {
			t.Fatalf("what came after cost the first event: %+v", r)
		}
		if err != nil {
			return
		}
		check(t, mended.parse(bytes.NewReader(append(journal[:r.validBytes], line...)), false))
		if mended.Torn != 0 || len(mended.Events) != len(r.Events)+1 || (r.Torn == 0) != (int(r.validBytes) == len(journal)) {
			t.Errorf("read %+v, and once mended %+v", r, mended)
		}
	})
}

// oldRun makes a settled record that is older than any other.
func oldRun(t *testing.T, stateDir string, n int, files ...string) string {
	id := fmt.Sprintf("20200101t000000%08d", n)
	check(t, os.MkdirAll(filepath.Join(runsIn(stateDir), id), 0o700))
	for pair := range slices.Chunk(files, 2) {
		check(t, os.WriteFile(filepath.Join(runsIn(stateDir), id, pair[0]), []byte(pair[1]), 0o600))
	}
	return id
}

func wantRuns(t *testing.T, stateDir string, want ...string) {
	t.Helper()
	got, err := List(stateDir)
	check(t, err)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// inAMonth is a time at which saved files are no longer kept for their age alone.
var inAMonth = time.Now().Add(30 * 24 * time.Hour)

func TestPruneSparesWhatIsStillNeeded(t *testing.T) {
	live := newRun(t)
	state := live.stateDir
	dead, err := Create(state, Origin{})
	check(t, errors.Join(err, dead.Close(), live.Settle()))
	oldRun(t, state, 0, journalName, "", logName, "output")
	holding, newer := oldRun(t, state, 2, OwnerMark, "", "undo", ""), oldRun(t, state, 3, journalName, `{"version":2}`)
	check(t, prune(state, inAMonth, quota{}, quota{}))
	wantRuns(t, state, live.ID, dead.ID, holding, newer)
	check(t, errors.Join(live.Close(), dead.Settle(), prune(state, inAMonth, quota{}, quota{})))
	wantRuns(t, state, holding, newer)
}

func TestPruneKeepsTheLatestWithinBothBounds(t *testing.T) {
	state := t.TempDir()
	var ids []string
	for n := range maxRuns + 2 {
		ids = append(ids, oldRun(t, state, n, logName, "0123456789"))
	}
	ending := &Journal{stateDir: state, Dir: t.TempDir()}
	for range pruneEvery - 1 {
		check(t, ending.Count())
	}
	wantRuns(t, state, ids...)
	check(t, ending.Count())
	wantRuns(t, state, ids[2:]...)
	check(t, prune(state, inAMonth, quota{maxRuns, 25}, quota{}))
	wantRuns(t, state, ids[maxRuns:]...)
}

func TestRunsWithSavedFilesHaveTheirOwnBoundAndAreNamed(t *testing.T) {
	state := t.TempDir()
	old, large, late := oldRun(t, state, 0, "undo", "1"), oldRun(t, state, 1, "ignored", "123456"), oldRun(t, state, 2, "replaced", "1")
	oldRun(t, state, 3, logName, "")
	check(t, prune(state, inAMonth, quota{}, quota{3, 8}))
	wantRuns(t, state, old, large, late)
	for _, c := range []struct {
		left quota
		gone string
	}{{quota{3, 6}, large + " (ignored)"}, {quota{1, 6}, old + " (undo)"}} {
		if err := prune(state, inAMonth, quota{}, c.left); !finding.Has(err, "record-pruned") || !strings.HasSuffix(err.Error(), ": "+c.gone) {
			t.Errorf("with %v: %v", c.left, err)
		}
	}
	wantRuns(t, state, late)
}

func TestALargeRunPrunesAtOnce(t *testing.T) {
	ending := newRun(t)
	old := oldRun(t, ending.stateDir, 0, "undo", "")
	check(t, os.Truncate(filepath.Join(Dir(ending.stateDir, old), "undo"), maxSavedBytes+1))
	age(t, keepSaved+time.Hour, Dir(ending.stateDir, old), filepath.Join(Dir(ending.stateDir, old), "undo"))
	check(t, ending.Count())
	wantRuns(t, ending.stateDir, old, ending.ID)
	copies := filepath.Join(ending.Dir, "undo")
	check(t, errors.Join(os.WriteFile(copies, nil, 0o600), os.Truncate(copies, maxSavedBytes+1)))
	if err := ending.Count(); !finding.Has(err, "record-pruned") {
		t.Errorf("got %v", err)
	}
	wantRuns(t, ending.stateDir, ending.ID)
}

func TestTailReadsAcrossTurnsAndMarksGaps(t *testing.T) {
	log := newRun(t).Log(10)
	var got strings.Builder
	reader := tail{name: log.name, to: &got, gap: func() { got.WriteString("|") }}
	for _, more := range []string{"", "012", "3456", "", "789ab", "cdefghijklmnopqrstuv"} {
		_, _ = log.Write([]byte(more))
		check(t, reader.catchUp())
	}
	if want := "0123456789abcde|pqrstuv"; got.String() != want {
		t.Errorf("got %q, want %q", got.String(), want)
	}
}
