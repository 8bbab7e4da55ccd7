package summaries

import (
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/state"
)

// Forgotten is a set of sources, of which it holds only digests.
type Forgotten struct {
	digests map[string]bool
	key     Key
	folders []Folder
}

// Has reports whether the source is forgotten, under any of its locators. Sub-agents with a locator
// of the form SESSION/AGENT are forgotten with their session.
func (f Forgotten) Has(locator string) bool {
	if len(f.digests) == 0 {
		return false
	}
	locator = f.Identity(locator)
	session, _, isAgent := strings.Cut(locator, "/")
	return f.digests[digest(locator)] || isAgent && !isArtefact(locator) && f.digests[digest(session)]
}

func isArtefact(locator string) bool { return strings.HasPrefix(locator, Artefact+":") }

// Identity returns a key that is equal for all locators of one source: for the copies of a session,
// and for a file that is in several registered folders.
func (f Forgotten) Identity(locator string) string {
	if !isArtefact(locator) {
		locator, _, _ = strings.Cut(locator, "~")
	} else if folder, name, ok := FolderOf(f.folders, locator); ok {
		return Artefact + ":" + f.key.Hash(filepath.Join(folder.Dir, name))
	}
	return locator
}

// Forgotten returns the sources that must stay out of the index.
func (s *Store) Forgotten() (Forgotten, error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, forgottenDir))
	all := Forgotten{digests: map[string]bool{}, key: s.Key}
	all.folders, _ = s.Folders() // A folder whose registration cannot be read is not indexed either.
	for _, e := range entries {
		all.digests[strings.TrimSuffix(e.Name(), ".json")] = true
	}
	return all, err
}

// Forget adds a source to Forgotten.
func (s *Store) Forget(locator string) error {
	forgotten, err := s.Forgotten()
	if err != nil {
		return err
	}
	path := filepath.Join(s.Dir, forgottenDir, NameOf(forgotten.Identity(locator)))
	err = fileAt[map[string]int](path).Save(map[string]int{"version": version})
	if state.ProblemOf(err) == state.Newer {
		return nil // Only the file's name counts, so the source is forgotten already.
	}
	return s.Unwritable(err)
}
