package testchange

import (
	"path"

	"agentflow/internal/workspace/diff"
)

// addedFiles finds the file to which a deleted one was renamed.
type addedFiles struct {
	// byContent holds a path for each content.
	byContent map[string]string
	// byTest holds a test file's path for each extension and name of a test.
	byTest map[[2]string]string
	// outlines holds each test file's outline by its path.
	outlines map[string]outline
}

func indexAdded(files []diff.File) addedFiles {
	added := addedFiles{map[string]string{}, map[[2]string]string{}, map[string]outline{}}
	for _, f := range files {
		if !absent(f.Old) || len(f.New.Content) == 0 {
			continue
		}
		added.byContent[string(f.New.Content)] = f.Path
		if IsTest(f.Path) {
			added.outlines[f.Path] = outlineOf(f.Path, f.New.Content)
			for _, name := range added.outlines[f.Path].tests {
				added.byTest[[2]string{path.Ext(f.Path), name}] = f.Path
			}
		}
	}
	return added
}

// successorOf returns the path and the outline of the added file that has a deleted file's content, or
// else more than half of its tests. The path is "" if there is none.
func (added addedFiles) successorOf(deleted diff.File, old outline) (string, outline) {
	if same := added.byContent[string(deleted.Old.Content)]; same != "" {
		return same, old
	}
	shared := map[string]int{}
	for _, name := range old.tests {
		rel := added.byTest[[2]string{path.Ext(deleted.Path), name}]
		if shared[rel]++; rel != "" && 2*shared[rel] > len(old.tests) {
			return rel, added.outlines[rel]
		}
	}
	return "", outline{}
}
