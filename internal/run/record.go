package run

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/runid"
)

// An Event is one line of a journal.
type Event struct {
	Version int             `json:"version"`
	Time    time.Time       `json:"time"`
	Name    string          `json:"event"`
	Data    json.RawMessage `json:"data,omitempty"`

	// line is the event's line number.
	line int
}

// An Origin is the data of a journal's first event, "started".
type Origin struct {
	Workspace string `json:"workspace"`
	Task      string `json:"task"`
}

// A storedOrigin is an Origin as the journal stores it. If the workspace's path is not valid UTF-8,
// Bytes holds it too, because a JSON string would corrupt it.
type storedOrigin struct {
	Origin
	Bytes []byte `json:"workspace_bytes,omitempty"`
}

func (o Origin) stored() storedOrigin {
	if utf8.ValidString(o.Workspace) {
		return storedOrigin{Origin: o}
	}
	return storedOrigin{o, []byte(o.Workspace)}
}

// A Record is a run's journal, as it was read at one moment.
type Record struct {
	ID, Dir string
	Origin
	Events []Event
	// Torn is the number of the first line after the last valid event, or 0 if there is no such
	// line. An interrupted write leaves one.
	Torn int
	// Damaged holds the line number at which each earlier stretch of invalid lines starts.
	Damaged []int

	// validBytes is the journal's length up to the end of its last event.
	validBytes int64
}

func runsIn(stateDir string) string { return filepath.Join(stateDir, state.RunsDir) }

// Dir returns the folder of the run with this id.
func Dir(stateDir, id string) string { return filepath.Join(runsIn(stateDir), id) }

// List returns the ids of all kept runs, oldest first.
func List(stateDir string) ([]string, error) { return idsIn(runsIn(stateDir)) }

func idsIn(dir string) (ids []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if runid.Valid(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// Live reports whether the run's launcher is running, which the lock on the journal shows. Call
// Live before reading the journal: if the run is not live, its launcher will write nothing more.
func Live(stateDir, id string) (bool, error) {
	return fsutil.Locked(filepath.Join(runsIn(stateDir), id, journalName))
}

// Open reads the one run whose id is, or starts with, prefix.
func Open(stateDir, prefix string) (*Record, error) {
	if _, err := os.Stat(filepath.Join(runsIn(stateDir), prefix)); runid.Valid(prefix) && err == nil {
		return read(stateDir, prefix, false)
	}
	ids, err := List(stateDir)
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return prefix == "" || !strings.HasPrefix(id, prefix) })
	switch len(ids) {
	case 0:
		return nil, notFound(fmt.Sprintf("no kept run is named %.80q", prefix))
	case 1:
		return read(stateDir, ids[0], false)
	}
	return nil, finding.Finding{Code: finding.RunAmbiguous, Problem: fmt.Sprintf("%q could be %s", prefix, ui.Some(ids, 3)), Next: "give more of the id"}
}

func notFound(problem string) error {
	return finding.Finding{Code: finding.RunNotFound, Problem: problem, Next: "see the kept runs with: agentflow runs list --all"}
}

// read reads a run's journal. With originOnly, it stops after the first event.
func read(stateDir, id string, originOnly bool) (*Record, error) {
	r := &Record{ID: id, Dir: Dir(stateDir, id)}
	journal, err := os.Open(filepath.Join(r.Dir, journalName))
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil // The launcher died before it could create the journal.
	} else if err != nil {
		return nil, err
	}
	defer journal.Close()
	err = r.parse(journal, originOnly)
	if r.Task != "" {
		r.Workspace = r.PathNow(stateDir, r.Workspace)
	}
	return r, err
}

func (r *Record) parse(journal io.Reader, originOnly bool) error {
	lines, offset := bufio.NewReader(journal), int64(0)
	for number := 1; !originOnly || number == 1; number++ {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if len(line) == 0 {
			break
		}
		offset += int64(len(line))
		e := Event{line: number}
		switch bad := json.Unmarshal(line, &e); {
		case e.Version > Version:
			return finding.Finding{
				Code: finding.RecordUnreadable, Path: filepath.Join(r.Dir, journalName), Line: number, Next: "upgrade agentflow",
				Problem: fmt.Sprintf("has version %d, and this agentflow reads version %d", e.Version, Version),
			}
		case bad != nil, err != nil, e.Version != Version, e.Name == "":
			r.Torn = cmp.Or(r.Torn, number)
		default:
			if r.Torn > 0 {
				r.Damaged = append(r.Damaged, r.Torn)
			}
			r.Events, r.validBytes, r.Torn = append(r.Events, e), offset, 0
		}
	}
	var started storedOrigin
	r.Last(string(Started), &started)
	r.Origin = Origin{Workspace: cmp.Or(string(started.Bytes), started.Workspace), Task: started.Task}
	return nil
}

// Last decodes the latest event of this name into data, which may be nil. It reports whether there
// is such an event and its data could be decoded. To learn about a run, use State.
func (r *Record) Last(event string, data any) bool {
	for _, e := range slices.Backward(r.Events) {
		if e.Name == event {
			return data == nil || json.Unmarshal(e.Data, data) == nil
		}
	}
	return false
}

// TornFinding returns a finding about the journal's incomplete end, or nil if Torn is 0.
func (r *Record) TornFinding() error {
	if r.Torn == 0 {
		return nil
	}
	return finding.Finding{
		Code: finding.RecordTorn, Path: filepath.Join(r.Dir, journalName), Line: r.Torn,
		Problem: "was cut short, as by a crash or a full disk; the events before it are whole", Next: "if the disk is full, make room",
	}
}

func (r *Record) damageAt(line int) error {
	return finding.Finding{
		Code: finding.RecordUnreadable, Path: filepath.Join(r.Dir, journalName), Line: line,
		Problem: "is damaged, and what it said is unknown", Next: "look over the workspace and the task yourself, then delete the run's folder",
	}
}

// SetAsideDir is the folder in a run's record that holds the worker's files which did not reach the workspace.
const SetAsideDir = "set-aside"
