package summaries

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
)

// A Folder is a registered folder of artefacts.
type Folder struct {
	// ID stands for Dir in locators.
	ID      string   `json:"id"`
	Dir     string   `json:"dir"`
	Include []string `json:"include"`
	Watch   []string `json:"watch"`
}

// A registration is the stored form of a Folder. The path is encrypted, since it often reveals a
// workspace.
type registration struct {
	Version int      `json:"version"`
	Sealed  []byte   `json:"sealed_dir"`
	Include []string `json:"include"`
	Watch   []string `json:"watch"`
}

// NewFolder returns the folder at the canonical path dir.
func (s *Store) NewFolder(dir string, include, watch []string) Folder {
	return Folder{s.Key.Hash(dir)[:10], dir, append([]string{}, include...), append([]string{}, watch...)}
}

// Locator returns the folder's locator. A file's locator is that, a slash and the file's name.
func (f Folder) Locator() string { return Artefact + ":" + f.ID }

// FolderOf returns the folder that a locator lies in, and the file's name there.
func FolderOf(folders []Folder, locator string) (Folder, string, bool) {
	head, name, _ := strings.Cut(locator, "/")
	if i := slices.IndexFunc(folders, func(f Folder) bool { return f.Locator() == head }); i >= 0 {
		return folders[i], name, true
	}
	return Folder{}, "", false
}

func (s *Store) folderPath(name string) string { return filepath.Join(s.Dir, foldersDir, name) }

// Register adds a folder, or replaces its patterns.
func (s *Store) Register(f Folder) error {
	sealed := s.Key.sealer().Seal(nil, nil, []byte(f.Dir), nil)
	return save(s, s.folderPath(f.ID+".json"), registration{version, sealed, f.Include, f.Watch})
}

// Unregister removes a folder.
func (s *Store) Unregister(f Folder) error {
	return s.Unwritable(os.Remove(s.folderPath(f.ID + ".json")))
}

// Folders returns the registered folders, and a finding for each that cannot be read.
func (s *Store) Folders() (folders []Folder, problems finding.List) {
	entries, err := os.ReadDir(filepath.Join(s.Dir, foldersDir))
	problems = finding.From(err)
	for _, e := range entries {
		if !isData(e.Name()) {
			continue
		}
		if f, err := s.readFolder(e.Name()); err != nil {
			problems = append(problems, finding.From(unreadable(s.folderPath(e.Name()), err))...)
		} else {
			folders = append(folders, f)
		}
	}
	return folders, problems
}

func (s *Store) readFolder(name string) (Folder, error) {
	r, err := fileAt[registration](s.folderPath(name)).Load()
	if err != nil {
		return Folder{}, err
	}
	dir, err := s.Key.sealer().Open(nil, nil, r.Sealed, nil)
	if err != nil {
		return Folder{}, errors.New("its folder was registered under another history.key")
	}
	return s.NewFolder(string(dir), r.Include, r.Watch), nil
}
