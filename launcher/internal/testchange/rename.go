package testchange

import (
	"path"

	"agentflow/internal/workspace/diff"
)

// addedFiles finds the file to which a deleted one was renamed.
type addedFiles struct {
	byContent map[string]*diff.File
	// byTest holds a test file for each extension and name of a test.
	byTest map[[2]string]*diff.File
}

func indexAdded(files []diff.File) addedFiles {
	added := addedFiles{map[string]*diff.File{}, map[[2]string]*diff.File{}}
	for _, f := range files {
		if !absent(f.Old) || len(f.New.Content) == 0 {
			continue
		}
		added.byContent[string(f.New.Content)] = &f
		if IsTest(f.Path) {
			for _, name := range outlineOf(f.Path, f.New.Content).tests {
				added.byTest[[2]string{path.Ext(f.Path), name}] = &f
			}
		}
	}
	return added
}

// successorOf returns the added file that has a deleted file's content, or else more than half of its
// tests. It returns nil if there is none.
func (added addedFiles) successorOf(deleted diff.File, old outline) *diff.File {
	if same := added.byContent[string(deleted.Old.Content)]; same != nil {
		return same
	}
	shared := map[*diff.File]int{}
	for _, name := range old.tests {
		f := added.byTest[[2]string{path.Ext(deleted.Path), name}]
		if shared[f]++; f != nil && 2*shared[f] > len(old.tests) {
			return f
		}
	}
	return nil
}
