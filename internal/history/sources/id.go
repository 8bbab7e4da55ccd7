package sources

import (
	"strings"

	"agentflow/internal/run/runid"
)

// Ids are stored in the index, so each must have a fixed form that cannot carry a session's text.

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

// uuid returns s if it is a UUID, and otherwise "".
func uuid(s string) string {
	if isUUID(s) {
		return s
	}
	return ""
}

// agentID returns the ID in agent-ID or agent-LABEL-ID, or "". It drops the label, which a model
// may have chosen.
func agentID(name string) string {
	id := name[strings.LastIndexByte(name, '-')+1:]
	if !strings.HasPrefix(name, "agent-") || len(id) < 6 || len(id) > 32 || !isHex(id) {
		return ""
	}
	return id
}

// runID returns name if it is a run's ID, and otherwise "". It is stricter than runid.Valid about
// the random part.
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
