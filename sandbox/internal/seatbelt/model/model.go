// Package model predicts what a Seatbelt profile allows, for tests on systems
// that have no Seatbelt. It applies published accounts of the precedence rules
// to the profile's text. Its answers are a model's, and no evidence of what
// macOS does.
//
// It touches no files, so it resolves no links, and it compares names byte for
// byte where most Mac volumes would ignore case.
package model

import "slices"

// A Model is a parsed profile.
type Model struct {
	rules map[string][]rule // by operation, in the order of the text
}

type rule struct {
	allow   bool
	matches filter // nil in an unfiltered rule
}

// Type is the type of a file.
type Type int

// The types of file that a profile tells apart.
const (
	File Type = iota
	Folder
	Special
)

// Process is how the target of a signal or an enquiry relates to the caller.
type Process int

// The relations between processes.
const (
	Outsider Process = iota
	SameSandbox
	Self
)

// A Target is what an operation acts on. Only the fields that concern the
// operation need be set.
type Target struct {
	// Path is the resolved path of a file or a unix socket.
	Path string
	Type Type
	// Extension is the class of a sandbox extension held for Path.
	Extension string
	// Command is an ioctl's name or an fcntl's number.
	Command string
	// Name is that of a Mach service, a sysctl or a socket domain.
	Name string
	XPC  bool
	// Host and Port are an IP address, over TCP unless UDP is set.
	Host    string
	Port    int
	UDP     bool
	Process Process
}

// Allows reports whether the profile allows op on target. Rules for op itself
// are consulted before those for a wildcard over it. Among the rules for one
// name, the last filtered rule that matches decides, or failing that the last
// unfiltered one. Allows panics on an unknown op, so that a misspelling in a
// test cannot pass for a denial.
func (m *Model) Allows(op string, target Target) bool {
	if _, known := subjectOf(op); !known {
		panic("model: unknown operation " + op)
	}
	ops := lineage(op)
	for _, name := range ops {
		if allow, decided := decide(m.rules[name], target); decided {
			return allow
		}
	}
	return !slices.Contains(ops, "default")
}

func decide(rules []rule, target Target) (allow, decided bool) {
	for _, r := range slices.Backward(rules) {
		switch {
		case r.matches == nil && !decided:
			allow, decided = r.allow, true
		case r.matches != nil && r.matches(target):
			return r.allow, true
		}
	}
	return allow, decided
}
