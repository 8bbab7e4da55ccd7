package agent

import (
	"encoding/json"
)

func claudeSteps(s *Steps, kind string, line []byte) error {
	switch kind {
	case "assistant", "user":
		return claudeMessageSteps(s, kind, line)
	case "system":
		return claudeSystemSteps(s, line)
	case "result":
		return s.ending(kind, line)
	}
	return errUnknownEvent
}

func claudeSystemSteps(s *Steps, line []byte) error {
	var e struct{ Subtype, Model string }
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	switch e.Subtype {
	case "init":
		s.step("started", e.Model)
		return s.notes("system", line)
	case "hook_started", "hook_response", "api_retry":
		return s.notes("system", line)
	case "task_started", "task_progress", "task_updated", "background_tasks_changed":
		return nil // The call that started the background task is a step, and so is its end.
	case "task_notification":
		var end struct{ Status, Summary string }
		err := json.Unmarshal(line, &end)
		s.step("note", "background task "+end.Status+"\n"+abridged(end.Summary))
		return err
	case "model_fallback":
		var fallback struct{ Content string }
		err := json.Unmarshal(line, &fallback)
		s.step("note", fallback.Content)
		return err
	}
	return errUnknownEvent
}

func claudeMessageSteps(s *Steps, kind string, line []byte) (err error) {
	var e struct {
		Parent  string `json:"parent_tool_use_id"`
		Message struct {
			Model   string
			Content json.RawMessage
		}
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	s.fromSubAgent(e.Parent)
	label := "says"
	if kind == "user" {
		label = "is told"
	} else if e.Message.Model == "<synthetic>" {
		label = "error"
	}
	var text string
	if json.Unmarshal(e.Message.Content, &text) == nil {
		s.step(label, text)
		return nil
	}
	var blocks []struct {
		Type, ID, Name, Text, Thinking string
		Input                          json.RawMessage
		Call                           string `json:"tool_use_id"`
		Failed                         bool   `json:"is_error"`
		Content                        toolOutput
	}
	if err := json.Unmarshal(e.Message.Content, &blocks); err != nil {
		return err
	}
	for _, b := range blocks {
		switch b.Type {
		case "text":
			s.step(label, b.Text)
		case "thinking", "redacted_thinking":
			s.step("thinks", b.Thinking)
		case "tool_use":
			s.call(b.ID, b.Name, describeArguments(b.Input))
		case "tool_result":
			s.result(b.Call, failedIf(b.Failed), string(b.Content))
		default:
			err = errUnknownEvent
		}
	}
	return err
}
