package agent

import (
	"cmp"
	"encoding/json"
	"strings"
)

func codexSteps(s *Steps, kind string, line []byte) error {
	switch kind {
	case "thread.started", "turn.started":
		return nil
	case "item.started", "item.updated", "item.completed":
		return codexItemSteps(s, kind, line)
	case "error":
		return s.notes(kind, line)
	case "turn.completed", "turn.failed":
		return s.ending(kind, line)
	}
	return errUnknownEvent
}

func codexItemSteps(s *Steps, kind string, line []byte) error {
	var e struct {
		Item struct {
			ID, Type, Text, Command, Server, Tool, Prompt, Status string
			Output                                                string `json:"aggregated_output"`
			ExitCode                                              int    `json:"exit_code"`
			Arguments                                             json.RawMessage
			Result                                                struct{ Content toolOutput }
			Error                                                 struct{ Message string }
			Changes                                               []struct{ Path, Kind string }
		}
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	item, completed := e.Item, kind == "item.completed"
	// A call may be reported only once it has completed.
	use := func(tool, argument, output string) {
		if _, shown := s.calls[item.ID]; !shown {
			s.call(item.ID, tool, argument)
		}
		if completed {
			s.result(item.ID, cmp.Or(exitFailure(item.ExitCode), failedIf(item.Status != Completed)), output)
		}
	}
	switch item.Type {
	case "agent_message":
		s.step("says", item.Text)
	case "reasoning":
		s.step("thinks", item.Text)
	case "error":
		return s.notes(kind, line)
	case "command_execution":
		use("shell", item.Command, item.Output)
	case "mcp_tool_call":
		use(item.Server+"."+item.Tool, describeArguments(item.Arguments), cmp.Or(item.Error.Message, string(item.Result.Content)))
	case "collab_tool_call":
		use(item.Tool, item.Prompt, "")
	case "file_change":
		var changes []string
		for _, c := range item.Changes {
			changes = append(changes, c.Path+" ("+c.Kind+")")
		}
		use("edit", strings.Join(changes, "\n"), "")
	default:
		return errUnknownEvent
	}
	return nil
}
