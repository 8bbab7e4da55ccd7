package state

import "errors"

// A Problem says why a File could not be loaded.
type Problem int

const (
	// Absent means that nothing is at the path. A dangling link is Unreadable instead, since the
	// link may lead to a disk that is not mounted.
	Absent Problem = iota + 1
	// Newer means that a later release wrote the file. Do not replace or delete such a file.
	Newer
	// Damaged means that the content is not valid.
	Damaged
	// Unreadable means that something is at the path, but its content, and so its version, is unknown.
	Unreadable
)

// A loadError has the text of its cause, so that callers can put the text in their own messages.
type loadError struct {
	error
	problem Problem
	version int
}

func (e loadError) Unwrap() error { return e.error }

// ProblemOf returns the Problem that err reports. It returns 0 for nil, and for any other error,
// such as a failed write.
func ProblemOf(err error) Problem {
	e, _ := errors.AsType[loadError](err)
	return e.problem
}

// VersionOf returns the version of the file that err reports as Newer.
func VersionOf(err error) int {
	e, _ := errors.AsType[loadError](err)
	return e.version
}
