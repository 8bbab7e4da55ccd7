package workspace

import (
	"fmt"
	"io/fs"

	"agentflow/internal/base/platform"
)

// A system call takes a path of at most PATH_MAX bytes, but a process can make a tree of any depth
// by changing into each new folder. No walk enters a folder that is too deep. The survey hides such
// a folder, as it does any that it cannot list. If a worker made the folder, the sweep takes it away
// whole, as it does a control file.

// errTooDeep is the error of listing such a folder.
var errTooDeep = fmt.Errorf("the path is too long: %w", fs.ErrPermission)

// TooDeep reports whether the folder rel in root has a path that is too long to be walked.
func TooDeep(root, rel string) bool {
	// longest leaves room for a name, and for any usual root. So a folder gets the same answer in the
	// workspace and in a copy of it.
	pathMax, longest := 4096, 3000
	if platform.OS == "darwin" {
		pathMax, longest = 1024, 600
	}
	const longestName = 255
	return rel != "." && (len(rel) > longest || len(root)+len(rel)+len("//")+longestName >= pathMax)
}
