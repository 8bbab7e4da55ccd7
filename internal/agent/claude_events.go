package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

func claudeEvent(s *Stream, kind string, line []byte) error {
	switch kind {
	case "system":
		return claudeSystem(s, line)
	case "assistant":
		return claudeMessage(s, line)
	case "result":
		return claudeResult(s, line)
	}
	return nil
}

func claudeSystem(s *Stream, line []byte) error {
	var e struct {
		Subtype      string
		Session      string `json:"session_id"`
		Attempt      int
		Status       int                                `json:"error_status"`
		Servers      []struct{ Name, Status string }    `json:"mcp_servers"`
		PluginErrors []struct{ Plugin, Message string } `json:"plugin_errors"`
		Hook         string                             `json:"hook_name"`
		Outcome      string
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	switch e.Subtype {
	case "init":
		// A background sub-agent causes a second init event, followed by a second result.
		s.resume()
		s.setSession(e.Session)
		for _, server := range e.Servers {
			s.showServerStatus(server.Name, server.Status, "")
		}
		for _, problem := range e.PluginErrors {
			s.show("plugin " + problem.Plugin + ": " + problem.Message)
		}
	case "hook_response":
		if e.Outcome != "success" {
			s.show("hook " + e.Hook + ": " + e.Outcome)
		}
	case "api_retry":
		why := "no answer"
		if e.Status != 0 {
			why = fmt.Sprint("status ", e.Status)
		}
		s.show(fmt.Sprintf("retry %d after %s", e.Attempt, why))
	}
	return nil
}

func claudeMessage(s *Stream, line []byte) error {
	var e struct {
		Parent  string `json:"parent_tool_use_id"`
		Message struct {
			Model   string
			Content []struct {
				Type, Text, Name string
				Input            json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	if e.Parent == "" {
		s.resume()
	}
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "tool_use":
			s.showToolCall(block.Name, block.Input)
		case block.Type != "text" || e.Message.Model == "<synthetic>":
			// A synthetic message is the CLI's own report of an error, which the result event
			// repeats.
		case e.Parent == "":
			s.recordMessage(block.Text)
		default:
			s.show("sub-agent: " + block.Text)
		}
	}
	return nil
}

func claudeResult(s *Stream, line []byte) error {
	var e struct {
		Subtype, Result string
		Errors          []string
		IsError         *bool    `json:"is_error"`
		Reason          string   `json:"terminal_reason"`
		Status          int      `json:"api_error_status"`
		Session         string   `json:"session_id"`
		Cost            *float64 `json:"total_cost_usd"`
		// Unlike "usage", this includes sub-agents.
		ModelUsage map[string]struct{ InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int64 }
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	if e.IsError == nil {
		return errIncomplete
	}
	s.setSession(e.Session)
	// Each result repeats the totals so far.
	s.result = Result{Session: s.result.Session, Final: s.result.Final}
	if e.Cost != nil && *e.Cost >= 0 {
		s.result.CostUSD = e.Cost
	}
	for _, u := range e.ModelUsage {
		s.result.addTokens(u.InputTokens, 0, u.OutputTokens)
		s.result.addTokens(u.CacheReadInputTokens, u.CacheReadInputTokens, 0)
		s.result.addTokens(u.CacheCreationInputTokens, 0, 0)
	}
	switch {
	case *e.IsError || e.Subtype != "success": // The subtype stays "success" when the API fails.
		s.fail(cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Reason, e.Subtype), e.Status)
	case e.Reason != "completed":
		s.fail("the turn did not run to its end: "+cmp.Or(e.Reason, e.Result), e.Status)
	default:
		s.end(Completed, "", 0)
	}
	return nil
}
