package agent

import (
	"slices"
	"strings"
	"testing"
	"unicode"
)

func stepsOf(t testing.TB, name, log string, chunk int) string {
	var out strings.Builder
	s := adapter(t, name).NewSteps(&out, "[check] ")
	for piece := range slices.Chunk([]byte(log), chunk) {
		_, err := s.Write(piece)
		check(t, err)
	}
	check(t, s.Flush())
	return out.String()
}

const oneNotShown = "not shown: 1 of the events, which repeat a step or are the CLI's bookkeeping; see them with --raw\n"

// The events have the shapes that the CLIs print, without the fields that are not read.
func stepCases() []struct{ provider, log, want string } {
	return []struct{ provider, log, want string }{
		{"claude", `{"type":"system","subtype":"init","model":"m","mcp_servers":[{"name":"db","status":"failed"}]}
{"type":"system","subtype":"hook_started"}
{"type":"system","subtype":"api_retry","attempt":1,"error_status":500,"error":"server_error"}
{"type":"assistant","message":{"content":[{"id":"a","input":{"command":"ls"},"name":"Bash","type":"tool_use"},{"id":"b","input":{"n":1},"name":"Count","type":"tool_use"}]}}
{"type":"user","message":{"content":[{"tool_use_id":"b","type":"tool_result","content":[{"type":"text","text":"1"},{"type":"image"}]}]}}
{"type":"user","message":{"content":[{"type":"tool_result","content":"Exit code 3\nbad","is_error":true,"tool_use_id":"a"}]}}
{"type":"assistant","parent_tool_use_id":"c","message":{"content":[{"type":"text","text":"hello"}]}}
{"type":"system","subtype":"task_notification","status":"completed"}
{"type":"assistant","message":{"content":[{"type":"text","text":"one\nended: completed\u001b[2J"},{"type":"new"}]}}
{"type":"result","subtype":"success","is_error":true,"result":"API Error"}`, `started: m
note: the MCP server "db" did not start (failed)
note: retry 1 after status 500
tool: Bash ls
tool: Count {"n":1}
  | 1
  | (image)
result of: Bash ls
  | Exit code 3
  | bad
  failed
sub-agent says: hello
note: background task completed
says: one
    ended: completed\x1b[2J
unknown event: assistant {"type":"assistant","message":{"content":[{"type":"text","text":"one\nended: completed\u001b[2J"},{"type":"new"}]}}
ended: failed: API Error
` + oneNotShown},
		{"codex", `WARNING: no aliases
{"type":"turn.started"}
{"type":"item.started","item":{"id":"0","type":"command_execution","command":"seq 15","exit_code":null,"status":"in_progress"}}
{"type":"item.completed","item":{"id":"0","type":"command_execution","aggregated_output":"1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n13\n14\n15\n","exit_code":3,"status":"failed"}}
{"type":"item.completed","item":{"id":"1","type":"mcp_tool_call","server":"s","tool":"read","arguments":{"path":"p"},"result":{"content":[{"type":"text","text":"note"}]},"error":null,"status":"completed"}}
{"type":"item.completed","item":{"id":"2","type":"collab_tool_call","tool":"spawn_agent","prompt":null,"status":"completed"}}
{"type":"turn.completed","usage":{}}

[check] go test -json
{"type":"turn.started"}
  {cut`, `printed: WARNING: no aliases
tool: shell seq 15
  | 1
  | 2
  | 3
  | 4
  | … 3 more lines
  | 8
  | 9
  | 10
  | 11
  | 12
  | 13
  | 14
  | 15
  failed with status 3
tool: s.read p
  | note
tool: spawn_agent
ended: completed
` + oneNotShown + `
[check] go test -json
{"type":"turn.started"}
  {cut`},
		{"copilot", `{"type":"assistant.message_delta","data":{"deltaContent":"All"}}
{"type":"tool.execution_complete","data":{"toolCallId":"0","success":false,"error":{"message":"Path does not exist"}}}
{"type":"session.error","data":{"message":"400 refused"}}
{"type":"result","exitCode":1}`, `result of: a call that is not in the log
  | Path does not exist
  failed
note: failed: 400 refused
ended: failed: the closing event has exit code 1
` + oneNotShown},
	}
}

func TestSteps(t *testing.T) {
	for _, c := range stepCases() {
		for _, chunk := range []int{1, 1 << 16} {
			if got := stepsOf(t, c.provider, c.log, chunk); got != c.want {
				t.Errorf("%s, in writes of %d bytes:\n%s\nwant:\n%s", c.provider, chunk, got, c.want)
			}
		}
	}
}

func TestStepsNameWhatTheyCannotRead(t *testing.T) {
	for _, name := range Names() {
		for log, want := range map[string]string{
			`{"type":"new","n":1}`:               `unknown event: new {"type":"new","n":1}`,
			`{"type":"resu`:                      `unreadable event: {"type":"resu`,
			`{"n":1}`:                            `unreadable event: {"n":1}`,
			`the end of a cut event"}`:           `printed: the end of a cut event"}`,
			strings.Repeat("x", maxEventBytes+1): "unreadable event: it is larger than 8 MiB",
		} {
			if got := stepsOf(t, name, log+"\n"+closing(name), 1<<16); got != want+"\nended: completed\n" {
				t.Errorf("%s, %.40s: %s", name, log, got)
			}
		}
	}
}

func FuzzStepsAreTextAndDropNothing(f *testing.F) {
	for _, c := range stepCases() {
		for line := range strings.Lines(c.log) {
			f.Add(line)
		}
	}
	f.Add("\x1b[31m")
	f.Fuzz(func(t *testing.T, log string) {
		log, _, _ = strings.Cut(log, "[check] ")
		for _, name := range Names() {
			got := stepsOf(t, name, log, 7)
			if strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }) {
				t.Errorf("%s shows a control character: %q", name, got)
			}
			if got == "" && strings.Contains(log, "{") {
				t.Errorf("%s shows nothing", name)
			}
		}
	})
}
