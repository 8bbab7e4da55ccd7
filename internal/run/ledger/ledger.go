// Package ledger keeps usage.jsonl, which has one line for each run whose worker started. The file
// is append-only, and outlives the runs' own records.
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

// An Entry is one run. A nil field is unknown.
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
	// Evidence says that the run finished its work, and that the launcher could verify this.
	Evidence bool     `json:"evidence,omitempty"`
	Seconds  *float64 `json:"seconds,omitempty"`
	Tokens   *Tokens  `json:"tokens,omitempty"`
	CostUSD  *float64 `json:"cost_usd,omitempty"`
}

// Tokens mirrors launcher.Tokens. Input does not include Cached.
type Tokens struct {
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

func path(stateDir string) string { return filepath.Join(stateDir, state.UsageFile) }

// Append adds e with a single write, so that concurrent launches do not interleave. The entry
// supersedes any earlier one for the same run, so Append is safe to repeat.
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
	// The leading newline ends any partial line left by a crash, which would otherwise corrupt this
	// one.
	_, err = fmt.Fprintf(f, "\n%s\n", line)
	return errors.Join(err, f.Close())
}

// Read returns the latest entry of each run, and findings for the lines that it skipped.
func Read(stateDir string) (entries []Entry, passed finding.List, err error) {
	name := path(stateDir)
	f, _, err := fsutil.OpenRegular(os.OpenFile, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	c := contents{indexByRun: map[string]int{}}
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
	indexByRun             map[string]int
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
	switch at, repeated := c.indexByRun[e.Run]; {
	case e.Version > Version:
		c.newer++
	case err != nil, !e.valid():
		c.torn++
		if c.torn == 1 {
			c.firstTorn = number
		}
	case repeated:
		c.entries[at] = e
	default:
		c.indexByRun[e.Run] = len(c.entries)
		c.entries = append(c.entries, e)
	}
}

func (e Entry) valid() bool {
	plausible := func(n *float64) bool { return n == nil || *n >= 0 && *n < 1e15 }
	return e.Version == Version && e.Run != "" && plausible(e.Seconds) && plausible(e.CostUSD) &&
		(e.Tokens == nil || min(e.Tokens.Input, e.Tokens.Cached, e.Tokens.Output) >= 0)
}
