package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
)

const (
	// Of a tool's result, the first headLines and the last tailLines are shown.
	headLines, tailLines = 4, 8
	// maxStepLine is the maximum length of one shown line, in bytes.
	maxStepLine = 2000
)

// errUnknownEvent means that an event is well formed, and of a kind that this release does not know.
var errUnknownEvent = errors.New("unknown event")

// Steps turns the log of an agent's run into steps for a person to read. Each step starts with a label,
// and its further lines are indented. All text is escaped.
//
// Every line of the log is shown or counted. Steps is not safe for concurrent use.
type Steps struct {
	lineBuffer
	adapter *Adapter
	to      io.Writer
	err     error
	// checksMark starts the line after which the log holds no events. inChecks is set from that line on.
	checksMark string
	inChecks   bool
	// calls describes each tool call that has no result yet, by its id. lastCall is the id of the call
	// that the latest step showed, if it showed one.
	calls    map[string]string
	lastCall string
	// speaker starts the label of each step of the present event.
	speaker string
	// shown counts the steps, and silent the events that made none.
	shown, silent int
}

// NewSteps returns a Steps that writes to to. From the first line that starts with checksMark, it passes
// the log on as it is, so to must escape that part.
func (a *Adapter) NewSteps(to io.Writer, checksMark string) *Steps {
	return &Steps{adapter: a, to: to, checksMark: checksMark, calls: map[string]string{}}
}

// Write shows each complete line of the log.
func (s *Steps) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if s.inChecks {
			s.write(string(piece))
		} else {
			s.split(piece, s.endLine)
		}
	}
	return len(p), s.err
}

// Flush shows what is left when the log has ended.
func (s *Steps) Flush() error {
	s.endLine()
	s.countSilent()
	return s.err
}

func (s *Steps) endLine() {
	defer s.reset()
	switch line := bytes.TrimSpace(s.line); {
	case s.skipping:
		s.step("unreadable event", "it is larger than 8 MiB")
	case len(line) == 0:
	case bytes.HasPrefix(s.line, []byte(s.checksMark)):
		s.countSilent()
		s.inChecks = true
		s.write("\n" + string(s.line))
	case line[0] != '{':
		s.step("printed", string(line))
	default:
		s.showEvent(line)
	}
}

func (s *Steps) showEvent(line []byte) {
	before := s.shown
	kind, err := eventKind(line)
	if err == nil {
		err = s.adapter.steps(s, kind, line)
	}
	s.speaker = ""
	switch {
	case errors.Is(err, errUnknownEvent):
		s.step("unknown event", oneLine(kind+" "+string(line)))
	case err != nil:
		s.step("unreadable event", oneLine(string(line)))
	case s.shown == before:
		s.silent++
	}
}

func (s *Steps) countSilent() {
	if s.silent > 0 {
		s.step("not shown", fmt.Sprintf("%d of the events, which repeat a step or are the CLI's bookkeeping; see them with --raw", s.silent))
	}
	s.silent = 0
}

// fromSubAgent marks the steps of the present event as a sub-agent's, if id is not empty.
func (s *Steps) fromSubAgent(id string) {
	if id != "" {
		s.speaker = "sub-agent "
	}
}

// step shows one step, unless text is blank.
func (s *Steps) step(label, text string) {
	if lines := stepLines(text); len(lines) > 0 {
		s.shown, s.lastCall = s.shown+1, ""
		s.write(s.speaker + label + ": " + strings.Join(lines, "\n    ") + "\n")
	}
}

// call shows a tool call. id joins it to its result.
func (s *Steps) call(id, tool, argument string) {
	text := strings.TrimSpace(cmp.Or(oneLine(tool), "unnamed") + " " + argument)
	s.step("tool", abridged(text))
	s.calls[id], s.lastCall = oneLine(text), id
}

// result shows what a tool call gave. failure says how the call failed, or is empty. The call is named
// again if other steps came after it, as they do when calls run at the same time.
func (s *Steps) result(id, failure, output string) {
	if id == "" || id != s.lastCall {
		s.step("result of", cmp.Or(s.calls[id], "a call that is not in the log"))
	}
	delete(s.calls, id)
	s.shown, s.lastCall = s.shown+1, ""
	for _, line := range stepLines(abridged(output)) {
		s.write("  | " + line + "\n")
	}
	if failure != "" {
		s.write("  " + ui.Line(oneLine(failure)) + "\n")
	}
}

func (s *Steps) write(text string) {
	if s.err == nil {
		_, s.err = io.WriteString(s.to, text)
	}
}

// stepLines returns the lines of untrusted text, escaped and without colours. It returns none for blank text.
func stepLines(text string) (lines []string) {
	for line := range strings.Lines(strings.TrimSpace(ui.WithoutColours(text))) {
		lines = append(lines, ui.Cut(ui.Text(strings.TrimRight(line, "\r\n")), maxStepLine))
	}
	return lines
}

// abridged replaces the middle lines of a long text with their number.
func abridged(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	left := len(lines) - headLines - tailLines
	if left <= 1 {
		return text
	}
	return strings.Join(slices.Replace(lines, headLines, headLines+left, fmt.Sprintf("… %d more lines", left)), "\n")
}

// describeArguments returns a tool's most informative argument, or else all of them.
func describeArguments(arguments json.RawMessage) string {
	if text, ok := mainArgument(arguments); ok {
		return text
	}
	var text string
	if len(arguments) == 0 || json.Unmarshal(arguments, &text) == nil {
		return text
	}
	return oneLine(string(arguments))
}

// A toolOutput is a tool's result in the form that MCP and Claude share: a string, or a list of blocks.
type toolOutput string

func (o *toolOutput) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(o)) == nil {
		return nil
	}
	var blocks []struct{ Type, Text string }
	err := json.Unmarshal(data, &blocks)
	var texts []string
	for _, b := range blocks {
		texts = append(texts, cmp.Or(b.Text, "("+b.Type+")"))
	}
	*o = toolOutput(strings.Join(texts, "\n"))
	return err
}

// exitFailure describes a command's exit status, unless that is 0 or unknown.
func exitFailure(status int) string {
	if status == 0 {
		return ""
	}
	return fmt.Sprint("failed with status ", status)
}

func failedIf(failed bool) string {
	if failed {
		return "failed"
	}
	return ""
}

// notes shows what a launch reports about the event as it runs, such as a retry or a warning.
func (s *Steps) notes(kind string, line []byte) error {
	return s.adapter.event(s.adapter.NewStream("", func(text string) { s.step("note", text) }), kind, line)
}

// ending shows how a closing event ends the turn.
func (s *Steps) ending(kind string, line []byte) error {
	stream := s.adapter.NewStream("", nil)
	err := s.adapter.event(stream, kind, line)
	if err == nil {
		s.step("ended", strings.TrimSuffix(stream.result.Ending+": "+stream.result.Detail, ": "))
	}
	return err
}
