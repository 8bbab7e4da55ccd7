package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDiscardKeepsOnlyANewerReleasesFolder(t *testing.T) {
	for note, want := range map[string]struct{ kept, fails bool }{
		``:              {},
		`{"version":1}`: {},
		`{"vers`:        {fails: true},
		`{"version":2}`: {kept: true, fails: true},
	} {
		private := t.TempDir()
		file := filepath.Join(private, cgroupsName)
		if err := os.WriteFile(file, []byte(note), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Discard(private)
		if _, statErr := os.Lstat(file); (statErr == nil) != want.kept || (err != nil) != want.fails {
			t.Errorf("%q: Discard returned %v and Lstat %v, want %+v", note, err, statErr, want)
		}
	}
}
