package historytest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

type object = map[string]any

// WriteVSCode writes a chat in each of VS Code's two formats for each ending. VS Code is not run:
// the formats follow its source, in chatSessionOperationLog.ts and objectMutationLog.ts. The JSON
// files go in VS Code's folder for Linux, and the JSONL logs in its folder for macOS.
func (h Home) WriteVSCode(tb testing.TB, endings ...Ending) (all []Written) {
	tb.Helper()
	for _, ending := range endings {
		for ext, root := range map[string]string{"json": ".config", "jsonl": "Library/Application Support"} {
			w := Written{"vscode", ending, h.workspace("vscode "+ext, ending)}
			var b [16]byte
			_, _ = rand.Read(b[:])
			id := fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
			storage := filepath.Join(h.Dir, root, "Code/User/workspaceStorage", fmt.Sprintf("%x", b))
			save(tb, filepath.Join(storage, "workspace.json"), "  ", object{"folder": (&url.URL{Scheme: "file", Path: w.Workspace}).String()})
			name := filepath.Join(storage, "chatSessions", id+"."+ext)
			if ext == "json" {
				save(tb, name, "  ", h.chat(id, h.request(Complete), h.request(ending)))
			} else {
				save(tb, name, "", h.log(id, ending)...)
			}
			all = append(all, w)
		}
	}
	return all
}

func (h Home) chat(id string, requests ...object) object {
	return object{"version": 3, "sessionId": id, "creationDate": 1_700_000_000_000, "customTitle": h.Prompt, "requests": append([]object{}, requests...)}
}

func (h Home) request(ending Ending) object {
	call := object{"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "invocationMessage": "touch " + h.ToolInput}
	r := object{
		"requestId": "request_" + string(ending), "message": object{"text": "Look into " + h.Prompt, "parts": []object{}},
		"response": []object{call, {"value": "It was " + h.Reply}}, "modelState": object{"value": 1}, "result": object{"timings": object{"totalElapsed": 9}},
	}
	switch ending {
	case Killed:
		r["modelState"] = object{"value": 0}
		delete(r, "result")
	case Terminated:
		r["modelState"], r["result"] = object{"value": 2}, object{"errorDetails": object{"message": "Canceled"}}
	case Failed:
		r["modelState"], r["result"] = object{"value": 3}, object{"errorDetails": object{"message": "The request failed"}}
	case WithAgent:
		call["subAgentInvocationId"] = "call_1"
	case Complete:
	}
	return r
}

// log returns a chat in the JSONL format, as a list of edits. One request fails, and is replaced
// by a second try.
func (h Home) log(id string, ending Ending) []any {
	last := h.request(ending)
	edits := []any{
		object{"kind": 0, "v": h.chat(id)},
		object{"kind": 1, "k": []any{"inputState", "inputText"}, "v": h.Prompt},
		object{"kind": 2, "k": []any{"requests"}, "v": []object{h.request(Complete), h.request(Failed)}},
		object{"kind": 2, "k": []any{"requests"}, "v": []object{h.request(Killed)}, "i": 1},
		object{"kind": 2, "k": []any{"requests", 1, "response"}, "v": last["response"], "i": 0},
		object{"kind": 3, "k": []any{"customTitle"}},
	}
	if ending == Killed {
		return edits
	}
	return append(edits,
		object{"kind": 1, "k": []any{"requests", 1, "result"}, "v": last["result"]},
		object{"kind": 1, "k": []any{"requests", 1, "modelState"}, "v": last["modelState"]})
}

func save(tb testing.TB, name, indent string, values ...any) {
	tb.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		tb.Fatal(err)
	}
	file, err := os.Create(name)
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	out := json.NewEncoder(file)
	out.SetIndent("", indent)
	for _, v := range values {
		if err := out.Encode(v); err != nil {
			tb.Fatal(err)
		}
	}
}
