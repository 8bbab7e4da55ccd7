package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/ui"
)

// How a run ended.
const (
	// Completed means that the CLI reported success in its closing event. It does not mean that
	// any work was done.
	Completed = "completed"
	Failed    = "failed"
	// CutOff means that the output did not end with a closing event.
	CutOff = "cut-off"
)

const (
	maxFinalBytes = 64 << 10
	maxLineBytes  = 300
)

// A Result is what a CLI said about its run. It is a claim, and its text is
// untrusted: a worker can write to the CLI's output.
type Result struct {
	Ending string
	// Detail says why the run did not complete. Final is the last message.
	Detail, Session, Final string
	// APIStatus is the HTTP status of a failure, if the CLI reports it in a field of its own.
	APIStatus int
	// InputTokens includes CachedTokens, which were read from the cache.
	InputTokens, CachedTokens, OutputTokens int64
	CostUSD                                 *float64
}

// A Stream reads a CLI's standard output. It is not safe for concurrent use.
type Stream struct {
	lineBuffer
	adapter  *Adapter
	state    string
	progress func(string)
	result   Result
	// errorPending is set after an error or abort event, until the agent sends another message.
	// While it is set, a closing event cannot turn the result into a success.
	errorPending bool
}

// NewStream returns a Stream for the CLI's output. The Stream calls progress with one line of
// untrusted text for each tool call, message and retry. state is Launch.State.
func (a *Adapter) NewStream(state string, progress func(line string)) *Stream {
	s := &Stream{adapter: a, state: state, progress: progress}
	s.resume()
	return s
}

// Write handles each complete line of output as an event. It never fails, so that no output can
// block or break the worker.
func (s *Stream) Write(p []byte) (int, error) {
	s.split(p, s.endLine)
	return len(p), nil
}

// Finish returns the result, once the CLI has ended.
func (s *Stream) Finish() Result {
	s.endLine()
	if s.adapter.usage != nil {
		s.adapter.usage(s.state, &s.result)
	}
	return s.result
}

func (s *Stream) endLine() {
	switch line := bytes.TrimSpace(s.line); {
	case s.skipping:
		s.skipEvent("an event was larger than 8 MiB")
	case len(line) > 0 && s.read(line) != nil:
		s.skipEvent("an event was incomplete or malformed")
	}
	s.reset()
}

var errIncomplete = errors.New("the event lacks a required field")

func (s *Stream) read(line []byte) error {
	kind, err := eventKind(line)
	if err != nil {
		return err
	}
	return s.adapter.event(s, kind, line)
}

func eventKind(line []byte) (string, error) {
	var event struct{ Type string }
	err := json.Unmarshal(line, &event)
	if err == nil && event.Type == "" {
		err = errIncomplete
	}
	return event.Type, err
}

// skipEvent reports an event that could not be read. It withdraws an earlier success, since the
// event may have been a failure. A later closing event still counts.
func (s *Stream) skipEvent(why string) {
	s.show("skipped: " + why)
	if s.result.Ending != Failed {
		s.end(CutOff, why, 0)
	}
}

// resume records that the CLI is still working, which discards any earlier ending.
func (s *Stream) resume() { s.end(CutOff, "the output ended without a closing event", 0) }

func (s *Stream) end(ending, detail string, status int) {
	s.result.Ending, s.result.Detail, s.result.APIStatus = ending, oneLine(detail), status
}

func (s *Stream) fail(detail string, status int) {
	s.end(Failed, cmp.Or(strings.TrimSpace(detail), "the CLI gave no reason"), status)
	s.show("failed: " + s.result.Detail)
}

func (s *Stream) setSession(id string) {
	if id != "" {
		s.result.Session = oneLine(id)
	}
}

// recordMessage shows a message of the main agent, and keeps it as the last message so far.
func (s *Stream) recordMessage(text string) {
	if strings.TrimSpace(text) != "" {
		s.result.Final = ui.Cut(text, maxFinalBytes)
		s.show(text)
	}
}

// showToolCall shows a tool's name with its most informative argument.
func (s *Stream) showToolCall(tool string, arguments json.RawMessage) {
	if text, ok := mainArgument(arguments); ok {
		tool += ": " + text
	}
	s.show(tool)
}

// mainArgument returns the most informative of a tool's arguments, if it has a well-known name.
func mainArgument(arguments json.RawMessage) (string, bool) {
	var fields map[string]any
	_ = json.Unmarshal(arguments, &fields) // Some tools take plain text.
	for _, key := range []string{"command", "pattern", "file_path", "path", "skill", "description"} {
		if text, ok := fields[key].(string); ok {
			return text, true
		}
	}
	return "", false
}

// showServerStatus reports an MCP server that did not connect, whose tools the model will lack.
func (s *Stream) showServerStatus(name, status, why string) {
	if status != "connected" {
		s.show(fmt.Sprintf("the MCP server %q did not start (%s) %s", name, status, why))
	}
}

func (s *Stream) show(text string) {
	if line := oneLine(text); line != "" && s.progress != nil {
		s.progress(line)
	}
}

func (r *Result) addTokens(input, cached, output int64) {
	// The figures are untrusted: none may be negative or overflow the sum.
	const maxTokens = 1 << 60
	add := func(sum *int64, n int64) { *sum = min(*sum+min(max(n, 0), maxTokens), maxTokens) }
	add(&r.InputTokens, input)
	add(&r.CachedTokens, cached)
	add(&r.OutputTokens, output)
}

func oneLine(text string) string {
	return ui.Cut(strings.Join(strings.Fields(ui.Cut(text, maxFinalBytes)), " "), maxLineBytes)
}
