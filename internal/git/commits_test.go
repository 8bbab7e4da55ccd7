package git

import (
	"slices"
	"strings"
	"testing"
)

var someCommit = "tree " + strings.Repeat("A", 40) + "\nparent " + strings.Repeat("b", 40) + "\nauthor A <a@example.test> 1 +0000\n" +
	"parent " + strings.Repeat("c", 40) + "\ntree " + strings.Repeat("d", 40) + "\ncommitter B <b@example.test> 2 +0100\n\nsubject\n\nbody\n"

func TestOnlyTheHeadersThatGitReadsCount(t *testing.T) {
	c := parseCommit("id", someCommit)
	equal(t, c.Tree, strings.Repeat("a", 40))
	equal(t, strings.Join(c.Parents, " "), strings.Repeat("b", 40))
	equal(t, c.Author, "A <a@example.test>")
	equal(t, c.Committed.Unix(), 2)
	equal(t, c.Message, "subject\n\nbody\n")
}

func FuzzParseCommit(f *testing.F) {
	f.Add(someCommit)
	f.Fuzz(func(t *testing.T, object string) {
		c := parseCommit("id", object)
		if c.Tree != "" && !IsID(c.Tree) || slices.ContainsFunc(c.Parents, func(id string) bool { return !IsID(id) }) || !strings.HasSuffix(object, c.Message) {
			t.Errorf("got %+v", c)
		}
	})
}
