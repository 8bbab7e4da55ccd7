package git

import (
	"context"
	"strings"
)

// ReviewTrailer goes before the id of the reviewed commit, in the message of a review commit. That
// is the empty commit which carries a review's receipt on the reviewed branch.
const ReviewTrailer = "Agentflow-Reviewed: "

// SkipReviews maps each of tips to its work: the first commit, from the tip down, that is not a
// review commit. For example, if the proved commit A is followed by the review commits R1 and R2,
// then each of the three maps to A. Compare a branch with a proved commit only after this call.
//
// A commit that changes a file is never skipped, whatever its message says. A tip that the
// repository lacks maps to itself. It makes one git call, and one more for each review in a row.
func (h History) SkipReviews(ctx context.Context, tips ...string) (map[string]string, error) {
	commits := map[string]reviewFacts{}
	for wanted := tips; len(wanted) > 0; {
		var err error
		if wanted, err = h.readReviewFacts(ctx, wanted, commits); err != nil {
			return nil, err
		}
	}
	works := make(map[string]string, len(tips))
	for _, tip := range tips {
		id := tip
		for c := commits[id]; c.parent != "" && c.tree == commits[c.parent].tree; c = commits[id] {
			id = c.parent
		}
		works[tip] = id
	}
	return works, nil
}

// reviewFacts describe a commit. parent is set only if the commit has one parent and a ReviewTrailer.
type reviewFacts struct{ tree, parent string }

// readReviewFacts adds ids to commits. It returns the parents that must be read next.
func (h History) readReviewFacts(ctx context.Context, ids []string, commits map[string]reviewFacts) (next []string, err error) {
	var asked []string
	for _, id := range ids {
		if _, known := commits[id]; IsID(id) && !known {
			asked, commits[id] = append(asked, id), reviewFacts{}
		}
	}
	if len(asked) == 0 {
		return nil, nil
	}
	out, err := h.git.Output(ctx, joinLines(asked), "rev-list", "--no-walk", "--ignore-missing", "--stdin", "--format=%x00%H %T %P%n%B")
	for _, record := range strings.Split(out, "\x00")[1:] {
		header, message, _ := strings.Cut(record, "\n")
		fields := strings.Fields(header)
		if len(fields) < 2 {
			continue
		}
		c := reviewFacts{tree: fields[1]}
		if len(fields) == 3 && strings.Contains(message, "\n"+ReviewTrailer) {
			c.parent, next = fields[2], append(next, fields[2])
		}
		commits[fields[0]] = c
	}
	return next, err
}
