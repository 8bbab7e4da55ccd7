// Package report is the protocol by which a worker sends reports to its launcher. Each connection
// to the run's socket carries one small JSON message, in which unknown fields are rejected. A
// report is not verified, so it is kept apart from what the launcher measured.
package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentflow/internal/base/redact"
)

// SocketVariable names the environment variable that holds the socket's path.
const SocketVariable = "AGENTFLOW_SOCKET"

// WaitSocketVariable names the environment variable that holds the socket of an enclosing
// `agentflow wait`. Progress reports go to that socket. The wait forwards them to the launcher if
// it counts them as progress.
const WaitSocketVariable = "AGENTFLOW_WAIT_SOCKET"

// ProgressSocket returns the socket to which this process sends progress reports, or "".
func ProgressSocket() string { return cmp.Or(os.Getenv(WaitSocketVariable), os.Getenv(SocketVariable)) }

// The kinds of report.
const (
	Done    = "done"
	Blocked = "blocked"
	// Progress says that the work goes on. It never replaces an earlier report.
	Progress = "progress"
	// Checkpoint carries a State. It never replaces an earlier report either.
	Checkpoint = "checkpoint"
	// Approve is what a reviewer sends in place of Done.
	Approve = "approve"
	// Finding carries a Defect, and Task a Proposal. A run may send several.
	Finding = "finding"
	Task    = "task"
)

// MaxText is the maximum size of any one text, in bytes.
const MaxText = 2000

const (
	version = 1
	// maxMessage is the maximum size of an encoded report. It allows for JSON's longest escapes.
	maxMessage = 64 << 10
	ioTimeout  = 5 * time.Second
	// An error quotes an unknown field's name only up to this length. Longer text is not a mistyped
	// name.
	maxFieldName = 32
)

// A Report is one message from a worker to its launcher.
type Report struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	// Summary is what was done or, when blocked, what is missing.
	Summary string `json:"summary,omitempty"`
	Risks   string `json:"risks,omitempty"`
	// Next is the one thing that a person should do.
	Next string `json:"next,omitempty"`
	// State is set for a checkpoint, and for nothing else.
	State    *State    `json:"checkpoint,omitempty"`
	Defect   *Defect   `json:"finding,omitempty"`
	Proposal *Proposal `json:"task,omitempty"`
}

// IsEnding reports whether a report of this kind says how the work ended.
func IsEnding(kind string) bool { return kind == Done || kind == Blocked || kind == Approve }

// fields returns the report's texts, each under the name of the flag that sets it.
func (r Report) fields() []Field {
	summary := "summary"
	switch {
	case r.Defect != nil:
		return r.Defect.fields()
	case r.Proposal != nil:
		return r.Proposal.fields()
	case r.Kind == Blocked:
		summary = "reason"
	}
	return []Field{{summary, []string{r.Summary}}, {"risks", []string{r.Risks}}, {"next", []string{r.Next}}}
}

// CheckText returns an error if the filter rejects one of the report's texts, which then must not be
// stored on a task. A progress report always passes, because its text is never stored.
func (r Report) CheckText(with redact.Filter) error {
	for _, f := range r.fields() {
		if err := with.Check(f.Name, strings.Join(f.Texts, "\n")); err != nil && r.Kind != Progress {
			return err
		}
	}
	return nil
}

func tooLong(field string) error {
	return fmt.Errorf("%s may have at most %d bytes; leave out logs and transcripts", field, MaxText)
}

