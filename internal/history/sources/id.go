package sources

import (
	"strings"

	"agentflow/internal/run/runid"
)

// Ids reach the index, so each must have a form that has no room for words.

const uuidLength = 36

func isUUID(s string) bool {
	return len(s) == uuidLength && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' &&
		isHex(s[:8]) && isHex(s[9:13]) && isHex(s[14:18]) && isHex(s[19:23]) && isHex(s[24:])
}

func isHex(s string) bool {
	for _, c := range []byte(s) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') && (c < 'A' || c > 'F') {
			return false
		}
	}
	return true
}

// uuid returns s if it is one, and else "".
func uuid(s string) string {
	if isUUID(s) {
		return s
	}
	return ""
}

// agentID takes the digits from agent-ID or agent-LABEL-ID. A model may have chosen the label.
func agentID(name string) string {
	id := name[strings.LastIndexByte(name, '-')+1:]
	if !strings.HasPrefix(name, "agent-") || len(id) < 6 || len(id) > 32 || !isHex(id) {
		return ""
	}
	return id
}

// runID is stricter than record.IsID about the random part.
func runID(name string) string {
	if !runid.Valid(name) || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return ""
	}
	return name
}

func locator(provider, id string) string {
	if id == "" {
		return ""
	}
	return provider + ":" + id
}
