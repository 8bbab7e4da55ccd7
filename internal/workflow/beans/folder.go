package beans

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
)

// maxBeans is the maximum number of files in a folder. bd needs about five minutes to import that
// many.
const maxBeans = 10_000

// A Folder is the beans of one project, in the order of their paths.
type Folder struct {
	beans []*bean
	byID  map[string]*bean
	// problems are those of single beans.
	problems finding.List
}

// Read parses the beans in dir, which is a folder of beans or the project that holds one. It fails
// only if the folder cannot be read. Problems with single beans appear in the import's Report.
func Read(dir string) (*Folder, error) {
	dir, err := locate(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{byID: map[string]*bean{}}
	// The slash lets the folder itself be a link.
	err = filepath.WalkDir(dir+"/", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil, path == dir+"/":
			return err
		case d.IsDir() && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case d.IsDir() || strings.HasPrefix(d.Name(), ".") || !strings.EqualFold(filepath.Ext(path), ".md"):
		case len(f.beans) == maxBeans:
			return fmt.Errorf("it has more than %d files", maxBeans)
		default:
			f.add(path, d)
		}
		return nil
	})
	if err == nil && len(f.beans) == 0 {
		err = errors.New("it has no .md files")
	}
	if err != nil {
		return nil, finding.Finding{Code: finding.BeanMissing, Problem: fmt.Sprintf("cannot read beans from %s: %v", dir, err), Next: "name the project's .beans folder"}
	}
	return f, nil
}

// locate returns the folder of beans for the project in dir, or dir itself if it is no project.
func locate(dir string) (string, error) {
	dir = filepath.Clean(dir)
	folder, err := configured(filepath.Join(dir, ".beans.yml"))
	if finding.Has(err, finding.BeanMissing) {
		if _, err := os.Lstat(filepath.Join(dir, folder)); err != nil {
			return dir, nil
		}
	} else if err != nil {
		return "", err
	}
	// The folder must be inside the project. A cloned project's settings or links could otherwise
	// import the user's own notes into Beads.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if _, err := root.Stat(folder); err != nil {
		return "", finding.Finding{
			Code: finding.BeanMissing, Problem: fmt.Sprintf("the beans of %s are missing, or outside the project: %v", dir, err), Next: "name their folder itself",
		}
	}
	return filepath.Join(dir, folder), nil
}

// configured returns the folder that a project's settings name, or the usual one.
func configured(settings string) (string, error) {
	folder := ".beans"
	data, err := format().Read(settings)
	if err != nil {
		return folder, err
	}
	top, err := format().Parse(settings, data)
	if err != nil {
		return folder, err
	}
	for _, section := range top.Entries() {
		if section.Key != "beans" {
			continue
		}
		for _, field := range section.Entries() {
			if field.Key == "path" {
				folder, _ = field.Path()
			}
		}
	}
	return folder, top.Err()
}

func (f *Folder) add(path string, d fs.DirEntry) {
	b := &bean{id: idOf(d.Name()), file: path}
	var err error
	if d.Type()&fs.ModeSymlink != 0 {
		err = invalid(path, 0, "the bean is a link, which could bring any file into Beads", "put the file itself in the folder")
	} else if data, readErr := format().Read(path); readErr != nil {
		err = readErr
	} else {
		err = b.parse(data)
	}
	if first := f.byID[b.id]; first != nil {
		// Other beans could refer to either of the two, so import neither.
		*first = bean{id: first.id, file: first.file, broken: true}
		err = errors.Join(err, invalid(path, 1, fmt.Sprintf("the id %s is also that of %s, so neither is imported", b.id, first.file), "remove or rename one of the two"))
	}
	if err != nil {
		*b = bean{id: b.id, file: path, broken: true}
		f.problems = append(f.problems, finding.From(err)...)
	}
	f.beans, f.byID[b.id] = append(f.beans, b), b
}
