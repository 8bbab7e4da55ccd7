package model

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type filter func(Target) bool

func anyOf(filters []filter) filter {
	return func(t Target) bool { return slices.ContainsFunc(filters, func(f filter) bool { return f(t) }) }
}

func allOf(filters []filter) filter {
	return func(t Target) bool { return !slices.ContainsFunc(filters, func(f filter) bool { return !f(t) }) }
}

func (p *parser) filters(s subject, nodes []node) ([]filter, error) {
	var filters []filter
	for _, n := range nodes {
		f, err := p.filter(s, n)
		if err != nil {
			return nil, err
		}
		filters = append(filters, f)
	}
	return filters, nil
}

func (p *parser) filter(s subject, n node) (filter, error) {
	name, args := n.form()
	switch {
	case len(args) == 0:
		return nil, fmt.Errorf("unknown filter %q, or it has no argument", name)
	case name == "require-all", name == "require-any", name == "require-not" && len(args) == 1:
		return p.combination(s, name, args)
	case s == networkSubject && (name == "local" || name == "remote"):
		return p.address(name == "remote", args)
	case s == fileSubject && name == "regex" && len(args) == 1 && args[0].kind == regexNode:
		re, err := regexp.Compile(args[0].text)
		return func(t Target) bool { return re.MatchString(t.Path) }, err
	case s == fcntlSubject && name == "fcntl-command":
		return commands(args)
	}
	if f := symbolFilter(s, name, soleSymbol(args)); f != nil {
		return f, nil
	}
	test := stringTest(s, name)
	if test == nil || len(args) != 1 {
		return nil, fmt.Errorf("unknown filter %q, or it does not fit its operation or arguments", name)
	}
	value, err := p.value(args[0])
	return func(t Target) bool { return test(t, value) }, err
}

func (p *parser) combination(s subject, name string, args []node) (filter, error) {
	filters, err := p.filters(s, args)
	switch {
	case err != nil:
		return nil, err
	case name == "require-all":
		return allOf(filters), nil
	case name == "require-any":
		return anyOf(filters), nil
	}
	return func(t Target) bool { return !filters[0](t) }, nil
}

// stringTest returns the test of a filter that takes a string. As in Seatbelt,
// the string is not cleaned, so a stray slash makes it match nothing.
func stringTest(s subject, name string) func(Target, string) bool {
	switch {
	case s == fileSubject && (name == "literal" || name == "path-literal"):
		return func(t Target, v string) bool { return t.Path == v }
	case s == fileSubject && name == "subpath":
		return func(t Target, v string) bool {
			rest, ok := strings.CutPrefix(t.Path, v)
			return v == "/" || ok && (rest == "" || rest[0] == '/')
		}
	case s == fileSubject && name == "prefix":
		return func(t Target, v string) bool { return strings.HasPrefix(t.Path, v) }
	case s == fileSubject && name == "extension":
		return func(t Target, v string) bool { return t.Extension == v }
	}
	return nameTest(s, name)
}

// nameTest returns the test of a filter on a Target's Name.
func nameTest(s subject, name string) func(Target, string) bool {
	switch {
	case s == serviceSubject && name == "global-name", s == sysctlSubject && name == "sysctl-name",
		s == ipcSubject && name == "ipc-posix-name", s == preferenceSubject && name == "preference-domain",
		s == iokitSubject && (name == "iokit-registry-entry-class" || name == "iokit-user-client-class"):
		return func(t Target, v string) bool { return !t.XPC && !t.Local && t.Name == v }
	case s == serviceSubject && name == "global-name-prefix", s == sysctlSubject && name == "sysctl-name-prefix",
		s == ipcSubject && name == "ipc-posix-name-prefix":
		return func(t Target, v string) bool { return !t.XPC && !t.Local && strings.HasPrefix(t.Name, v) }
	case s == serviceSubject && name == "local-name":
		return func(t Target, v string) bool { return t.Local && t.Name == v }
	case s == serviceSubject && name == "xpc-service-name-prefix":
		return func(t Target, v string) bool { return t.XPC && strings.HasPrefix(t.Name, v) }
	}
	return nil
}

// symbolFilter returns a filter that takes one of a fixed set of symbols.
func symbolFilter(s subject, name, symbol string) filter {
	switch {
	case s == fileSubject && name == "vnode-type" && symbol == "DIRECTORY":
		return func(t Target) bool { return t.Type == Folder }
	case s == fileSubject && name == "vnode-type" && symbol == "REGULAR-FILE":
		return func(t Target) bool { return t.Type == File }
	case s == fileSubject && name == "ioctl-command" && symbol == "TIOCSTI":
		return func(t Target) bool { return t.Command == symbol }
	case s == socketSubject && name == "socket-domain" && symbol == "AF_UNIX":
		return func(t Target) bool { return t.Name == symbol }
	case s == processSubject && name == "target" && symbol == "self":
		return func(t Target) bool { return t.Process == Self }
	case s == processSubject && name == "target" && symbol == "same-sandbox":
		return func(t Target) bool { return t.Process != Outsider }
	}
	return nil
}

func commands(args []node) (filter, error) {
	for _, a := range args {
		if _, err := strconv.Atoi(a.text); err != nil || a.kind != symbolNode {
			return nil, fmt.Errorf("unknown fcntl command %q", a.text)
		}
	}
	return func(t Target) bool {
		return slices.ContainsFunc(args, func(a node) bool { return a.text == t.Command })
	}, nil
}

// address handles (local ...) and (remote ...). A Target holds the remote end
// of an outbound connection, and otherwise the local end.
func (p *parser) address(remote bool, args []node) (filter, error) {
	protocol := soleSymbol(args[:1])
	if len(args) != 2 || protocol != "unix-socket" && protocol != "tcp" && protocol != "ip" {
		return nil, fmt.Errorf("unknown network filter for %q", protocol)
	}
	outbound := p.op == "network-outbound"
	if p.op == "network*" || remote != outbound && (remote || protocol == "unix-socket") {
		return nil, fmt.Errorf("unknown effect of that end of a socket on %s", p.op)
	}
	if protocol == "unix-socket" {
		f, err := p.filter(fileSubject, args[1])
		return func(t Target) bool { return t.Path != "" && f(t) }, err
	}
	value, err := p.value(args[1])
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(value)
	if err != nil || host != "*" && host != "localhost" {
		return nil, fmt.Errorf("the host in %q must be * or localhost", value)
	}
	return func(t Target) bool {
		switch {
		case t.Host == "", t.UDP && protocol == "tcp":
			return false
		case outbound && !remote:
			return true // a local filter admits every destination
		}
		return (host == "*" || isLocalhost(t.Host, remote)) && (port == "*" || port == strconv.Itoa(t.Port))
	}, nil
}

// isLocalhost reports whether "localhost" matches host. On a Mac it covers all
// of the machine's addresses, but not their IPv4-mapped forms.
//
// As a remote address, the model knows only loopback to be the machine's. Any
// address that can be bound is the machine's. Reports differ on 0.0.0.0 and ::,
// and the model assumes the worse: that they match too.
func isLocalhost(host string, remote bool) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && !addr.Is4In6() && (addr.IsLoopback() || !remote)
}
