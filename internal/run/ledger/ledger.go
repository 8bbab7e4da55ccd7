// Package ledger keeps one line for each run whose worker started. The file is
// only appended to, and outlives the runs' own records.
package ledger

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
)

// Version is the format of a line.
const Version = 1

const maxLine = 1 << 20

// An Entry is one run. What is nil is unknown.
type Entry struct {
	Version   int       `json:"version"`
	Run       string    `json:"run"`
	Started   time.Time `json:"started"`
	Workspace string    `json:"workspace"`
	Task      string    `json:"task,omitempty"`
	Class     string    `json:"class"`
	Role      string    `json:"role"`
	Provider  string    `json:"provider"`
	// Model is empty for the provider's default.
	Model string `json:"model,omitempty"`
	// Retry says that another run had claimed the task before.
	Retry bool `json:"retry,omitempty"`
	// Evidence says that the run finished its work, and that the launcher could tell.
	Evidence bool     `json:"evidence,omitempty"`
	Seconds  *float64 `json:"seconds,omitempty"`
	Tokens   *Tokens  `json:"tokens,omitempty"`
	CostUSD  *float64 `json:"cost_usd,omitempty"`
}

// Tokens is launcher.Tokens: Input leaves out Cached.
type Tokens struct {
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

func path(stateDir string) string { return filepath.Join(stateDir, state.UsageFile) }

// Append adds e with one write, which the kernel keeps apart from those of other
// launches. It replaces any earlier entry of the same run, so it is safe to repeat.
func Append(stateDir string, e Entry) error {
	if err := write(path(stateDir), e); err != nil {
		return finding.Unwritable(finding.UsageUnwritten, "the run could not be added to usage.jsonl", stateDir, err)
	}
	return nil
}

func write(name string, e Entry) error {
	e.Version = Version
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The first newline ends a line that a crash has torn, which would spoil this one too.
	_, err = fmt.Fprintf(f, "\n%s\n", line)
	return errors.Join(err, f.Close())
}

// Read returns each run once, and what it passed over as findings.
func Read(stateDir string) (entries []Entry, passed finding.List, err error) {
	name := path(stateDir)
	f, _, err := fsutil.OpenRegular(os.OpenFile, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	c := contents{places: map[string]int{}}
	if err == nil {
		defer f.Close()
		err = c.read(f)
	}
	if err != nil {
		return nil, nil, finding.Finding{Code: finding.UsageUnreadable, Problem: err.Error(), Next: "make it a file that you can read"}
	}
	if c.torn > 0 {
		passed = append(passed, finding.Finding{
			Code: finding.UsageTorn, Path: name, Line: c.firstTorn, Next: "delete those lines to end this notice",
			Problem: fmt.Sprintf("passed over %d line(s) that are cut short or damaged, as by a crash or a full disk", c.torn),
		})
	}
	if c.newer > 0 {
		passed = append(passed, finding.Finding{
			Code: finding.UsageNewer, Path: name, Problem: fmt.Sprintf("passed over %d line(s) of a later version", c.newer), Next: "upgrade agentflow",
		})
	}
	return c.entries, passed, nil
}

type contents struct {
	entries                []Entry
	places                 map[string]int
	torn, firstTorn, newer int
}

func (c *contents) read(file io.Reader) error {
	lines := bufio.NewReaderSize(file, maxLine)
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		for errors.Is(err, bufio.ErrBufferFull) {
			line = []byte("too long")
			_, err = lines.ReadSlice('\n')
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) > 0 {
			c.add(number, line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *contents) add(number int, line []byte) {
	var e Entry
	err := json.Unmarshal(line, &e)
	switch at, repeated := c.places[e.Run]; {
	case e.Version > Version:
		c.newer++
	case err != nil, !e.sound():
		c.torn++
		if c.torn == 1 {
			c.firstTorn = number
		}
	case repeated:
		c.entries[at] = e
	default:
		c.places[e.Run], c.entries = len(c.entries), append(c.entries, e)
	}
}

func (e Entry) sound() bool {
	plausible := func(n *float64) bool { return n == nil || *n >= 0 && *n < 1e15 }
	return e.Version == Version && e.Run != "" && plausible(e.Seconds) && plausible(e.CostUSD) &&
		(e.Tokens == nil || min(e.Tokens.Input, e.Tokens.Cached, e.Tokens.Output) >= 0)
}
