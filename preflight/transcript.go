package preflight

import (
	"bytes"
	"encoding/json"
	"slices"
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
func transcriptOf(path string, head []byte) string {
	for _, place := range [][2]string{
		{"/.claude/projects/", "Claude Code"}, {"/.codex/sessions/", "Codex"}, {"/.copilot/session-state/", "Copilot"},
	} {
		if strings.Contains(path, place[0]) && strings.HasSuffix(path, ".jsonl") {
			return place[1]
		}
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), head) // What it could decode is enough.
	if agent := agentOfStream(text); agent != "" {
		return agent
	}
	// The first line may be a banner, or what tail left of a record.
	_, rest, _ := bytes.Cut(text, []byte("\n"))
	return agentOfStream(rest)
}

func agentOfStream(text []byte) string {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for range transcriptRecords {
		var value any
		if decoder.Decode(&value) != nil {
			break
		}
		records, isList := value.([]any)
		if !isList {
			records = []any{value}
		}
		for _, r := range records[:min(len(records), transcriptRecords)] {
			if agent := objectOf(r).agent(); agent != "" {
				return agent
			}
		}
	}
	return ""
}

// An object is a JSON object. Any other value is an empty one.
type object map[string]any

func objectOf(value any) object {
	o, _ := value.(map[string]any)
	return o
}

func (o object) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		_, has := o[key]
		return has
	})
}

// agent asks for more than a record's type, since webhooks and logs use such words too.
func (o object) agent() string {
	switch kind, _ := o["type"].(string); kind {
	case "user", "assistant", "system", "result":
		if o.hasAny("sessionId", "session_id") && (o.hasAny("parentUuid", "uuid", "subtype") || objectOf(o["message"]).hasAny("role", "content")) {
			return "Claude Code"
		}
	case "session_meta", "response_item", "turn_context", "thread.started", "item.completed":
		if o.hasAny("payload") && !strings.Contains(kind, ".") || o.hasAny("thread_id") || objectOf(o["item"]).hasAny("type") {
			return "Codex"
		}
	case "session.start", "user.message", "assistant.message":
		if o.hasAny("parentId") || objectOf(o["data"]).hasAny("sessionId", "context", "content") {
			return "Copilot"
		}
	}
	if o.hasAny("kind") {
		o = objectOf(o["v"])
	}
	if _, isList := o["requests"].([]any); isList && o.hasAny("sessionId") && o.hasAny("version", "creationDate") {
		return "VS Code"
	}
	return ""
}
