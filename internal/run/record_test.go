package run

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

func newRun(t *testing.T) *Journal {
	r, err := Create(t.TempDir(), Origin{Workspace: "/w\xff"})
	check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func contents(t *testing.T, r *Journal, name string) string {
	data, err := os.ReadFile(filepath.Join(r.Dir, name))
	check(t, err)
	return string(data)
}

func TestJournalHasOneVersionedLineAnEvent(t *testing.T) {
	r := newRun(t)
	check(t, errors.Join(r.Note(Kind[string]("first").With("two\nlines")), r.Intend(Mark("second"))))
	var events []string
	for line := range strings.Lines(contents(t, r, journalName)) {
		var entry struct {
			Version int
			Event   string
		}
		check(t, json.Unmarshal([]byte(line), &entry))
		if entry.Version == Version {
			events = append(events, entry.Event)
		}
	}
	if !slices.Equal(events, []string{"started", "first", "second"}) {
		t.Errorf("got %q", events)
	}
	info, err := os.Stat(r.Dir)
	check(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("the record's mode is %v", info.Mode())
	}
}

func TestLogKeepsTheEnd(t *testing.T) {
	const text = "0123456789abcdefghijklm"
	for _, step := range []int{1, 4, 5, len(text)} {
		r := newRun(t)
		log := r.Log(10)
		for chunk := range slices.Chunk([]byte(text), step) {
			_, _ = log.Write(chunk)
		}
		check(t, log.Close())
		if got := contents(t, r, "output.log.1") + "|" + contents(t, r, "output.log"); got != "fghij|klm" {
			t.Errorf("in steps of %d: got %q", step, got)
		}
	}
}

func TestLogReportsFailureOnlyAtClose(t *testing.T) {
	r := newRun(t)
	check(t, os.RemoveAll(r.Dir))
	log := r.Log(10)
	if n, err := log.Write([]byte("abc")); n != 3 || err != nil {
		t.Errorf("Write gave %d, %v", n, err)
	}
	if err := log.Close(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("Close gave %v", err)
	}
}
