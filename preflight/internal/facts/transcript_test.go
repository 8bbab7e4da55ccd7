package facts

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentflow/internal/testkit/treetest"
)

const claudeHistory = `{"type":"queue-operation","operation":"enqueue"}
{"type":"user","uuid":"u1","parentUuid":null,"sessionId":"s1","cwd":"/p","message":{"role":"user","content":"fix it"}}
`

var transcripts = map[string][]string{
	"Claude Code": {
		claudeHistory,
		`{"type":"assistant","isSidechain":true,"sessionId":"s1","message":{"role":"assistant","content":[]}}`,
		`{"type":"system","subtype":"init","session_id":"s1","tools":["Bash"]}`,
		"[\n  {\n    \"type\": \"result\",\n    \"subtype\": \"success\",\n    \"session_id\": \"s1\"\n  }\n]",
	},
	"Codex": {
		`{"timestamp":"2026-01-01T00:00:00Z","ordinal":0,"type":"session_meta","payload":{"id":"t1","cwd":"/p","cli_version":"1"}}`,
		`{"type":"thread.started","thread_id":"t1"}` + "\n" + `{"type":"turn.started"}`,
		`{"type":"turn.started"}` + "\n" + `{"type":"item.completed","item":{"id":"i1","type":"agent_message","text":"done"}}`,
	},
	"Copilot": {
		`{"type":"session.start","data":{"context":{"cwd":"/p"}},"id":"e1","parentId":null,"timestamp":"2026-01-01T00:00:00Z"}`,
		`{"type":"session.tools_updated","data":{}}` + "\n" + `{"type":"user.message","data":{"content":"fix it"}}`,
	},
	"VS Code": {
		"{\n  \"version\": 3,\n  \"sessionId\": \"s1\",\n  \"creationDate\": 1,\n  \"requests\": [{\"modelState\": {\"value\": 1}}]\n}",
		`{"kind":0,"v":{"version":3,"sessionId":"s1","requests":[]}}` + "\n" + `{"kind":2,"k":["requests"],"v":[{}]}`,
	},
}

var ordinary = map[string]string{
	"nothing":         "",
	"a package":       `{"name":"app","version":"1.0.0","type":"module"}`,
	"a schema":        `{"type":["object","null"],"properties":{"sessionId":{},"message":{}}}`,
	"values":          "1 null \"type\" [[],{}]",
	"accounts":        `[{"type":"user","name":"a"},{"type":"system","message":"up"}]`,
	"a web log":       `{"type":"user","sessionId":"s1","message":"logged in"}` + "\n" + `{"sessionId":"s1","version":2,"requests":41}`,
	"webhooks":        `{"type":"item.completed","item":{"title":"milk"}}{"type":"session.start","id":"1","data":{"plan":"free"}}`,
	"a quoted record": "# Format\n\nA history looks like this:\n\n" + claudeHistory,
}

func TestTranscriptsAreRecognised(t *testing.T) {
	for agent, texts := range transcripts {
		for _, text := range texts {
			wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			treetest.Must(t, err)
			for _, form := range []string{
				text, wide, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), "a banner\n" + text, text + "\n" + `{"type":"cut of`,
			} {
				if got := transcriptOf("/p/notes.txt", []byte(form)); got != agent {
					t.Errorf("got %q, want %q, for %q", got, agent, form)
				}
			}
		}
	}
}

func TestOrdinaryFilesAreNotTranscripts(t *testing.T) {
	for name, text := range ordinary {
		if got := transcriptOf("/p/data.jsonl", []byte(text)); got != "" {
			t.Errorf("%s was taken for a transcript of %s", name, got)
		}
	}
}

func TestTranscriptsByPlace(t *testing.T) {
	for path, want := range map[string]string{
		"/h/.claude/projects/-p/s1.jsonl": "Claude Code", "/h/.codex/sessions/2026/01/01/rollout-1.jsonl": "Codex",
		"/h/.copilot/session-state/s1/events.jsonl": "Copilot", "/h/.claude/projects/-p/memory/a.md": "", "/p/src/chatSessions/schema.json": "",
	} {
		if got := transcriptOf(path, nil); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func FuzzTranscriptOf(f *testing.F) {
	for _, texts := range transcripts {
		for _, text := range texts {
			f.Add(text)
		}
	}
	for _, text := range ordinary {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := transcriptOf("", []byte(text))
		if got != "" && (transcripts[got] == nil || !slices.Contains([]byte(text), '{')) {
			t.Fatalf("got %q", got)
		}
		if got := transcriptOf("", []byte(claudeHistory+text)); got != "Claude Code" {
			t.Fatalf("what follows a history made it %q", got)
		}
	})
}
