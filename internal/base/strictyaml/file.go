// Package strictyaml decodes the YAML files that people write for agentflow. A [Format] reads and
// parses a file, and the methods of [Value] decode its fields.
//
// It ignores nothing and guesses nothing. Every problem becomes a finding with its file and line. A
// scalar is read as text, so true and 010 keep their spelling.
package strictyaml

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// A Format is one kind of file.
type Format struct {
	// Kind names the format in messages.
	Kind     string
	Codes    Codes
	MaxBytes int
	// Create is the next step when the file is missing or empty.
	Create string
}

// Codes holds the finding code for each way in which a file of one format can be wrong.
type Codes struct {
	Missing, Unreadable, Invalid, UnknownField, TooLarge, Unsupported string
}

// Read returns the bytes of the regular file at path. It stops one byte past
// the size limit, which Parse then refuses.
func (f Format) Read(path string) ([]byte, error) {
	file, _, err := fsutil.OpenRegular(os.OpenFile, path)
	if fsutil.Absent(err) {
		// Callers may carry on when the file is missing, so a broken link must not be reported as
		// missing.
		if _, err := os.Lstat(path); fsutil.Absent(err) {
			return nil, f.refuse(f.Codes.Missing, path, 0, "the "+f.Kind+" file does not exist", f.Create)
		}
		// Another process may have made the file just now.
		file, _, err = fsutil.OpenRegular(os.OpenFile, path)
	}
	if err != nil {
		return nil, f.unreadable(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(f.MaxBytes)+1))
	if err != nil {
		return nil, f.unreadable(path, err)
	}
	return data, nil
}

func (f Format) unreadable(path string, err error) error {
	next := "make it a regular file that you can read"
	if fsutil.Absent(err) {
		return f.refuse(f.Codes.Unreadable, path, 0, "the "+f.Kind+" file is a link that leads nowhere", next)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return f.refuse(f.Codes.Unreadable, path, 0, fmt.Sprintf("cannot read the %s file: %v", f.Kind, err), next)
}

func (f Format) refuse(code, name string, line int, problem, next string) error {
	return finding.List{{Code: code, Problem: problem, Next: next, Path: name, Line: line}}
}
