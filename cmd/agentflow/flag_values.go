package main

import (
	"errors"
	"slices"
	"time"

	"agentflow/sandbox"
)

// A positiveDuration is a duration flag that must be above zero, so that it cannot switch a time
// limit off.
type positiveDuration time.Duration

func (l *positiveDuration) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("give a time above zero with its unit, such as 90s or 2h")
	}
	*l = positiveDuration(d)
	return nil
}

func (l *positiveDuration) String() string { return "" }
func (l *positiveDuration) Type() string   { return "duration" }

// A fileName is a path flag that must not be empty. Otherwise an unset shell variable would
// silently select the default.
type fileName string

func (f *fileName) Set(text string) error {
	*f = fileName(text)
	if text == "" {
		return errors.New("give a file's name")
	}
	return nil
}

func (f *fileName) String() string { return "" }
func (f *fileName) Type() string   { return "file" }

// A programName is a flag that names a program. Like a fileName, it must not be empty.
type programName string

func (p *programName) Set(text string) error {
	*p = programName(text)
	if text == "" {
		return errors.New("give a program's name or path")
	}
	return nil
}

func (p *programName) String() string { return "" }
func (p *programName) Type() string   { return "program" }

type backendName sandbox.Backend

func (b *backendName) Set(text string) error {
	*b = backendName(text)
	if !slices.Contains([]sandbox.Backend{sandbox.Linux, sandbox.Seatbelt, sandbox.OCI}, sandbox.Backend(text)) {
		return errors.New("give linux, seatbelt or oci")
	}
	return nil
}

func (b *backendName) String() string { return "" }
func (b *backendName) Type() string   { return "name" }
