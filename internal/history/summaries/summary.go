package summaries

import (
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
)

// A Summary says what a piece of work was for and how it ended.
type Summary struct {
	Goal       string      `json:"goal,omitempty"`
	Outcome    string      `json:"outcome,omitempty"`
	Decisions  report.List `json:"decisions,omitempty"`
	Evidence   report.List `json:"evidence,omitempty"`
	Blockers   report.List `json:"blockers,omitempty"`
	Unresolved report.List `json:"unresolved,omitempty"`
}

// Fields lists all of s.
func (s Summary) Fields() []report.Field {
	return []report.Field{
		{Name: "goal", Texts: []string{s.Goal}}, {Name: "outcome", Texts: []string{s.Outcome}},
		{Name: "decisions", Texts: s.Decisions}, {Name: "evidence", Texts: s.Evidence},
		{Name: "blockers", Texts: s.Blockers}, {Name: "unresolved", Texts: s.Unresolved},
	}
}

// Admit returns s trimmed and escaped for storing. It fails if s is empty or too long, or holds a
// credential, a transcript or a log.
func (s Summary) Admit(with redact.Filter) (Summary, error) {
	s = s.mapTexts(func(text string) string { return ui.Text(strings.TrimSpace(text)) })
	total := 0
	for _, f := range s.Fields() {
		if len(f.Texts) > report.MaxItems {
			return Summary{}, fmt.Errorf("%s has at most %d items", f.Name, report.MaxItems)
		}
		for _, text := range f.Texts {
			total += len(text)
			if len(text) > report.MaxText || total > report.MaxTotal {
				return Summary{}, fmt.Errorf("%s is too long: a text has at most %d bytes, and all of them %d", f.Name, report.MaxText, report.MaxTotal)
			}
		}
		// Check the items together, so that a log is caught even if each line is a separate item.
		if err := with.Check(f.Name, strings.Join(f.Texts, "\n")); err != nil {
			return Summary{}, err
		}
	}
	if total == 0 {
		return Summary{}, errors.New("the summary is empty")
	}
	return s, nil
}

// mapTexts applies change to each text, and drops the items that it leaves empty.
func (s Summary) mapTexts(change func(string) string) Summary {
	s.Goal, s.Outcome = change(s.Goal), change(s.Outcome)
	for _, list := range []*report.List{&s.Decisions, &s.Evidence, &s.Blockers, &s.Unresolved} {
		*list = list.Map(change)
	}
	return s
}
