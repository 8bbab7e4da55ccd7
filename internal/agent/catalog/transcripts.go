package catalog

// A Record is one JSON object from a file that may be a transcript. Each function below checks
// more than the record's type, because webhooks and logs use the same type names.
type Record map[string]any

func (r Record) child(key string) Record {
	child, _ := r[key].(map[string]any)
	return child
}

func (r Record) hasAny(keys ...string) bool {
	for _, key := range keys {
		if _, has := r[key]; has {
			return true
		}
	}
	return false
}

func isClaudeRecord(r Record) bool {
	switch r["type"] {
	case "user", "assistant", "system", "result":
		return r.hasAny("sessionId", "session_id") &&
			(r.hasAny("parentUuid", "uuid", "subtype") || r.child("message").hasAny("role", "content"))
	}
	return false
}

func isCodexRecord(r Record) bool {
	isEvent := r.hasAny("thread_id") || r.child("item").hasAny("type")
	switch r["type"] {
	case "session_meta", "response_item", "turn_context":
		return isEvent || r.hasAny("payload")
	case "thread.started", "item.completed":
		return isEvent
	}
	return false
}

func isCopilotRecord(r Record) bool {
	switch r["type"] {
	case "session.start", "user.message", "assistant.message":
		return r.hasAny("parentId") || r.child("data").hasAny("sessionId", "context", "content")
	}
	return false
}

func isVSCodeRecord(r Record) bool {
	if r.hasAny("kind") {
		r = r.child("v")
	}
	_, isList := r["requests"].([]any)
	return isList && r.hasAny("sessionId") && r.hasAny("version", "creationDate")
}
