package sources

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const (
	idA = "aaaaaaaa-1111-4111-8111-111111111111"
	idB = "bbbbbbbb-2222-4222-8222-222222222222"

	asked    = `{"type":"user","cwd":"/w","message":{"content":"go"}}` + "\n"
	answered = `{"message":{"content":[{"text":"a \"stop_reason\": \\"}],"stop_reason":"end_turn"},"type":"assistant","cwd":"/w/sub"}` + "\n"

	codexTurn = `{"type":"event_msg","payload":{"type":"task_started"}}` + "\n"
	codexDone = `{"type":"event_msg","payload":{"type":"task_complete","error":null}}` + "\n"
	runStart  = `{"version":1,"event":"started","data":{"workspace":"/w"}}` + "\n"
	chatStart = `{"kind":0,"v":{"version":3,"requests":[{"modelState":{"value":1}},{"modelState":{"value":0}}]}}` + "\n"
)

func copilotEvents(kinds ...string) string {
	return `{"type":"` + strings.Join(kinds, `"}`+"\n"+`{"type":"`) + `"}` + "\n"
}

// scanText reads content as a provider's file; "json" is VS Code's older format.
func scanText(provider string, content io.Reader) Session {
	s := Session{File: File{Provider: provider, ID: idA, Path: "/absent/chatSessions/x.jsonl"}, State: Unknown}
	if provider == "json" {
		s.Provider, s.Path = VSCode, "/absent/chatSessions/x.json"
	}
	s.read(content)
	return s
}

