// Package verify says which commits of a repository are proved by receipts. It reads only Git's
// objects and the keys that it is given, and changes nothing in the repository.
//
// A receipt is the word of the machine that holds its key. This package checks that the word is
// intact, trusted and about these commits, and not that it is true.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/receipt"
)

// A Status says what stands behind a commit.
type Status string

// The statuses.
const (
	// Proved: a trusted writer's receipt is for the commit's tree.
	Proved Status = "proved"
	// Attempt: the commit is an earlier run's, or a merge with conflicts that a task started from. It is
	// below the proved commit whose receipt lists it.
	Attempt Status = "attempt"
	// Empty: the commit has its parent's tree.
	Empty Status = "empty"
	// Merge: the commit is the clean merge of its parents. No run has checked its tree.
	Merge Status = "merge"
	// Unproved: a finding names the commit.
	Unproved Status = "unproved"
)

// A Report has an entry for each commit, newest first. It passes if it has no findings.
type Report struct {
	Commits  []Entry      `json:"commits"`
	Findings finding.List `json:"findings"`
}

// An Entry is what is known of one commit. Its texts are not escaped.
type Entry struct {
	Commit  string `json:"commit"`
	Tree    string `json:"tree"`
	Subject string `json:"subject"`
	Status  Status `json:"status"`
	// Receipt is the writer's receipt of a proved commit, and Reviews are the reviews of its tree.
	Receipt *Signed   `json:"receipt,omitempty"`
	Reviews []*Signed `json:"reviews,omitempty"`
	// CoveredBy is the proved commit above an attempt.
	CoveredBy string `json:"covered_by,omitempty"`
}

// A Signed is a receipt whose signature is valid, and the key that made it.
type Signed struct {
	*receipt.Receipt `json:"-"`
	Digest           string             `json:"digest"`
	By               assets.ReceiptKey  `json:"key"`
	Says             *receipt.Predicate `json:"predicate"`
}

// revision verifies one commit or a range.
func revision(ctx context.Context, repo *git.Repo, keys *assets.ReceiptKeys, name string) (*Report, error) {
	from, to, isRange := strings.Cut(name, "..")
	if tip, threeDots := strings.CutPrefix(to, "."); threeDots {
		return nil, finding.Finding{
			Code: finding.RevisionUnknown, Problem: ui.Word(name) + " has three dots, so it names the commits of both sides",
			Next: "use two dots: agentflow verify " + ui.Word(from+".."+tip),
		}
	}
	h, err := openHistory(ctx, repo)
	var commits []*commit
	switch {
	case err != nil:
	case isRange:
		commits, err = h.between(ctx, cmp.Or(from, "HEAD"), cmp.Or(to, "HEAD"))
	default:
		commits, err = h.downToChange(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	j := &judge{history: h, keys: keys, acceptMerges: isRange}
	report, err := j.report(ctx, commits, func(*commit) bool { return true })
	if err == nil && len(report.Findings) == 0 && !j.provedAny {
		report.Findings = append(report.Findings, finding.Finding{
			Code: finding.RangeEmpty, Problem: ui.Word(name) + " has no commit with a change of its own, so nothing was proved",
			Next: "name the base first and the work last, as in main..agentflow/TASK",
		})
	}
	return report, err
}

// A Requirement says which commits need a receipt.
type Requirement string

// The requirements, as the manifest spells them.
const (
	Agents Requirement = "agents"
	All    Requirement = "all"
)

// Level orders the requirements by strictness. It is 0 for "none", and for any other word.
func (r Requirement) Level() int {
	return slices.Index([]Requirement{Agents, All}, r) + 1
}

// Require returns a finding for each commit between base and HEAD that needs a receipt and is not proved.
func Require(ctx context.Context, repo *git.Repo, keys *assets.ReceiptKeys, base string, r Requirement) (finding.List, error) {
	h, err := openHistory(ctx, repo)
	if err != nil {
		return nil, err
	}
	commits, err := h.between(ctx, base, "HEAD")
	if err != nil {
		return nil, err
	}
	j := &judge{history: h, keys: keys, acceptMerges: true}
	// A shallow clone may hide an agent's commit below the one at which it ends.
	report, err := j.report(ctx, commits, func(c *commit) bool { return r == All || c.byAgent || c.hidesParents })
	if err != nil {
		return nil, err
	}
	return report.Findings, nil
}

// about returns a finding that names the commit.
func about(c *commit, code, problem, next string) finding.Finding {
	return finding.Finding{Code: code, Problem: fmt.Sprintf("commit %.12s %s", c.ID, problem), Next: next}
}
