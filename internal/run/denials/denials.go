// Package denials describes what a run was denied. It also reads two sources of that: the errors
// that commands print, and the macOS system log.
//
// Both are advisory. A command can print anything. The kernel may drop or delay a message, and only an
// administrator can read the log. Nothing here may decide how a run ends.
package denials

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
)

// A Denial is one operation that the sandbox refused. The worker controls Process and Target, so
// both are already escaped and truncated.
type Denial struct {
	Process   string `json:"process"`
	Operation string `json:"operation"`
	// Target is a path, a service's name or an address. Some operations have none.
	Target string `json:"target,omitempty"`
}

// A Log is what the system log says about one sandbox.
type Log struct {
	// Entries holds one denial for each pair of operation and target, ordered by when the pair was
	// last denied.
	Entries []Denial `json:"entries"`
	// Omitted counts the earlier denials that Latest left out.
	Omitted int `json:"omitted,omitempty"`
	// Unreadable is why the log could not be read in full. If it is set, an
	// empty Entries does not mean that nothing was denied.
	Unreadable string `json:"unreadable,omitempty"`
}

const (
	// timeout is the time limit of a whole Read.
	timeout = 5 * time.Second
	// retryAfter gives the kernel's messages time to reach the log.
	retryAfter = 300 * time.Millisecond
)

// Read returns the denials of the sandbox that has this tag. since is a time before the sandbox was
// built.
func Read(ctx context.Context, tag string, since time.Time) Log {
	return read(ctx, "/usr/bin/log", timeout, tag, since)
}

func read(ctx context.Context, program string, timeout time.Duration, tag string, since time.Time) Log {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	show := hosttool.Command{Path: program, Dir: "/", Timeout: 2 * timeout, Args: []string{
		"show", "--style", "ndjson", "--start", fmt.Sprint("@", since.Unix()-1),
		// Any process can write to the log, but only the kernel has the process id 0.
		"--predicate", fmt.Sprintf("processID == 0 AND eventMessage ENDSWITH %q", tag),
	}}
	found := parsed{denials: []Denial{}}
	parseOutput := func(r io.Reader) (err error) {
		found, err = parse(r, tag)
		return err
	}
	err := show.Stream(ctx, parseOutput)
	if err == nil && !found.sawProbe {
		time.Sleep(retryAfter)
		err = show.Stream(ctx, parseOutput)
	}
	log := Log{Entries: found.denials}
	switch {
	case err != nil:
		log.Unreadable = printable(err.Error())
	case !found.sawProbe:
		log.Unreadable = "it lacks the denial that the launch's own probe caused, so it may lack others"
	}
	return log
}

// printable escapes and truncates untrusted text, so that it is one short line.
func printable(text string) string {
	const maxBytes = 400
	return ui.Cut(ui.Line(text), maxBytes)
}

// Latest returns the log with only its last n entries, which are the most likely to explain a
// failure.
func (l Log) Latest(n int) Log {
	cut := max(len(l.Entries)-n, 0)
	l.Entries, l.Omitted = slices.Clone(l.Entries[cut:]), l.Omitted+cut
	return l
}

// Beyond returns the log without the files and ports that list has.
func (l Log) Beyond(list []Denied) Log {
	l.Entries = slices.DeleteFunc(slices.Clone(l.Entries), func(e Denial) bool {
		return slices.ContainsFunc(list, func(d Denied) bool {
			if port, local := strings.CutPrefix(d.Target, "localhost:"); local && e.Target == "remote:*:"+port {
				return true
			}
			return strings.HasSuffix(e.Target, "/"+strings.TrimLeft(d.Target, "~/"))
		})
	})
	return l
}

// Lines describes the log to a person. It is empty if the log was read and has no denial.
func (l Log) Lines() (lines []string) {
	if l.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("(%d earlier denials are not shown)", l.Omitted))
	}
	for _, d := range l.Entries {
		lines = append(lines, fmt.Sprintf("%s (%s)", strings.TrimSpace(d.Operation+" "+d.Target), d.Process))
	}
	if l.Unreadable != "" {
		lines = append(lines, "unknown, because the system log is unreadable: "+l.Unreadable)
	}
	return lines
}
