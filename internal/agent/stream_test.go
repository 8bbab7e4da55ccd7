package agent

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// closing is the least that each CLI's closing event holds.
func closing(name string) string {
	return vars{
		"claude":  `{"type":"result","subtype":"success","is_error":false,"terminal_reason":"completed"}`,
		"codex":   `{"type":"turn.completed","usage":{}}`,
		"copilot": `{"type":"result","exitCode":0}`,
	}[name] + "\n"
}

func parse(t testing.TB, name, output string, chunk int) (result Result, progress []string) {
	s := adapter(t, name).NewStream("", func(line string) { progress = append(progress, line) })
	for piece := range slices.Chunk([]byte(output), chunk) {
		if n, err := s.Write(piece); n != len(piece) || err != nil || len(s.line) > maxEventBytes {
			t.Fatalf("wrote %d of %d bytes, holding %d: %v", n, len(piece), len(s.line), err)
		}
	}
	return s.Finish(), progress
}

func TestUnreadableEventsAreNoSuccess(t *testing.T) {
	for _, name := range Names() {
		ok := closing(name)
		huge := strings.Replace(ok, "{", `{"padding":"`+strings.Repeat("x", maxEventBytes)+`",`, 1)
		const unknown = `{"type":"new","message":7,"data":[]}` + "\n"
		for what, c := range map[string]struct{ output, ending string }{
			"closing":                  {ok, Completed},
			"no last newline":          {strings.TrimSpace(ok), Completed},
			"trouble, then closing":    {"prose\n" + huge + unknown + ok + "\r\n" + unknown, Completed},
			"nothing":                  {"", CutOff},
			"unknown":                  {unknown, CutOff},
			"cut short":                {ok[:len(ok)-2], CutOff},
			"only its type":            {strings.Split(ok, ",")[0] + "}\n", CutOff},
			"oversized":                {huge, CutOff},
			"tail of an oversized one": {strings.Repeat(" ", maxEventBytes) + ok, CutOff},
			"closing, then oversized":  {ok + huge, CutOff},
			"closing, then cut short":  {ok + `{"type":"err`, CutOff},
			"closing, then no event":   {ok + "null\n", CutOff},
		} {
			if got, _ := parse(t, name, c.output, 1<<16); got.Ending != c.ending || (got.Detail == "") != (c.ending == Completed) {
				t.Errorf("%s, %s: %+v", name, what, got)
			}
		}
	}
}

type endingCase struct{ provider, output, ending string }

// In these, OK stands for the closing event.
func endingCases() []endingCase {
	const prose = `"API Error: 401 failed"`
	return []endingCase{
		{"claude", `{"type":"assistant","message":{"content":[{"type":"text","text":` + prose + `},{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}}` + "\nOK", Completed},
		{"claude", `{"type":"result","subtype":"success","is_error":true,"api_error_status":401}`, Failed},
		{"claude", `{"type":"result","subtype":"error_max_turns","is_error":false}`, Failed},
		{"claude", `{"type":"result","subtype":"success","is_error":false,"terminal_reason":"new"}`, Failed},
		{"claude", `OK{"type":"system","subtype":"init"}`, CutOff},
		{"codex", `{"type":"item.completed","item":{"type":"error","message":` + prose + "}}\n" + `{"type":"error","message":"retrying"}` + "\nOK", Completed},
		{"codex", `{"type":"turn.failed"}` + "\nprose", Failed},
		{"codex", `OK{"type":"error"}`, CutOff},
		{"codex", `OK{"type":"turn.started"}`, CutOff},
		{"copilot", `{"type":"assistant.message","data":{"content":` + prose + "}}\nOK", Completed},
		{"copilot", `{"type":"session.error","agentId":"sub"}` + "\nOK", Completed},
		{"copilot", `{"type":"session.error"}` + "\n" + `{"type":"assistant.message"}` + "\nOK", Completed},
		{"copilot", `{"type":"session.error"}` + "\nOK", Failed},
		{"copilot", `{"type":"abort"}` + "\nOK", CutOff},
		{"copilot", `{"type":"result","exitCode":1}`, Failed},
	}
}

func (c endingCase) text() string { return strings.ReplaceAll(c.output, "OK", closing(c.provider)) }

func TestEndings(t *testing.T) {
	for _, c := range endingCases() {
		if got, _ := parse(t, c.provider, c.text(), 7); got.Ending != c.ending {
			t.Errorf("%s: %s: %+v, want %s", c.provider, c.output, got, c.ending)
		}
	}
}

func TestClaudeTotalsAreCountedOnce(t *testing.T) {
	result := `{"type":"result","is_error":false,"total_cost_usd":0.5,"modelUsage":{` +
		`"a":{"inputTokens":1,"cacheReadInputTokens":20,"cacheCreationInputTokens":300,"outputTokens":4},"b":{"inputTokens":4000}}}` + "\n"
	if got, _ := parse(t, "claude", result+result, 100); got.InputTokens != 4321 || got.CachedTokens != 20 || got.OutputTokens != 4 || *got.CostUSD != 0.5 {
		t.Errorf("%+v", got)
	}
}

func TestCopilotUsageStaysInsideState(t *testing.T) {
	inside, linked := plant(t, tempDir(t), vars{copilotUsageFile: `{"modelMetrics":{"m":{"usage":{"inputTokens":5}}}}`}), tempDir(t)
	check(t, os.Symlink(inside+"/"+copilotUsageFile, linked+"/"+copilotUsageFile))
	for state, want := range map[string]int64{inside: 5, linked: 0} {
		if got := copilot().NewStream(state, nil).Finish(); got.InputTokens != want {
			t.Errorf("%d tokens, want %d", got.InputTokens, want)
		}
	}
}

func FuzzStream(f *testing.F) {
	for _, c := range endingCases() {
		f.Add(c.text(), uint8(3))
	}
	f.Add(strings.Repeat(`{"type":"turn.completed","usage":{"input_tokens":9223372036854775807,"output_tokens":-1}}`+"\n", 2), uint8(0))
	f.Add(`{"type":"assistant.message","data":{"content":"`+strings.Repeat(`é\n`, 200)+`"}}`, uint8(9))
	f.Fuzz(func(t *testing.T, output string, chunk uint8) {
		for _, name := range Names() {
			whole, progress := parse(t, name, output, len(output)+1)
			if split, _ := parse(t, name, output, int(chunk)+1); !reflect.DeepEqual(whole, split) {
				t.Errorf("%s: %+v whole, but %+v in pieces", name, whole, split)
			}
			if cut, _ := parse(t, name, output+"\n{", len(output)+2); cut.Ending == Completed {
				t.Errorf("%s: completed despite a cut-off event", name)
			}
			if min(whole.InputTokens, whole.CachedTokens, whole.OutputTokens) < 0 || len(whole.Final) > maxFinalBytes {
				t.Errorf("%s: %+v", name, whole)
			}
			for _, line := range append(progress, whole.Detail, whole.Session) {
				if len(line) > maxLineBytes || strings.ContainsAny(line, "\r\n") {
					t.Errorf("%s: %q is not one short line", name, line)
				}
			}
		}
	})
}
