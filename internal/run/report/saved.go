package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/redact"
	"agentflow/internal/run/runid"
)

// Heading is the first line of a comment that holds a checkpoint.
const Heading = "agentflow checkpoint, in the worker's own words:"

const savedVersion = 1

// A Saved is a checkpoint that a launcher accepted, as the run's journal and the task store it.
type Saved struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	// Number counts the run's checkpoints, from 1.
	Number int `json:"number"`
	State
}

// Save returns s as the checkpoint with this number in the run. s must be a result of Admit.
func (s State) Save(run string, number int) Saved { return Saved{savedVersion, run, number, s} }

// Comment returns the checkpoint as the text of a comment on the task.
func (s Saved) Comment() string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(s) // Strings and numbers always encode.
	return Heading + "\n" + strings.TrimSpace(b.String())
}

// ParseComment parses the text that Comment returns. Anyone can write a comment, so the checkpoint
// must pass the same validation as one that a worker sends.
func ParseComment(text, task string, with redact.Filter) (Saved, error) {
	body, ok := strings.CutPrefix(text, Heading)
	if !ok || len(body) > maxMessage {
		return Saved{}, errors.New("it is not in the form of a checkpoint")
	}
	var s Saved
	_ = json.Unmarshal([]byte(body), &s) // Only the version is wanted yet.
	if s.Version > savedVersion {
		return Saved{}, fmt.Errorf("it has version %d, and this agentflow reads version %d", s.Version, savedVersion)
	}
	if err := decodeWhole(body, &s); err != nil {
		return Saved{}, errors.New(with.Redact(err.Error()))
	}
	if s.Version != savedVersion || !runid.Valid(s.Run) || strings.Trim(s.Run, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return Saved{}, errors.New("it names no version, or no run")
	}
	var err error
	if s.State, err = s.Admit(task, with); err != nil {
		return Saved{}, err
	}
	return s, nil
}
