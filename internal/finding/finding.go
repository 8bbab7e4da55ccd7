// Package finding holds the one shape in which agentflow says that something
// is wrong: a stable code, the problem, and the next step.
package finding

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Finding is one problem and its remedy. It is also an error.
type Finding struct {
	// Code is stable across releases; docs/findings.md lists them all.
	Code    string `json:"code"`
	Problem string `json:"problem"`
	Next    string `json:"next"`
	// Path and Line locate the cause, where they are known.
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Error gives the location and the problem, without the next step.
func (f Finding) Error() string {
	switch {
	case f.Path != "" && f.Line > 0:
		return fmt.Sprintf("%s:%d: %s", f.Path, f.Line, f.Problem)
	case f.Path != "":
		return f.Path + ": " + f.Problem
	}
	return f.Problem
}

// A List is several findings reported as one error.
type List []Finding

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, f := range l {
		lines[i] = f.Error()
	}
	return strings.Join(lines, "\n")
}

// Err returns l as an error, or nil when it is empty.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}

// Has reports whether err holds a finding with this code.
func Has(err error, code string) bool {
	return slices.ContainsFunc(From(err), func(f Finding) bool { return f.Code == code })
}

// From returns the findings in err. An error that holds none becomes a single
// finding with the code "error", so that nothing is dropped.
func From(err error) List {
	if err == nil {
		return nil
	}
	if l, ok := errors.AsType[List](err); ok {
		return l
	}
	if f, ok := errors.AsType[Finding](err); ok {
		return List{f}
	}
	return List{{Code: "error", Problem: err.Error(), Next: "remove that cause and run the command again"}}
}
