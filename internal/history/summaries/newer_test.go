package summaries

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/base/finding"
)

func TestANewerRegistrationOrMarkerIsNotReplaced(t *testing.T) {
	for content, newer := range map[string]bool{`{"vers`: false, `{"version":2}`: true} {
		s, err := Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		folder := s.NewFolder("/reports", nil, nil)
		files := []string{s.folderPath(folder.ID + ".json"), filepath.Join(s.Dir, forgottenDir, NameOf("claude:a"))}
		err = errors.Join(os.WriteFile(files[0], []byte(content), 0o600), os.WriteFile(files[1], []byte(content), 0o600))
		if err := errors.Join(err, s.Forget("claude:a")); err != nil {
			t.Fatal(err)
		}
		if err := s.Register(folder); finding.Has(err, finding.HistoryNoteUnreadable) != newer {
			t.Errorf("registering over %s: %v", content, err)
		}
		for _, file := range files {
			if now, _ := os.ReadFile(file); (string(now) == content) != newer {
				t.Errorf("%s: %s became %s", file, content, now)
			}
		}
	}
}
