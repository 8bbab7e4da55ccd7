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
		{14, "the operations in 14.4.1's libsandbox: Protonk/SANDBOX_LORE, book/graph/mappings/vocab/ops.json", `
			default appleevent-send file-clone file-ioctl file-link file-map-executable file-read* file-read-data file-read-metadata
			file-test-existence file-write* file-write-create file-write-data file-write-unlink fs-quota* fs-snapshot-mount
			iokit-get-properties ipc-sysv-sem job-creation lsopen mach-lookup mach-register network-bind network-inbound
			network-outbound nvram* process-exec* process-fork process-info* pseudo-tty signal sysctl-read sysctl-write
			system-fcntl system-socket user-preference-read`},
		{14, "the filters in 14.4.1's libsandbox: Protonk/SANDBOX_LORE, book/graph/mappings/vocab/filters.json", `
			extension fcntl-command global-name ioctl-command iokit-registry-entry-class ipc-posix-name local local-name
			preference-domain remote socket-domain sysctl-name target vnode-type`},
		{14, "compiled on 14.8.9: strands-agents/box, crates/containment/AGENTS.md and src/backend/macos/seatbelt-agent.sb", `
			version allow deny if defined? literal subpath regex self tcp`},
		{14, "in Codex's seatbelt_base_policy.sbpl, which 14.2 compiled up to an added last rule: https://github.com/openai/codex/issues/45119", `
			iokit-open ipc-posix-sem ipc-posix-shm-read* ipc-posix-name-prefix require-all same-sandbox sysctl-name-prefix`},
		{14, "in Nix's sandbox-defaults.sb, tried on 14.3.1: https://github.com/NixOS/nix/pull/10078", `
			begin param path-literal unix-socket`},
		// No report names a release for these. Their programs support 14, and use them without a guard.
		{14, "shipped in chromium/chromium, sandbox/policy/mac/common.sb", "prefix require-any with REGULAR-FILE"},
		{14, "shipped in WebKit/WebKit, com.apple.WebKit.NetworkProcess.sb.in", "xpc-service-name-prefix"},
		{14, "shipped in srt, dist/sandbox/macos-sandbox-utils.js", "AF_UNIX DIRECTORY global-name-prefix ipc-posix-shm message require-not"},

		{27, "in public profiles that are tested on 27; no report was found for an earlier release", "errno ENOENT"},
		{26, "unbound on 14.8.9 and 15.7.9: strands-agents/box, crates/containment/AGENTS.md", "file-graft file-ungraft"},
		{26, "unbound on 14.2, and not reported on for 15: https://github.com/openai/codex/issues/45119", "TIOCSTI"},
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
	for name := range strings.FieldsSeq("ip iokit-user-client-class") {
		r[name] = true
	}
	for _, w := range Vocabulary() {
		r[w.Name] = w.Since <= macOS
	}
	return r
}

// compile returns nodes without the rules that are guarded by a name
// that the release lacks. It fails on any other name that the release lacks.
func (r release) compile(nodes []node) ([]node, error) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n node) bool {
		has, known := r[n.guard()]
		return known && !has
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