var contents = []struct{ name, provider, text, want string }{
	{"the first folder counts", Claude, asked + answered, "complete /w"},
	{"a BOM, CRLF and blank lines", Claude, "\ufeff" + strings.ReplaceAll(asked+"\n"+answered, "\n", "\r\n"), "complete /w"},
	{"no last newline", Claude, asked + strings.TrimSpace(answered), "complete /w"},
	{"a second question", Claude, asked + answered + asked, "cut-off /w"},
	{"a local command", Claude, asked + answered + `{"type":"user","message":{"content":"<command-name>/exit"}}`, "complete /w"},
	{"killed, opened and closed", Claude, asked + `{"type":"assistant","message":{"model":"<synthetic>","stop_reason":"stop_sequence"}}`, "cut-off /w"},
	{"an error that the CLI words", Claude, asked + `{"type":"assistant","isApiErrorMessage":true,"message":{"model":"<synthetic>"}}`, "failed /w"},
	{"a sub-agent in the same file", Claude, asked + strings.Replace(answered, "{", `{"isSidechain":true,`, 1), "cut-off /w"},
	{"an error, then success", Claude, asked + `{"type":"assistant","isApiErrorMessage":true}` + "\n" + answered, "complete /w"},
	{"half a last line", Claude, asked + answered + asked[:30], "cut-off /w torn"},
	{"an end that lacks its brace", Claude, asked + answered[:len(answered)-2], "cut-off /w torn"},
	{"half a line, and then more", Claude, asked + asked[:12] + "\n" + answered, "complete /w damaged"},
	{"a damaged end is no end", Claude, asked + strings.TrimSpace(answered) + "x\n", "cut-off /w damaged"},
	{"an unknown type", Claude, asked + `{"type":"novel"}` + "\n" + answered, "complete /w unknown-record"},
	{"fields of other types", Claude, `{"cwd":[1],"message":"x","isMeta":{},"type":"user"}`, "cut-off"},
	{"an escaped folder", Claude, `{"type":"user","cwd":"\/a \"\u00e9\"/"}`, `cut-off /a "é"`},
	{"a relative folder", Claude, `{"type":"user","cwd":"w"}`, "cut-off"},
	{"deep nesting", Claude, `{"a":` + strings.Repeat("[", 1<<16) + strings.Repeat("]", 1<<16) + `,"type":"user"}`, "cut-off"},
	{"empty", Claude, "", "unknown"},
	{"not JSON", Claude, "\x00\x01\n[1]\n", "unknown damaged"},

	{"recovery closes its task", Agentflow, runStart + `{"version":1,"event":"recovered","data":{"status":"closed"}}`, "complete /w"},
	{"recovery only blocks it", Agentflow, runStart + `{"version":1,"event":"recovered","data":{"status":"blocked"}}`, "cut-off /w"},

	{"a second turn", Codex, codexTurn + codexDone + codexTurn, "cut-off"},
	{"a null error", Codex, codexTurn + codexDone, "complete"},
	{"a parent", Codex, `{"type":"session_meta","payload":{"source":{"subagent":{"thread_spawn":{"parent_thread_id":"` + idB + `"}}}}}`, "unknown codex:" + idB},
	{"words as a parent", Codex, `{"type":"session_meta","payload":{"parent_thread_id":"secret-words-that-are-just-as-long-x"}}`, "unknown"},
	{"a fork", Codex, `{"type":"session_meta","payload":{"cwd":"/w","forked_from_id":"` + idB + `"}}` + "\n" + `{"type":"session_meta","payload":{"cwd":"/x"}}`, "unknown /w codex:" + idB},
	{"an unknown type", Codex, codexTurn + `{"type":"novel"}` + "\n" + codexDone, "complete unknown-record"},

	{"an error, then success", Copilot, copilotEvents("user.message", "session.error", "user.message", "session.shutdown"), "complete"},
	{"killed, opened and closed", Copilot, copilotEvents("user.message", "session.resume", "session.shutdown"), "cut-off"},
	{"complete, opened and closed", Copilot, copilotEvents("user.message", "session.shutdown", "session.resume", "session.shutdown"), "complete"},
	{"a sub-agent's error", Copilot, copilotEvents("user.message", `session.error","agentId":"a`, "session.shutdown"), "complete"},
	{"an unknown type", Copilot, copilotEvents("user.message", "novel.thing", "session.shutdown"), "complete unknown-record"},

	{"pending", VSCode, chatStart, "cut-off"},
	{"the value before its path", VSCode, chatStart + `{"v":{"value":3},"k":["requests",1,"modelState"],"kind":1}`, "failed"},
	{"a deeper path", VSCode, chatStart + `{"kind":1,"k":["requests",1,"modelState","value"],"v":1}`, "complete"},
	{"an earlier turn", VSCode, chatStart + `{"kind":1,"k":["requests",0,"modelState"],"v":{"value":3}}`, "cut-off"},
	{"a turn replaced", VSCode, chatStart + `{"kind":1,"k":["requests",1],"v":{"modelState":{"value":1}}}`, "complete"},
	{"a turn removed", VSCode, chatStart + `{"kind":2,"k":["requests"],"i":1}`, "complete"},
	{"a queued request", VSCode, chatStart + `{"kind":2,"k":["pendingRequests"],"v":[{"modelState":{"value":1}}]}`, "cut-off"},
	{"no such turn", VSCode, chatStart + `{"kind":1,"k":["requests",2,"modelState"],"v":{"value":1}}`, "cut-off unknown-record"},
	{"an unknown kind", VSCode, chatStart + `{"kind":9}`, "cut-off unknown-record"},
	{"an unknown state", VSCode, chatStart + `{"kind":1,"k":["requests",1,"modelState"],"v":{"value":257}}`, "unknown"},
	{"an old answer", "json", "{\n\"requests\": [\n{\"result\": {}, \"isCanceled\": false}]\n}\n", "complete"},
	{"an old failure", "json", `{"requests":[{"result":{"errorDetails":{}}}]}`, "failed"},
	{"an old cancellation", "json", `{"requests":[{"result":{"errorDetails":{}},"isCanceled":true}]}`, "cut-off"},
	{"half a file", "json", `{"requests":[{"result":{}}],` + "\n", "cut-off torn"},
	{"a later version", "json", `{"version":4,"requests":[{"result":{}}]}`, "unknown unknown-record"},

	{"dead", Agentflow, runStart + `{"version":1,"event":"recovered","data":{"state":"done"}}`, "cut-off /w"},
	{"done", Agentflow, runStart + `{"version":1,"event":"ended","data":{"state":"done"}}`, "complete /w"},
	{"refused", Agentflow, runStart + `{"version":1,"event":"ended","data":{"state":"refused"}}`, "failed /w"},
	{"stopped", Agentflow, runStart + `{"version":1,"event":"ended","data":{"state":"stopped"}}`, "cut-off /w"},
	{"a later version", Agentflow, runStart + `{"version":2,"event":"ended","data":{"state":"done"}}`, "cut-off /w unknown-record"},
}

