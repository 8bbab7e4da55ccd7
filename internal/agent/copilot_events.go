package agent

import (
	"encoding/json"
	"fmt"
	"os"
)

func copilotEvent(s *Stream, kind string, line []byte) error {
	switch kind {
	case "result":
		return copilotResult(s, line)
	case "assistant.turn_start", "assistant.message", "assistant.turn_retry", "tool.execution_start", "session.warning", "session.error", "abort":
		return copilotStep(s, kind, line)
	case "session.mcp_servers_loaded":
		return copilotServersLoaded(s, line)
	}
	return nil
}

func copilotServersLoaded(s *Stream, line []byte) error {
	var e struct {
		Data struct {
			Servers []struct{ Name, Status, Error string }
		}
	}
	err := json.Unmarshal(line, &e)
	for _, server := range e.Data.Servers {
		if server.Status != "disabled" {
			s.showServerStatus(server.Name, server.Status, server.Error)
		}
	}
	return err
}

func copilotStep(s *Stream, kind string, line []byte) error {
	var e struct {
		AgentID string // Set for a sub-agent.
		Data    struct {
			Content, Message, Reason, ToolName string
			Arguments                          json.RawMessage
			StatusCode                         int
		}
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	switch data := e.Data; {
	case kind == "tool.execution_start":
		s.showToolCall(data.ToolName, data.Arguments)
	case kind == "assistant.turn_retry":
		s.show("retry after " + data.Reason)
	case kind == "session.warning":
		s.show("warning: " + data.Message)
	case e.AgentID != "":
		if text := data.Content + data.Message; text != "" {
			s.show("sub-agent: " + text)
		}
	case kind == "session.error":
		s.errorPending = true
		s.fail(data.Message, data.StatusCode)
	case kind == "abort":
		s.errorPending = true
		s.end(CutOff, "the turn was aborted", 0)
	case kind == "assistant.message":
		s.errorPending = false
		s.resume()
		s.recordMessage(data.Content)
	case !s.errorPending:
		s.resume()
	}
	return nil
}

func copilotResult(s *Stream, line []byte) error {
	var e struct {
		SessionID string
		ExitCode  *int
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	if e.ExitCode == nil {
		return errIncomplete
	}
	s.setSession(e.SessionID)
	switch {
	case s.errorPending:
	case *e.ExitCode != 0:
		s.fail(fmt.Sprint("the closing event has exit code ", *e.ExitCode), 0)
	default:
		s.end(Completed, "", 0)
	}
	return nil
}

// copilotUsageFile, in State, is the only place where Copilot reports tokens.
const copilotUsageFile = "usage.json"

// copilotUsage reads the token counts from Copilot's usage file. It leaves them at zero if the
// file is missing, as it is after a kill. The worker could have replaced the file with a link, so
// links that lead out of state are not followed.
func copilotUsage(state string, r *Result) {
	root, err := os.OpenRoot(state)
	if err != nil {
		return
	}
	defer root.Close()
	var file struct {
		ModelMetrics map[string]struct {
			Usage struct{ InputTokens, OutputTokens, CacheReadTokens int64 }
		}
	}
	if readJSON(root.OpenFile, copilotUsageFile, &file) != nil {
		return
	}
	r.InputTokens, r.CachedTokens, r.OutputTokens = 0, 0, 0
	for _, m := range file.ModelMetrics {
		r.addTokens(m.Usage.InputTokens, m.Usage.CacheReadTokens, m.Usage.OutputTokens)
	}
}
