// Package report is how a worker speaks to its launcher: one small message with
// a closed schema for each connection to the run's socket. What a worker says
// is a claim, and is kept apart from what the launcher measured.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// SocketVariable names the environment variable that holds the socket's path.
const SocketVariable = "AGENTFLOW_SOCKET"

// WaitSocketVariable names the socket of the agentflow wait that runs a command.
// Progress goes there, and on to the launcher if that wait counts it.
const WaitSocketVariable = "AGENTFLOW_WAIT_SOCKET"

// The kinds of report.
const (
	Done    = "done"
	Blocked = "blocked"
	// Progress says that the work goes on. It never replaces an earlier report.
	Progress = "progress"
)

const (
	version  = 1
	maxField = 2000
	// maxMessage allows for JSON's longest escapes.
	maxMessage = 40 << 10
	patience   = 5 * time.Second
)

// A Report is a worker's own account of how its work ended.
type Report struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	// Summary is what was done or, when blocked, what is missing.
	Summary string `json:"summary,omitempty"`
	Risks   string `json:"risks,omitempty"`
	// Next is the one thing that a person should do.
	Next string `json:"next,omitempty"`
}

func (r Report) validate() error {
	switch {
	case r.Version != version:
		return fmt.Errorf("the report's version is %d, and this launcher reads %d", r.Version, version)
	case r.Kind != Done && r.Kind != Blocked && r.Kind != Progress:
		return errors.New("the report's kind must be progress, done or blocked")
	case r.Kind == Blocked && strings.TrimSpace(r.Summary) == "":
		return errors.New("a blocked report needs a reason")
	case max(len(r.Summary), len(r.Risks), len(r.Next)) > maxField:
		return fmt.Errorf("each text in a report has at most %d bytes; leave out logs and transcripts", maxField)
	}
	return nil
}

func decode(from io.Reader) (Report, error) {
	var r Report
	decoder := json.NewDecoder(io.LimitReader(from, maxMessage))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return r, fmt.Errorf("the report is not one JSON object of known fields within %d bytes: %w", maxMessage, err)
	}
	return r, r.validate()
}

type answer struct {
	Accepted bool   `json:"accepted"`
	Error    string `json:"error,omitempty"`
}

// ErrUnreachable means that no launcher listens at the socket.
var ErrUnreachable = errors.New("the launcher cannot be reached")

// Send delivers a report, and returns nil only once the launcher has accepted it.
func Send(socket string, r Report) error {
	r.Version = version
	if err := r.validate(); err != nil {
		return err
	}
	conn, err := net.DialTimeout("unix", socket, patience)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer conn.Close()
	var a answer
	if err := errors.Join(conn.SetDeadline(time.Now().Add(4*patience)), json.NewEncoder(conn).Encode(r), json.NewDecoder(conn).Decode(&a)); err != nil {
		return err
	}
	if !a.Accepted {
		return errors.New(a.Error)
	}
	return nil
}

// Receive serves l until the function that it returns is called, which gives
// the last report of an ending, or nil. heard is told the kind of each report
// that is accepted. Connections are served one at a time, so a flood costs the
// launcher nothing and delays only the worker's own reports.
func Receive(l net.Listener, heard func(kind string)) (stop func() *Report) {
	var last *Report
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			_ = conn.SetDeadline(time.Now().Add(patience))
			a := answer{Accepted: true}
			if r, err := decode(conn); err != nil {
				a = answer{Error: err.Error()}
			} else if heard(r.Kind); r.Kind != Progress {
				last = &r
			}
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
