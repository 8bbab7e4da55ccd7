// Package model predicts what a Seatbelt profile allows, for tests on systems
// that have no Seatbelt. It applies published accounts of the precedence rules
// to the profile's text. Its answers are a model's, and no evidence of what
// macOS does.
//
// It touches no files, so it resolves no links, and it compares names byte for
// byte where most Mac volumes would ignore case.
package model

import "slices"

// A Model is a parsed profile. It is safe for concurrent use.
type Model struct {
	rules map[*operation][]rule // in the order of the text
}

type rule struct {
	Decision
	matches filter // nil in an unfiltered rule
}

// A Decision is what the deciding rule says.
type Decision struct {
	Allow bool
	// Absent is set if a denied call fails with ENOENT, and not with EPERM.
	Absent bool
	// Message is the rule's (with message ...).
	Message string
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
	// Name is that of a Mach service, a sysctl, a socket domain, POSIX shared
	// memory, a POSIX semaphore, a preference domain or an IOKit user client class.
	Name string
	// XPC and Local mark a Mach name that is not a global one.
	XPC, Local bool
	// Host and Port are an IP address, over TCP unless UDP is set.
	Host    string
	Port    int
	UDP     bool
	Process Process
}

// Allows reports whether the profile allows op on target.
func (m *Model) Allows(op string, target Target) bool {
	return m.Decide(op, target).Allow
}

// Decide says what happens to op on target. Rules for op itself are consulted before
// those for a wildcard over it. Decide panics on an unknown op, so that a
// misspelling in a test cannot pass for a denial.
func (m *Model) Decide(op string, target Target) Decision {
	o := operations()[op]
	if o == nil {
		panic("model: unknown operation " + op)
	}
	for ; o != nil; o = o.parent {
		if r, found := deciding(m.rules[o], target); found {
			return r.Decision
		}
		if o.open {
			return Decision{Allow: true}
		}
	}
	return Decision{}
}

// deciding returns the last filtered rule that matches target, or failing that
// the last unfiltered one.
func deciding(rules []rule, target Target) (unfiltered rule, found bool) {
	for _, r := range slices.Backward(rules) {
		switch {
		case r.matches == nil && !found:
			unfiltered, found = r, true
		case r.matches != nil && r.matches(target):
			return r, true
		}
	}
	return unfiltered, found
}
