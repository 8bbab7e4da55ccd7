package facts

import (
	"bytes"
	"encoding/json"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/internal/agent/catalog"
)

const (
	// Only the first transcriptHead bytes and transcriptRecords records of a file are examined.
	// One record is not enough, because a history may start with bookkeeping.
	transcriptHead    = 4 << 20
	transcriptRecords = 50
)

// transcriptOf returns the name of the agent whose history or event stream a file is. It goes
// by the file's path and by the shape of its first records. It returns "" for any other
// file, including a conversation that was pasted as prose.
func transcriptOf(path string, head []byte) string {
	for _, a := range catalog.All() {
		if a.Sessions != "" && strings.Contains(path, "/"+a.Home+"/"+a.Sessions+"/") && strings.HasSuffix(path, ".jsonl") {
			return a.Title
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
			record, _ := r.(map[string]any)
			for _, a := range catalog.All() {
				if a.IsTranscript != nil && a.IsTranscript(record) {
					return a.Title
				}
			}
		}
	}
	return ""
}
