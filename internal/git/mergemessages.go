package git

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/ui"
)

// A conflictMessage is what `git merge-tree` says about one conflict.
type conflictMessage struct {
	// kind is Git's fixed name for the conflict, such as "CONFLICT (contents)".
	kind  string
	paths []string
}

// checkConflictsShow fails if merging two commits has a conflict that names none of the files shown.
// For example, one side splits a folder in two and the other adds a file to it. Git lists no file for
// that conflict, and reports it only in a message.
func checkConflictsShow(ctx context.Context, g Runner, ours, theirs string, shown PathSet) error {
	out, err := g.Output(ctx, joinLines([]string{ours + " " + theirs}), "merge-tree", "--write-tree", "--stdin", "--name-only", "--messages")
	if err != nil {
		return err
	}
	messages, err := parseConflictMessages(out)
	for _, m := range messages {
		if !slices.ContainsFunc(m.paths, func(name string) bool { return shown[name] }) {
			return fmt.Errorf("%.12s and %.12s conflict in a way that no file can show: %s at %s", ours, theirs, m.kind, ui.Summarize(m.paths))
		}
	}
	return err
}

// parseConflictMessages reads the output for one merge that conflicts. After the files and an empty
// item, each message is a list of NUL-terminated items: a count, that many paths, a kind and a text.
func parseConflictMessages(out string) (messages []conflictMessage, err error) {
	_, rest, _ := strings.Cut(out, "\x00\x00")
	items := strings.Split(rest, "\x00")
	// Two items follow the messages. They are empty, or hold advice about submodules.
	for len(items) > 2 {
		count, err := strconv.Atoi(items[0])
		if err != nil || count < 1 || count > len(items)-4 {
			break
		}
		if kind := items[count+1]; strings.HasPrefix(kind, "CONFLICT") {
			messages = append(messages, conflictMessage{kind: kind, paths: items[1 : count+1]})
		}
		items = items[count+3:]
	}
	if len(items) > 2 || len(messages) == 0 {
		return nil, fmt.Errorf("git merge-tree printed %.200q", out)
	}
	return messages, nil
}