func brief(s Session) string {
	return strings.Join(strings.Fields(fmt.Sprint(s.State, " ", s.Workspace, " ", s.Parent, " ", strings.Trim(fmt.Sprint(s.Marks), "[]"))), " ")
}

func TestContents(t *testing.T) {
	for _, c := range contents {
		if got := brief(scanText(c.provider, strings.NewReader(c.text))); got != c.want {
			t.Errorf("%s, %s: got %q, want %q", c.provider, c.name, got, c.want)
		}
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestAHugeLineTakesNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s := scanText(Claude, io.MultiReader(
		strings.NewReader(asked+`{"type":"user","message":{"content":"`), io.LimitReader(endless('x'), 100<<20), strings.NewReader("\"}}\n"+answered)))
	runtime.ReadMemStats(&after)
	if got, used := brief(s), after.TotalAlloc-before.TotalAlloc; got != "complete /w long-line" || used > 4<<20 {
		t.Errorf("got %q with %d bytes", got, used)
	}
}

func TestTooManyTurns(t *testing.T) {
	for turns, want := range map[int]string{maxTurns: "complete", maxTurns + 1: "unknown unknown-record"} {
		text := `{"requests":[` + strings.Repeat(`{},`, turns-1) + `{"result":{}}]}`
		if got := brief(scanText("json", strings.NewReader(text))); got != want {
			t.Errorf("%d turns: got %q, want %q", turns, got, want)
		}
	}
}

func TestAFailedReadGivesNoFingerprint(t *testing.T) {
	s := scanText(Claude, io.MultiReader(strings.NewReader(asked+answered), iotest.ErrReader(io.ErrClosedPipe)))
	if brief(s) != "unknown unreadable" || s.Fingerprint != "" {
		t.Errorf("got %+v", s)
	}
}

// Whatever the content, it is hashed whole, none of it gets out, and where the buffer ends makes no difference.
func FuzzScan(f *testing.F) {
	for _, c := range contents {
		if len(c.text) < 1000 {
			f.Add([]byte(c.text))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, provider := range append(Providers(), "json") {
			s := scanText(provider, bytes.NewReader(text))
			if s.Fingerprint != fmt.Sprintf("%x", sha256.Sum256(text)) || s.Parent != locator(Codex, uuid(strings.TrimPrefix(s.Parent, "codex:"))) {
				t.Fatalf("%s: got %+v", provider, s)
			}
			pieces := Session{File: s.File, State: Unknown}
			reader, _ := formatOf(s.Provider)
			reader.read(&pieces, &decoder{in: bufio.NewReaderSize(bytes.NewReader(text), 16), mark: pieces.mark})
			if slices.Contains(s.Marks, Torn) {
				pieces.State = s.State
			}
			if brief(pieces) != brief(s) {
				t.Fatalf("%s: got %q at once, and %q in pieces", provider, brief(s), brief(pieces))
			}
		}
	})
}

// The decoder agrees with encoding/json on what that accepts, and takes no part of a record for the whole.
func FuzzDecoder(f *testing.F) {
	for _, value := range []string{`"a\\\\\\\"b\\"`, `[1,{"k":"]}"},-2.5E+3]`, `null`, `"\ud83d\ude00 é"`, `{"k":{"k":"x"}}`} {
		f.Add(value, uint8(3))
	}
	f.Fuzz(func(t *testing.T, value string, pad uint8) {
		if !json.Valid([]byte(value)) || len(value) > 1000 {
			return
		}
		var want string
		_ = json.Unmarshal([]byte(value), &want)
		record := strings.Repeat(" ", int(pad%16)) + `{"skipped":` + value + `,"k":` + value + `,"last":"end"}`
		decode := func(text string) (got []string) {
			d := decoder{in: bufio.NewReaderSize(strings.NewReader(text), 16), whole: true, mark: func(m Mark) { got = append(got, string(m)) }}
			var texts []string
			d.records(func() {
				for key := range d.fields() {
					if string(key) != "skipped" {
						texts = append(texts, d.text())
					}
				}
			}, func() { got = texts })
			return got
		}
		if got := decode(record); !reflect.DeepEqual(got, []string{want, "end"}) {
			t.Fatalf("%s: got %q", record, got)
		}
		for end := int(pad%16) + 1; end < len(record); end++ {
			if got := decode(record[:end]); !reflect.DeepEqual(got, []string{"torn"}) {
				t.Fatalf("%s: got %q", record[:end], got)
			}
		}
	})
}
