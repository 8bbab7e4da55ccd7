// Package seatbelt renders a view as a profile for macOS's sandbox-exec. It
// does no I/O and builds on every OS.
//
// Seatbelt lets the last matching rule decide, except that a rule for a
// specific operation outranks one for a wildcard, and a filtered rule outranks
// an unfiltered one. The profile puts wildcards before specific operations and
// unfiltered rules before filtered ones wherever they disagree, so it can be
// read from top to bottom.
package seatbelt

import (
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/view"
)

// maxArgBytes is half of what macOS allows for arguments and environment
// together. The rest is left to the command.
const maxArgBytes = 512 << 10

// All rules are inside one form, so that a profile that is cut short fails to
// parse. It cannot load without its last denies.
const (
	opening = "(version 1)\n(begin\n"
	closing = ")\n"
)

// A Config says what a confined process may reach.
type Config struct {
	View view.View
	// Start is the folder in which commands start. It may be empty.
	Start string
	// Listed are hidden folders that may be listed.
	Listed []string
	// Names hides files that do not exist yet.
	Names []Names
	// Sockets are unix sockets outside the writable paths that may be
	// connected to.
	Sockets []string
	// Ports are loopback TCP ports that may be connected to.
	Ports []int
	// LocalServers allows listening on any TCP port, and connecting to any TCP
	// port of this machine.
	LocalServers bool
	// Certificates allows asking the system to verify a certificate. The
	// service that does so can fetch URLs, and not through the proxy.
	Certificates bool
	// Preferences are the preference domains that may be read.
	Preferences []string
	// Tag marks this run's denials in the system log. It may be empty.
	Tag string
}

// A Param is a value that the text of a profile refers to by name.
type Param struct{ Name, Value string }

// A Profile is the input of sandbox-exec. No path from a Config is part of
// Text, so no file name can change what Text means.
type Profile struct {
	Text   string
	Params []Param
}

// Render makes a deny-by-default profile. Its errors are findings.
func Render(c Config) (Profile, error) {
	c, err := canonicalConfig(c)
	if err != nil {
		return Profile{}, err
	}
	w := &writer{tag: c.Tag, names: map[string]string{}}
	w.profile(c)
	p := Profile{Text: w.text.String(), Params: w.params}
	if size := argBytes(p.Command(nil)); size > maxArgBytes {
		return Profile{}, finding.List{{
			Code:    finding.SeatbeltProfileTooLarge,
			Problem: fmt.Sprintf("the sandbox profile for %d paths is %d bytes; the limit is %d", len(c.View), size, maxArgBytes),
			Next:    "grant and hide whole folders in place of the many files in them",
		}}
	}
	return p, nil
}

func (w *writer) profile(c Config) {
	w.text.WriteString(opening)
	w.defaults()
	w.processes()
	w.sysctls()
	w.services()
	w.ipc()
	w.preferences(c.Preferences)
	w.loader()
	w.files(c.View, c.Start, c.Names)
	w.metadata(c.View, c.Sockets)
	w.listed(c.Listed)
	w.missingParents(c.View)
	w.pins(c.View)
	w.hereDocuments()
	w.devices()
	w.network(c.Sockets, c.Ports)
	if c.LocalServers {
		w.localServers()
	}
	w.denyEscapes()
	if c.Certificates {
		w.certificates()
	}
	w.text.WriteString(closing)
}

// argBytes counts args as exec does, each with its terminator and pointer.
func argBytes(args []string) (n int) {
	for _, a := range args {
		n += len(a) + 1 + 8
	}
	return n
}

// Command returns the arguments that run argv under the profile.
func (p Profile) Command(argv []string) []string {
	args := []string{"/usr/bin/sandbox-exec", "-p", p.Text}
	for _, param := range p.Params {
		args = append(args, "-D"+param.Name+"="+param.Value)
	}
	return append(append(args, "--"), argv...)
}

// String gives the parameters as comments, then the text.
func (p Profile) String() string {
	var b strings.Builder
	for _, param := range p.Params {
		fmt.Fprintf(&b, "; %s = %s\n", param.Name, param.Value)
	}
	return b.String() + p.Text
}
