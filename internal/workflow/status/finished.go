package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/git"
	"agentflow/internal/task"
)

const (
	// maxSized is how many tasks get a size from git. They are those that finished last.
	maxSized = 500
	// longestNote limits a summary and a list of risks in the text.
	longestNote = 300
)

// A Size is how much a finished task changed. Added and Removed count lines, and are nil for work that
// is not on a branch.
type Size struct {
	Files   int  `json:"files"`
	Added   *int `json:"added,omitempty"`
	Removed *int `json:"removed,omitempty"`
}

func (s *Size) String() string {
	if s == nil {
		return ""
	}
	text := fmt.Sprint(s.Files, " files")
	if s.Files == 1 {
		text = "1 file"
	}
	if s.Added != nil {
		text += fmt.Sprintf(", +%d -%d", *s.Added, *s.Removed)
	}
	return text
}

// addResults gives each row of a proved task its summary, size and risks. A task has no size if git
// cannot read its commits, as in a partial clone.
func (s *Status) addResults(ctx context.Context, v survey, place workplace) {
	var committed []task.Task
	for _, row := range s.Tasks {
		if t := v.get(row.ID); t.Proved() && t.Evidence.Work.Commit != "" {
			committed = append(committed, t)
		}
	}
	slices.SortFunc(committed, task.ByRun)
	rangeOf := map[string]git.Range{}
	var ranges []git.Range
	for _, t := range committed[max(0, len(committed)-maxSized):] {
		rangeOf[t.ID] = git.Range{Base: v.graph.Series(t.WritesTo()).Before(t), Tip: t.Evidence.Work.Commit}
		ranges = append(ranges, rangeOf[t.ID])
	}
	sizes, _ := place.sizes(ctx, ranges) // addSeries reports a git that fails.
	for at := range s.Tasks {
		row, t := &s.Tasks[at], v.get(s.Tasks[at].ID)
		row.Summary, row.Risks = t.Summary(), t.Risks()
		if size, ok := sizes[rangeOf[t.ID]]; ok {
			row.Size = &Size{size.Files, &size.Added, &size.Removed}
		} else if files := t.Evidence.Work.Files; t.Proved() && len(files) > 0 {
			row.Size = &Size{Files: len(files)}
		}
		for n := range s.Needs {
			if e := &s.Needs[n]; e.ID == t.ID && t.Proved() {
				e.facts, row.inEntry = append(e.facts, row.results()...), true
			}
		}
	}
}

// results returns the lines that describe a finished task in the text.
func (t Task) results() [][2]string {
	if t.Summary == "" && t.Size == nil && t.Risks == task.NoRisks {
		return nil
	}
	summary := strings.Join(strings.Fields(t.Summary), " ")
	return [][2]string{{"summary", cut(summary, longestNote)}, {"size", t.Size.String()}, {"risks", cut(t.Risks, longestNote)}}
}
