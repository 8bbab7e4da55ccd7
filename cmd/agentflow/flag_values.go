package main

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"agentflow/internal/agent/catalog"
	"agentflow/manifest"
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
	text = strings.ToLower(text)
	*b = backendName(text)
	if !slices.Contains([]sandbox.Backend{sandbox.Linux, sandbox.Seatbelt, sandbox.OCI}, sandbox.Backend(text)) {
		return errors.New("give linux, seatbelt or oci")
	}
	return nil
}

func (b *backendName) String() string { return "" }
func (b *backendName) Type() string   { return "name" }

// A providerName is a flag that names an agent.
type providerName string

func (p *providerName) Set(text string) error {
	*p = providerName(manifest.ProviderName(text))
	if !slices.Contains(catalog.Runnable(), string(*p)) {
		return errors.New("give one of " + strings.Join(catalog.Runnable(), ", "))
	}
	return nil
}

func (p *providerName) String() string { return "" }
func (p *providerName) Type() string   { return "agent" }

// A modelName is a flag that names a model. It must not look like one of the agent's own flags.
type modelName string

func (m *modelName) Set(text string) error {
	*m = modelName(text)
	if text == "" || text[0] == '-' || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return errors.New("give a model's name")
	}
	return nil
}

func (m *modelName) String() string { return "" }
func (m *modelName) Type() string   { return "model" }
