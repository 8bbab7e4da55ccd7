package main

import (
	"errors"
	"slices"
	"time"

	"agentflow/sandbox"
)

// A limit is a duration flag that cannot switch its limit off.
type limit time.Duration

func (l *limit) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("give a time above zero with its unit, such as 90s or 2h")
	}
	*l = limit(d)
	return nil
}

func (l *limit) String() string { return "" }
func (l *limit) Type() string   { return "duration" }

// A fileName is a flag that an unset shell variable cannot turn into the default.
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

// A program is a flag that an unset shell variable cannot turn into the default.
type program string

func (p *program) Set(text string) error {
	*p = program(text)
	if text == "" {
		return errors.New("give a program's name or path")
	}
	return nil
}

func (p *program) String() string { return "" }
func (p *program) Type() string   { return "program" }

type backend sandbox.Backend

func (b *backend) Set(text string) error {
	*b = backend(text)
	if !slices.Contains([]sandbox.Backend{sandbox.Linux, sandbox.Seatbelt, sandbox.OCI}, sandbox.Backend(text)) {
		return errors.New("give linux, seatbelt or oci")
	}
	return nil
}

func (b *backend) String() string { return "" }
func (b *backend) Type() string   { return "name" }
