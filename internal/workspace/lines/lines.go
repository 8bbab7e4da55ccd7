// Package lines tells what has become of writers' work: the tip of each branch
// or, for work in place, the digests of its files. It changes nothing.
package lines

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/task"
	"agentflow/internal/workspace/worktree"
)

// A State is a line as it is now. Give its Work to flow.Graph.Approves.
type State = worktree.Line

// Present returns the state of each subject by its line, with a fixed number of
// git calls. Work in place is never Merged.
func Present(ctx context.Context, workspace string, subjects []task.Subject) (map[string]State, error) {
	states := map[string]State{}
	var committed []task.Work
	for _, s := range subjects {
		if len(s.Work.Files) > 0 {
			states[s.Line] = State{Work: task.Work{Line: s.Line, Files: Digests(workspace, s.Work.Files)}}
			continue
		}
		s.Work.Line = s.Line
		committed = append(committed, s.Work)
		states[s.Line] = State{Work: task.Work{Line: s.Line}, Missing: s.Work.Commit != ""}
	}
	if len(committed) == 0 {
		return states, nil
	}
	repo, err := worktree.Discover(workspace)
	if err != nil || repo == nil {
		return states, err
	}
	found, err := repo.Lines(ctx, committed)
	for _, state := range found {
		states[state.Work.Line] = state
	}
	return states, err
}

// Unreadable stands for the digest of what is neither missing, a file nor a link.
const Unreadable = "unreadable"

// Digests returns the present digest of each path in files: that of its content,
// or of a link's target, or "" if nothing is there. No path leads out of workspace.
func Digests(workspace string, files map[string]string) map[string]string {
	root, err := os.OpenRoot(workspace)
	if err == nil {
		defer root.Close()
	}
	digests := make(map[string]string, len(files))
	for path := range files {
		digests[path] = Unreadable
		if err == nil {
			digests[path] = digest(root, path)
		}
	}
	return digests
}

func digest(root *os.Root, path string) string {
	info, err := root.Lstat(path)
	switch {
	// A folder may stand where a file was deleted.
	case fsutil.Absent(err), err == nil && info.IsDir():
		return ""
	case err != nil:
		return Unreadable
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := root.Readlink(path)
		if err != nil {
			return Unreadable
		}
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(target)))
	}
	f, _, err := fsutil.OpenRegular(root.OpenFile, path)
	if err != nil {
		return Unreadable
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return Unreadable
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}
