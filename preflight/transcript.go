package preflight

import (
	"encoding/json"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// transcriptHead is how much of a file is looked at, and transcriptRecords
	// how many of its records: a history may start with bookkeeping.
	transcriptHead    = 4 << 20
	transcriptRecords = 50
)

// transcriptOf names the agent whose history or event stream a file is, by
// where it lies or by the shape of its first records. It returns "" for any
// other file, and so for a conversation that was pasted as prose.
func transcriptOf(path string, content io.Reader) string {
	for _, place := range [][2]string{
		{"/.claude/projects/", "Claude Code"}, {"/.codex/sessions/", "Codex"},
		{"/.copilot/session-state/", "Copilot"}, {"/chatSessions/", "VS Code"},
	} {
		if strings.Contains(path, place[0]) && strings.Contains(path, ".json") {
			return place[1]
		}
	}
	decoder := json.NewDecoder(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	for range transcriptRecords {
		var value any
		if decoder.Decode(&value) != nil {
			break
		}
		if agent := recordOf(value); agent != "" {
			return agent
		}
	}
	return ""
}

func recordOf(value any) string {
	if list, ok := value.([]any); ok {
		for _, item := range list[:min(len(list), transcriptRecords)] {
			if agent := recordOf(item); agent != "" {
				return agent
			}
		}
	}
	record, _ := value.(map[string]any)
	kind, _ := record["type"].(string)
	has := func(a, b string) bool {
		_, hasA := record[a]
		_, hasB := record[b]
		return hasA && hasB
	}
	switch kind {
	case "user", "assistant", "system", "result":
		if has("sessionId", "message") || has("sessionId", "parentUuid") || has("session_id", "message") || has("session_id", "subtype") {
			return "Claude Code"
		}
	case "session_meta", "response_item", "turn_context", "thread.started", "item.completed":
		if has("type", "payload") || has("type", "thread_id") || has("type", "item") {
			return "Codex"
		}
	case "session.start", "user.message", "assistant.message":
		if has("type", "data") {
			return "Copilot"
		}
	}
	switch {
	case has("sessionId", "requests"):
		return "VS Code"
	case has("kind", "v"):
		return recordOf(record["v"])
	}
	return ""
}