func (r Report) validate() error {
	switch {
	case r.Version != version:
		return fmt.Errorf("the report's version is %d, and this launcher reads %d", r.Version, version)
	case !slices.Contains([]string{Progress, Checkpoint, Finding, Task, Approve, Done, Blocked}, r.Kind):
		return errors.New("the report's kind must be progress, checkpoint, finding, task, approve, done or blocked")
	case r.Kind == Blocked && strings.TrimSpace(r.Summary) == "":
		return errors.New("a blocked report needs a reason")
	case (r.Kind == Checkpoint) != (r.State != nil), r.State != nil && r.Summary+r.Risks+r.Next != "":
		return errors.New("a checkpoint's fields go in a report of that kind, and alone")
	case (r.Kind == Finding) != (r.Defect != nil), (r.Kind == Task) != (r.Proposal != nil),
		(r.Kind == Finding || r.Kind == Task) && r.Summary+r.Risks+r.Next != "":
		return errors.New("the fields of a finding or a task go in a report of that kind, and alone")
	case r.State != nil:
		return r.State.validate()
	}
	for _, f := range r.fields() {
		if slices.ContainsFunc(f.Texts, func(text string) bool { return len(text) > MaxText }) {
			return tooLong(f.Name)
		}
	}
	switch r.Kind {
	case Finding:
		return r.Defect.validate()
	case Task:
		return r.Proposal.validate()
	}
	return nil
}

func decode(from io.Reader) (Report, error) {
	var r Report
	if err := decodeOne(json.NewDecoder(io.LimitReader(from, maxMessage)), &r); err != nil {
		return r, err
	}
	r.printable()
	return r, r.validate()
}

// decodeOne decodes the next JSON value, and rejects unknown fields.
func decodeOne(decoder *json.Decoder, into any) error {
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		return nil
	}
	// The decoder's error is not passed on, because it may quote what was sent.
	why := "it is malformed, or was cut off"
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		why = wrong.Field + " has the wrong type"
	} else if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		why = "it has an unknown field"
		if len(name) <= maxFieldName && (redact.Filter{}).Check("", name) == nil {
			why += ", " + name
		}
	}
	return fmt.Errorf("it is not one JSON object of known fields within %d bytes: %s", maxMessage, why)
}

func decodeWhole(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	err := decodeOne(decoder, into)
	if err == nil && strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return errors.New("it has text after its JSON object")
	}
	return err
}

type answer struct {
	Accepted bool   `json:"accepted"`
	Error    string `json:"error,omitempty"`
}

// ErrUnreachable means that no launcher listens at the socket.
var ErrUnreachable = errors.New("the launcher cannot be reached")

var errFlooded = errors.New("the launcher did not answer, since its socket is busy with other connections; stop the process that makes them")

// Send delivers a report, and returns nil only once the launcher has accepted it.
func Send(socket string, r Report) error {
	r.Version = version
	if err := r.validate(); err != nil {
		return err
	}
	conn, err := net.DialTimeout("unix", socket, ioTimeout)
	if errors.Is(err, syscall.EAGAIN) {
		return errFlooded
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer conn.Close()
	var a answer
	err = errors.Join(conn.SetDeadline(time.Now().Add(4*ioTimeout)), json.NewEncoder(conn).Encode(r), json.NewDecoder(conn).Decode(&a))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errFlooded
	} else if err != nil {
		return err
	}
	if !a.Accepted {
		return errors.New(a.Error)
	}
	return nil
}

// Receive is ReceiveIf with every valid report accepted. It is for a caller that stores no text.
func Receive(l net.Listener, heard func(kind string)) (stop func() *Report) {
	return ReceiveIf(l, func(Report) error { return nil }, heard)
}

// ReceiveIf serves reports on l until stop is called. stop returns the last accepted report for
// which IsEnding is true, or nil.
//
// admit is called with each valid report, and rejects it by returning an error, which goes back to
// the sender. heard is called with the kind of each accepted report.
//
// Connections are served one at a time, so a flood of them takes no memory and delays only the
// worker's own reports.
func ReceiveIf(l net.Listener, admit func(Report) error, heard func(kind string)) (stop func() *Report) {
	var last *Report
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			_ = conn.SetReadDeadline(time.Now().Add(ioTimeout))
			a := answer{Accepted: true}
			r, err := decode(conn)
			if err == nil {
				err = admit(r)
			}
			if err != nil {
				a = answer{Error: err.Error()}
			} else {
				heard(r.Kind)
				if IsEnding(r.Kind) {
					last = &r
				}
			}
			_ = conn.SetWriteDeadline(time.Now().Add(ioTimeout))
			_ = json.NewEncoder(conn).Encode(a) // A worker that has hung up needs no answer.
			_ = conn.Close()
		}
	}()
	return func() *Report {
		_ = l.Close()
		<-done
		return last
	}
}
