package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Word is a bare name in a profile: a form, an operation, a filter or a symbol.
type Word struct {
	Name string
	// Since is the oldest macOS known to compile the name. Releases before 14
	// are not supported, and not looked into.
	Since int
	// Source says where that is known from.
	Source string
}

// Vocabulary lists every name in the profiles that agentflow writes or has written.
func Vocabulary() (words []Word) {
	for _, group := range []struct {
		since         int
		source, names string
	}{
		{14, "strands-agents/box, crates/containment/AGENTS.md: compiled on 14.8.9", `
			version allow deny default if defined? literal subpath regex target self remote tcp sysctl-name global-name
			process-info* process-fork signal mach-lookup sysctl-read system-socket network-bind network-inbound network-outbound
			file-read* file-read-metadata file-write* file-write-create file-write-data file-write-unlink
			file-clone file-ioctl file-link file-map-executable file-test-existence fs-snapshot-mount`},
		{14, "the profiles of Codex, srt and Chromium", `
			begin param with message prefix path-literal require-all require-any vnode-type DIRECTORY REGULAR-FILE extension
			same-sandbox sysctl-name-prefix sysctl-write global-name-prefix xpc-service-name-prefix local unix-socket
			socket-domain AF_UNIX process-exec* pseudo-tty ipc-posix-sem lsopen appleevent-send job-creation mach-register
			nvram* iokit-get-properties system-fcntl fcntl-command ioctl-command local-name ipc-posix-name ipc-posix-name-prefix
			ipc-posix-shm ipc-posix-shm-read* ipc-sysv-sem user-preference-read preference-domain iokit-open iokit-registry-entry-class`},
		{26, "strands-agents/box, crates/containment/AGENTS.md: compiled on 26.6.2", "file-graft file-ungraft fs-quota*"},
		{26, "https://github.com/openai/codex/issues/45119: unbound on 14.3, compiled on 26.6.2", "TIOCSTI"},
	} {
		for name := range strings.FieldsSeq(group.names) {
			words = append(words, Word{name, group.since, group.source})
		}
	}
	return words
}

// A release knows which names one version of macOS compiles.
type release map[string]bool

func releaseOf(macOS int) release {
	// The model knows some names that no profile of ours has, so that tests
	// can write their own. Those are taken to be in every release.
	r := release{}
	for name := range operations() {
		r[name] = true
	}
	for name := range strings.FieldsSeq("require-not ip iokit-user-client-class") {
		r[name] = true
	}
	for _, w := range Vocabulary() {
		r[w.Name] = w.Since <= macOS
	}
	return r
}

// compile returns nodes without the rules that are guarded by an operation
// that the release lacks. It fails on any other name that the release lacks.
func (r release) compile(nodes []node) ([]node, error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n node) bool {
		op := n.guard()
		return Known(op) && !r[op]
	})
	for i, n := range nodes {
		if n.isName() && !r[n.text] {
			return nil, fmt.Errorf("unbound variable: %s", n.text)
		}
		var err error
		if nodes[i].items, err = r.compile(n.items); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// isName reports whether n is a symbol that the compiler must look up.
func (n node) isName() bool {
	_, err := strconv.Atoi(n.text)
	return n.kind == symbolNode && err != nil && !strings.HasPrefix(n.text, "'")
}

// guard returns OP if n is (if (defined? 'OP) RULE), or else "".
func (n node) guard() string {
	head, args := n.form()
	if head != "if" || len(args) != 2 {
		return ""
	}
	head, test := args[0].form()
	if op, quoted := strings.CutPrefix(soleSymbol(test), "'"); head == "defined?" && quoted {
		return op
	}
	return ""
}
