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
	// MaxItems bounds a list.
	MaxItems = 100
	// MaxTotal bounds the bytes of all texts together.
	MaxTotal = 8000
	maxHash  = 128
)

// A State is what a worker wants whoever takes over to know.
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

// A List may be written as one string.
type List []string

// UnmarshalJSON reads a list of strings, or one.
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

// A Field is one part of a State, under its name in JSON.
type Field struct {
	Name  string
	Texts []string
}

// Fields lists all of s.
func (s State) Fields() []Field {
	return []Field{
		{"task", []string{s.Task}}, {"phase", []string{s.Phase}}, {"next_action", []string{s.NextAction}},
		{"completed_evidence", s.CompletedEvidence}, {"blocker", []string{s.Blocker}}, {"changed_files", s.ChangedFiles},
		{"last_check", []string{s.LastCheck}}, {"remaining_risk", []string{s.RemainingRisk}}, {"session_hash", []string{s.SessionHash}},
	}
}

var errTooLarge = fmt.Errorf("a checkpoint's texts have at most %d bytes together; leave out logs and transcripts", MaxTotal)

// Admit returns s as it may be stored on task, or says why it may not be.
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
	// Lines of a log are no better for being passed one by one.
	return s, with.Check("completed_evidence", strings.Join(s.CompletedEvidence, "\n"))
}

// printable spells out control characters now, so that what is measured and
// screened is what will be stored.
func (s State) printable() State {
	clean := func(text string) string { return ui.Text(strings.TrimSpace(text)) }
	for _, text := range []*string{&s.Task, &s.Phase, &s.NextAction, &s.Blocker, &s.LastCheck, &s.RemainingRisk, &s.SessionHash} {
		*text = clean(*text)
	}
	for _, list := range []*List{&s.CompletedEvidence, &s.ChangedFiles} {
		var kept List
		for _, text := range *list {
			text = clean(text)
			if text != "" {
				kept = append(kept, text)
			}
		}
		*list = kept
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
			if f.Name != "task" { // The launcher may add it.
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
