package agent

import (
	"cmp"
	"encoding/json"
)

func copilotSteps(s *Steps, kind string, line []byte) error {
	switch kind {
	case "user.message", "assistant.message", "assistant.reasoning", "tool.execution_start", "tool.execution_complete":
		return copilotTurnSteps(s, kind, line)
	case "assistant.turn_retry", "session.warning", "session.error", "session.mcp_servers_loaded":
		return s.notes(kind, line)
	case "abort":
		s.step("note", "the turn was aborted")
		return nil
	case "result":
		return s.ending(kind, line)
	// These are parts of a step that a later event gives whole.
	case "assistant.message_start", "assistant.message_delta", "assistant.reasoning_delta", "assistant.tool_call_delta",
		"tool.shell_output", "tool.execution_partial_result", "model.call_failure", "agent.interrupted":
		return nil
	// These are the CLI's bookkeeping.
	case "assistant.turn_start", "assistant.turn_end", "assistant.idle", "model.call_start", "model.call_finished", "model.call_final_result",
		"session.info", "session.skills_loaded", "session.tools_updated", "session.background_tasks_changed",
		"session.mcp_server_status_changed", "session.mcp_server_tools_loaded",
		"subagent.started", "subagent.selected", "subagent.configured", "subagent.completed":
		return nil
	}
	return errUnknownEvent
}

func copilotTurnSteps(s *Steps, kind string, line []byte) error {
	var e struct {
		AgentID string // Set for a sub-agent.
		Data    struct {
			Content, ToolCallID, ToolName string
			Arguments                     json.RawMessage
			Success                       bool
			ShellExecution                struct{ ExitCode int }
			Result                        struct{ Content string }
			Error                         struct{ Message string }
		}
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	s.fromSubAgent(e.AgentID)
	switch d := e.Data; kind {
	case "user.message":
		s.step("is told", abridged(d.Content))
	case "assistant.message":
		s.step("says", d.Content)
	case "assistant.reasoning":
		s.step("thinks", d.Content)
	case "tool.execution_start":
		s.call(d.ToolCallID, d.ToolName, describeArguments(d.Arguments))
	case "tool.execution_complete":
		s.result(d.ToolCallID, cmp.Or(exitFailure(d.ShellExecution.ExitCode), failedIf(!d.Success)), cmp.Or(d.Error.Message, d.Result.Content))
	}
	return nil
}
