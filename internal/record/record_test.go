package record

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/finding"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRun(t *testing.T) *Run {
	r, err := Create(t.TempDir())
	check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func contents(t *testing.T, r *Run, name string) string {
	data, err := os.ReadFile(filepath.Join(r.Dir, name))
	check(t, err)
	return string(data)
}

func TestJournalHasOneVersionedLineAnEvent(t *testing.T) {
	r := newRun(t)
	check(t, errors.Join(r.Note("first", "two\nlines"), r.Intend("second", nil)))
	var events []string
	for line := range strings.Lines(contents(t, r, journalName)) {
		var entry struct {
			Version int
			Event   string
		}
		if check(t, json.Unmarshal([]byte(line), &entry)); entry.Version == Version {
			events = append(events, entry.Event)
		}
	}
	if !slices.Equal(events, []string{"first", "second"}) {
		t.Errorf("got %q", events)
	}
	info, err := os.Stat(r.Dir)
	if check(t, err); info.Mode().Perm() != 0o700 {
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

func TestDutyPassesOnOnlyFromADeadRun(t *testing.T) {
	r := newRun(t)
	inherited := func(topic string, failure error) (got string) {
		err := Inherit(r.stateDir, topic, func(data string) error {
			got += data
			return failure
		})
		if !errors.Is(err, failure) {
			t.Fatalf("got %v, want %v", err, failure)
		}
		return got
	}
	done, err := r.Owe("met", "data")
	check(t, err)
	check(t, done())
	_, err = r.Owe("open", "data")
	check(t, err)
	got := []string{inherited("open", nil)}
	check(t, r.Close())
	got = append(got, inherited("met", nil), inherited("open", os.ErrPermission), inherited("open", nil), inherited("open", nil))
	if want := []string{"", "", "data", "data", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNewerDutyIsRefused(t *testing.T) {
	state := t.TempDir()
	check(t, os.Mkdir(dutiesIn(state), 0o700))
	for text, refused := range map[string]bool{`{"version":1}`: false, "": false, `{"version":2}`: true, `{"vers`: true} {
		check(t, os.WriteFile(filepath.Join(dutiesIn(state), "topic.run"), []byte(text), 0o600))
		err := Inherit(state, "topic", func(string) error { return nil })
		if finding.Has(err, "record-unreadable") != refused {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
