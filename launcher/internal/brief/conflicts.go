package brief

import (
	"fmt"

	"agentflow/launcher/internal/workdir"
)

// maxConflictsNamed bounds the list of conflicting files.
const maxConflictsNamed = 100

// conflictsText says which conflicts the worker must resolve. It returns "" if there are none.
func conflictsText(c workdir.Conflicts) string {
	if len(c.Unresolved) == 0 {
		return ""
	}
	files := quoted(bullets(c.Unresolved[:min(len(c.Unresolved), maxConflictsNamed)]))
	if more := len(c.Unresolved) - maxConflictsNamed; more > 0 {
		files += fmt.Sprintf("\n\nThere are %d more. Find them with: git grep -l '^<<<<<<< '", more)
	}
	var sides []string
	for _, side := range c.Sides {
		sides = append(sides, fmt.Sprintf("%s, commit %s: %s", side.Name, side.Commit, side.Dir))
	}
	return paragraphs(
		"Your folder holds the merge of the work that this task depends on, and that work conflicts in these files."+
			" Resolve each conflict so that the purpose of every side is kept, and then do the task. The task cannot close while a conflict marker is left.",
		files,
		"Some conflicts cannot be shown line by line, as in a binary file, or where one side deleted or renamed the file."+
			" Such a file holds only a note between markers. Replace it with the right content, or delete it.",
		"Each side's own version of these files is in a read-only folder, under the name that the side gave it."+
			" If a file is not there, that side has none. A marker names the commit of a side, or of the merge of the sides before it.",
		bullets(sides))
}
