package pause

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestAPauseIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		stated time.Time
		want   time.Duration
	}{
		"no time":     {time.Time{}, usual},
		"a time":      {noon.Add(time.Hour), time.Hour},
		"in the past": {noon.Add(-time.Hour), shortest},
		"next year":   {noon.AddDate(1, 0, 0), longest},
	} {
		state := t.TempDir()
		if _, err := Begin(state, Pause{Provider: "claude", Since: noon, Until: c.stated}); err != nil {
			t.Fatal(err)
		}
		for at, want := range map[time.Duration]int{0: 1, c.want - time.Second: 1, c.want: 0, -24 * time.Hour: 0} {
			if active, err := Active(state, noon.Add(at)); err != nil || len(active) != want {
				t.Errorf("%s, after %s: got %v, %v; want %d pauses", name, at, active, err, want)
			}
		}
	}
}

func TestAnUnreadablePauseIsReportedBesideTheRest(t *testing.T) {
	state := t.TempDir()
	if active, err := Active(state, noon); err != nil || len(active) != 0 {
		t.Fatalf("with no folder: %v, %v", active, err)
	}
	if _, err := Begin(state, Pause{Provider: "codex", Since: noon}); err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{"": "cannot read", "{}": "lacks its version", `{"version":2,"until":1}`: "has version 2"} {
		if err := os.WriteFile(filepath.Join(folder(state), "claude.json"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		active, err := Active(state, noon)
		if len(active) != 1 || !finding.Has(err, "pause-unreadable") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v", content, active, err)
		}
	}
}

func TestANewerPauseIsNotReplaced(t *testing.T) {
	for content, replaced := range map[string]bool{`{"version":1}`: true, `{"version":2}`: false} {
		state := t.TempDir()
		first, err := Begin(state, Pause{Provider: "claude", Since: noon})
		if err := errors.Join(err, os.WriteFile(first.File, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
		_, err = Begin(state, Pause{Provider: "claude", Since: noon})
		now, _ := os.ReadFile(first.File)
		if (string(now) != content) != replaced || finding.Has(err, "pause-unreadable") == replaced {
			t.Errorf("%s became %s, with %v", content, now, err)
		}
	}
}

func TestTheLaterEndIsKept(t *testing.T) {
	for name, c := range map[string]struct{ storedAt, stored, next, want time.Duration }{
		"a shorter pause":        {0, longest, shortest, longest},
		"a longer pause":         {0, shortest, time.Hour, time.Hour},
		"the clock was set back": {24 * time.Hour, longest, shortest, shortest},
	} {
		state, earlier := t.TempDir(), noon.Add(c.storedAt)
		_, firstErr := Begin(state, Pause{Provider: "claude", Since: earlier, Until: earlier.Add(c.stored)})
		begun, secondErr := Begin(state, Pause{Provider: "claude", Since: noon, Until: noon.Add(c.next)})
		active, err := Active(state, noon)
		if err := errors.Join(firstErr, secondErr, err); err != nil || len(active) != 1 {
			t.Fatalf("%s: got %v, %v", name, active, err)
		}
		if begun.Until.Sub(noon) != c.want || active[0].Until.Sub(noon) != c.want || begun.File != active[0].File {
			t.Errorf("%s: began %+v, and stored %+v", name, begun, active[0])
		}
	}
}
