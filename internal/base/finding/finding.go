// Package finding defines how agentflow reports a problem: with a stable code, a description and a
// next step. codes.go lists the codes.
package finding

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Finding is one problem and its remedy. It is also an error.
type Finding struct {
	// Code is stable across releases; docs/reference/findings.md lists them all.
	Code    string `json:"code"`
	Problem string `json:"problem"`
	Next    string `json:"next"`
	// Path and Line locate the cause, where they are known.
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Error returns the location and the problem, without the next step.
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

// From returns the findings in err. Errors that are not findings, whether err itself or parts
// joined into it, become one last finding with the code Unclassified. So no error is dropped.
func From(err error) List {
	found, rest := split(err)
	if rest != nil {
		return append(found, Finding{Code: Unclassified, Problem: rest.Error(), Next: "remove that cause and run the command again"})
	}
	return found
}

// split separates the findings in err from its other errors.
func split(err error) (found List, rest error) {
	switch e := err.(type) { //nolint:errorlint // This is the unwrapping.
	case List:
		return slices.Clip(e), nil
	case Finding:
		return List{e}, nil
	case interface{ Unwrap() error }:
		found, rest = split(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range e.Unwrap() {
			more, other := split(part)
			found, rest = append(found, more...), errors.Join(rest, other)
		}
	}
	if len(found) == 0 {
		return nil, err
	}
	return found, rest
}

// Unwritable returns the finding for a failed write in the folder dir.
func Unwritable(code, problem, dir string, err error) error {
	return Finding{
		Code: code, Problem: problem + ": " + err.Error(), Path: dir,
		Next: "make sure that you can write to that folder and that its disk has room",
	}
}
