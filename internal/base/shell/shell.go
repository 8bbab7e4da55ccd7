// Package shell reads the shell scripts that users write in a manifest or a flag, and prepares
// them for /bin/sh so that a pipeline fails if any part of it fails.
//
// It follows the scripts that a script holds as text: the argument of `sh -c` or `bash -c`, and
// the arguments of `eval`. It reads no file, so a script file or a Makefile keeps its own rules.
package shell

import (
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Path is the shell that runs every script.
const Path = "/bin/sh"

const (
	// maxScript is the size of the longest argument that Linux passes to a program.
	maxScript = 128<<10 - 1
	// maxNesting is the maximum number of `sh -c` and `eval` commands around a script.
	maxNesting = 5
)

var errTooLong = errors.New("it is too long to be one argument of the shell")

// Argv returns the command that runs script with the rules of Pipefail, and stops at the first
// command that fails. The error says why the script is not valid.
func Argv(script string) ([]string, error) {
	text, err := Pipefail(script)
	if err != nil {
		return nil, err
	}
	return []string{Path, "-e", "-c", text}, nil
}

// Validate returns an error unless Argv and Pipefail accept script.
func Validate(script string) error {
	if _, err := Pipefail(script); err != nil {
		return fmt.Errorf("the shell script cannot be used: %w", err)
	}
	return nil
}

// parse reads a script that lies inside depth others. It tries bash's grammar first, since
// /bin/sh is bash on many systems.
func parse(script string, depth int) (*syntax.File, error) {
	if len(script) > maxScript {
		return nil, errTooLong
	}
	if depth > maxNesting {
		return nil, fmt.Errorf("sh -c and eval are nested more than %d deep", maxNesting)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		if file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), ""); err == nil {
			return file, nil
		}
	}
	return file, err
}

func offset(p syntax.Pos) int { return int(p.Offset()) }
