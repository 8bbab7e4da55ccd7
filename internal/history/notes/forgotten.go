package notes

import (
	"os"
	"path/filepath"
	"strings"
)

// Forgotten is a set of sources, of which it holds only digests.
type Forgotten map[string]bool

// Has reports whether the source is forgotten. Copies of a session go together,
// and its sub-agents that have no id of their own go with it.
func (f Forgotten) Has(locator string) bool {
	if len(f) == 0 {
		return false
	}
	locator = original(locator)
	session, _, isAgent := strings.Cut(locator, "/")
	return f[digest(locator)] || isAgent && !isArtefact(locator) && f[digest(session)]
}

func isArtefact(locator string) bool { return strings.HasPrefix(locator, Artefact+":") }

func original(locator string) string {
	if !isArtefact(locator) {
		locator, _, _ = strings.Cut(locator, "~")
	}
	return locator
}

// Forgotten lists what is to stay out of the index.
func (s *Shelf) Forgotten() (Forgotten, error) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, forgottenDir))
	all := Forgotten{}
	for _, e := range entries {
		all[strings.TrimSuffix(e.Name(), ".json")] = true
	}
	return all, err
}

// Forget adds a source to Forgotten.
func (s *Shelf) Forget(locator string) error {
	return s.write(filepath.Join(s.Dir, forgottenDir, NameOf(original(locator))), map[string]int{"version": version})
}
