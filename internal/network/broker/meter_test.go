package broker

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func sse(events ...string) string {
	return "event: any\ndata: " + strings.Join(events, "\n\n: comment \"\nevent: any\ndata:") + "\n\n"
}

type sample struct {
	answer string
	want   Usage // for a request of 300 bytes
}

func samples() map[string]sample {
	const (
		messageStart = `{"type":"message_start","message":{"usage":{"input_tokens":7,"cache_creation_input_tokens":20,"cache_read_input_tokens":500,"output_tokens":1}}}`
		response     = `{"usage":{"input_tokens":90,"input_tokens_details":{"cached_tokens":60},"output_tokens":8,"output_tokens_details":{"reasoning_tokens":5}}}`
		completion   = `{"choices":[],"usage":{"prompt_tokens":90,"completion_tokens":8,"prompt_tokens_details":{"cached_tokens":60}}}`
		chunk        = `{"id":"chatcmpl-1","object":"chat.completion.chunk","choices":[{"delta":{"content":"123456"}}],"usage":null}`
	)
	deltas := sse(messageStart, `{"usage":{"output_tokens":10}}`, `{"usage":{"input_tokens":9,"cache_read_input_tokens":null,"output_tokens":15}}`)
	return map[string]sample{
		"messages":           {"\n" + tenAndFive, Usage{0, 10, 1000, 5}},
		"messages stream":    {deltas, Usage{0, 29, 500, 15}},
		"CRLF":               {strings.ReplaceAll(deltas, "\n", "\r\n"), Usage{0, 29, 500, 15}},
		"messages cut off":   {sse(messageStart) + `data: {"delta":{"text":"123456`, Usage{0, 27, 500, 2 + unseenOutput}},
		"responses":          {response, Usage{0, 30, 60, 8}},
		"responses stream":   {sse(`{"response":{"usage":null}}`, `{"type":"response.completed","response":`+response+`}`), Usage{0, 30, 60, 8}},
		"chat":               {completion, Usage{0, 30, 60, 8}},
		"chat stream":        {sse(chunk, completion, "[DONE]"), Usage{0, 30, 60, 8}},
		"chat without usage": {sse(chunk, chunk, "[DONE]"), Usage{0, 100, 0, 4 + unseenOutput}},
		"zeros":              {`{"usage":{"prompt_tokens":0,"completion_tokens":0}}`, Usage{0, 100, 0, unseenOutput}},
		"data on two lines":  {"data: {\"usage\":\ndata: {\"input_tokens\":1,\"output_tokens\":2}}\n\n", Usage{0, 1, 0, 2}},
		"after a bad event":  {sse(`{{"a`, tenAndFive), Usage{0, 10, 1000, 5}},
		"forged in a call":   {`{"content":[{"input":` + tenAndFive + `}]}`, Usage{0, 100, 0, unseenOutput}},
		"absurd numbers":     {`{"usage":{"input_tokens":-5,"output_tokens":1e30}}`, Usage{0, 100, 0, maxNumber}},
	}
}

func TestMeter(t *testing.T) {
	for name, s := range samples() {
		var m meter
		m.feed([]byte(s.answer))
		if m.usage(300) != s.want {
			t.Errorf("%s: got %+v, want %+v", name, m.usage(300), s.want)
		}
	}
}

func TestAHugeEventNeedsNoMemory(t *testing.T) {
	answer := []byte(sse(`{"response":{"output":"` + strings.Repeat(`\"\\`, 2<<20) + `","deep":` +
		strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20) + "," + tenAndFive[1:] + "}"))
	var m meter
	allocations := testing.AllocsPerRun(1, func() { m.feed(answer) })
	if m.usage(0) != (Usage{0, 10, 1000, 5}) || allocations > 20 {
		t.Errorf("got %+v with %v allocations", m.usage(0), allocations)
	}
}

func FuzzMeter(f *testing.F) {
	for _, s := range samples() {
		f.Add([]byte(s.answer), uint(17))
	}
	f.Fuzz(func(t *testing.T, answer []byte, cut uint) {
		var whole, parts meter
		cut %= uint(len(answer) + 1)
		whole.feed(answer)
		parts.feed(answer[:cut])
		parts.feed(answer[cut:])
		if u := whole.usage(1); u != parts.usage(1) || min(u.InputTokens, u.CachedTokens) < 0 || u.OutputTokens < 1 {
			t.Fatalf("got %+v whole and %+v in parts", u, parts.usage(1))
		}

		// Nothing that a model writes, as text or as a tool's input, changes the count.
		written, _ := json.Marshal(string(answer))
		if json.Valid(answer) {
			written = answer
		}
		var m meter
		m.feed(fmt.Appendf(nil, `{"content":[{"input":%s}],%s`, written, tenAndFive[1:]))
		if m.usage(1) != (Usage{0, 10, 1000, 5}) || m.hasError || m.errorWord != "" || m.errorMessage != "" || m.open {
			t.Fatalf("%s changed the count to %+v", written, m.usage(1))
		}
	})
}
