package agent

import "encoding/json"

func codexEvent(s *Stream, kind string, line []byte) error {
	switch kind {
	case "item.started", "item.completed":
		return codexItem(s, kind == "item.started", line)
	case "thread.started", "turn.started", "turn.completed", "turn.failed", "error":
		return codexTurn(s, kind, line)
	}
	return nil
}

func codexTurn(s *Stream, kind string, line []byte) error {
	var e struct {
		Thread  string `json:"thread_id"`
		Message string
		Error   struct{ Message string }
		Usage   *struct {
			Input  int64 `json:"input_tokens"`
			Cached int64 `json:"cached_input_tokens"`
			Output int64 `json:"output_tokens"`
		}
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	switch kind {
	case "thread.started", "turn.started":
		s.resume()
		s.setSession(e.Thread)
	case "turn.completed":
		if e.Usage == nil {
			return errIncomplete
		}
		s.result.addTokens(e.Usage.Input, e.Usage.Cached, e.Usage.Output)
		s.end(Completed, "", 0)
	case "turn.failed":
		// Codex gives the HTTP status only inside the message, so it is not recorded.
		s.fail(e.Error.Message, 0)
	case "error":
		// Retries are reported this way too, so the turn may yet complete.
		s.show("error: " + e.Message)
		if s.result.Ending != Failed {
			s.end(CutOff, "the output ended after an error: "+e.Message, 0)
		}
	}
	return nil
}

func codexItem(s *Stream, started bool, line []byte) error {
	var e struct {
		Item struct {
			Type, Text, Command, Message, Server, Tool string
			Changes                                    []struct{ Path string }
		}
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	switch item := e.Item; {
	case started && item.Type == "command_execution":
		s.resume()
		s.show("shell: " + item.Command)
	case started && item.Type == "mcp_tool_call":
		s.show(item.Server + ": " + item.Tool)
	case started:
		s.show(item.Tool)
	case item.Type == "agent_message":
		s.resume()
		s.recordMessage(item.Text)
	case item.Type == "file_change":
		for _, change := range item.Changes {
			s.show("edit: " + change.Path)
		}
	case item.Type == "error": // Successful runs have these too.
		s.show("warning: " + item.Message)
	}
	return nil
}
