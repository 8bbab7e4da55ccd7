package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
)

const (
	// MaxItems is the maximum number of items in one of a checkpoint's lists.
	MaxItems = 100
	// MaxTotal is the maximum size, in bytes, of all of a checkpoint's texts together.
	MaxTotal = 8000
	maxHash  = 128
)

// A State is the content of a checkpoint: what the next attempt needs to know in order to continue.
type State struct {
	Task              string `json:"task"`
	Phase             string `json:"phase,omitempty"`
	NextAction        string `json:"next_action"`
	CompletedEvidence List   `json:"completed_evidence,omitempty"`
	Blocker           string `json:"blocker,omitempty"`
	ChangedFiles      List   `json:"changed_files,omitempty"`
	LastCheck         string `json:"last_check,omitempty"`
	RemainingRisk     string `json:"remaining_risk,omitempty"`
	SessionHash       string `json:"session_hash,omitempty"`
}

// A List is a list of strings. In JSON, a single string is accepted too.
type List []string

// Map returns the result of change for each string. It leaves out the empty results.
func (l List) Map(change func(string) string) (kept List) {
	for _, text := range l {
		if text = change(text); text != "" {
			kept = append(kept, text)
		}
	}
	return kept
}

// UnmarshalJSON reads an array of strings, or a single string.
func (l *List) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	*l = nil
	if one != "" {
		*l = List{one}
	}
	return nil
}

// A Field is one field of a State or a Report: its name in JSON, and its texts.
type Field struct {
	Name  string
	Texts []string
}

// Fields returns every field of s.
func (s State) Fields() []Field {
	return []Field{
		{"task", []string{s.Task}}, {"phase", []string{s.Phase}}, {"next_action", []string{s.NextAction}},
		{"completed_evidence", s.CompletedEvidence}, {"blocker", []string{s.Blocker}}, {"changed_files", s.ChangedFiles},
		{"last_check", []string{s.LastCheck}}, {"remaining_risk", []string{s.RemainingRisk}}, {"session_hash", []string{s.SessionHash}},
	}
}

var errTooLarge = fmt.Errorf("a checkpoint's texts have at most %d bytes together; leave out logs and transcripts", MaxTotal)

// Admit prepares s to be stored on task. It escapes the texts and fills in the task's id. It
// returns an error if s is invalid, names another task, or has a text that the filter rejects.
func (s State) Admit(task string, with redact.Filter) (State, error) {
	s = s.printable()
	if err := s.validate(); err != nil {
		return State{}, err
	}
	s.Task = cmp.Or(s.Task, task)
	if s.Task != task {
		return State{}, fmt.Errorf("task must be this run's task, %q, or be left out", task)
	}
	for _, f := range s.Fields()[1:] {
		for _, text := range f.Texts {
			if err := with.Check(f.Name, text); err != nil {
				return State{}, err
			}
		}
	}
	// Check the items together too, or a log could be sent as one item for each line.
	return s, with.Check("completed_evidence", strings.Join(s.CompletedEvidence, "\n"))
}

// printable trims the texts and escapes their control characters. This comes before validation, so
// that the size limits and the filter apply to exactly what will be stored.
func (s State) printable() State {
	clean := func(text string) string { return ui.Text(strings.TrimSpace(text)) }
	for _, text := range []*string{&s.Task, &s.Phase, &s.NextAction, &s.Blocker, &s.LastCheck, &s.RemainingRisk, &s.SessionHash} {
		*text = clean(*text)
	}
	for _, list := range []*List{&s.CompletedEvidence, &s.ChangedFiles} {
		*list = list.Map(clean)
	}
	return s
}

func (s State) validate() error {
	total := 0
	for _, f := range s.Fields() {
		if len(f.Texts) > MaxItems {
			return fmt.Errorf("%s has at most %d items", f.Name, MaxItems)
		}
		for _, text := range f.Texts {
			if len(text) > MaxText {
				return tooLong(f.Name)
			}
			if f.Name != "task" { // The task's id is not counted, since the launcher may add it.
				total += len(text)
			}
		}
	}
	hash := strings.TrimPrefix(strings.ToLower(s.SessionHash), fsutil.DigestPrefix)
	switch {
	case total > MaxTotal:
		return errTooLarge
	case strings.TrimSpace(s.NextAction) == "":
		return errors.New("a checkpoint needs next_action: the first thing to do for whoever takes over")
	case len(hash) > maxHash || strings.Trim(hash, "0123456789abcdef-") != "":
		return fmt.Errorf("session_hash must be a hash of at most %d hexadecimal digits", maxHash)
	}
	return nil
}
