package git

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// MaxCommitBytes is how much of a commit ReadCommits reads.
const MaxCommitBytes = 16 << 20

// A Commit is a commit as it is stored. Its Parents are the real ones, even in a shallow clone.
type Commit struct {
	ID, Tree string
	Parents  []string
	// Author is "NAME <ADDRESS>".
	Author    string
	Committed time.Time
	Message   string
	// Truncated is set if the commit is larger than MaxCommitBytes.
	Truncated bool
}

// ReadCommits passes each of the commits to use, in order. It makes one git call.
func (o Objects) ReadCommits(ctx context.Context, ids []string, use func(Commit)) error {
	return o.Blobs(ctx, ids, MaxCommitBytes+1, func(i int, content []byte) { use(parseCommit(ids[i], string(content))) })
}

// parseCommit reads a commit object. As in Git, the tree is the first line, and the parents are the
// lines that directly follow it. Only Message shares memory with object.
func parseCommit(id, object string) Commit {
	header, message, _ := strings.Cut(object, "\n\n")
	c := Commit{ID: id, Message: message, Truncated: len(object) > MaxCommitBytes}
	for n, line := range strings.Split(header, "\n") {
		name, value, _ := strings.Cut(line, " ")
		end := strings.LastIndexByte(value, '>') + 1
		switch {
		case name == "tree" && n == 0 && IsID(value):
			c.Tree = strings.ToLower(strings.Clone(value))
		case name == "parent" && n == len(c.Parents)+1 && IsID(value):
			c.Parents = append(c.Parents, strings.ToLower(strings.Clone(value)))
		case name == "author":
			c.Author = strings.Clone(value[:end])
		case name == "committer":
			number, _, _ := strings.Cut(strings.TrimSpace(value[end:]), " ")
			seconds, _ := strconv.ParseInt(number, 10, 64) // Git too reads a malformed time as zero.
			c.Committed = time.Unix(seconds, 0)
		}
	}
	return c
}
