package model

import (
	"strings"
	"testing"
)

const head = "(version 1)(deny default)"

func TestPrecedence(t *testing.T) {
	file := Target{Path: "/a/b"}
	local := Target{Host: "127.0.0.1", Port: 80}
	for _, c := range []struct {
		name, rules, op string
		target          Target
		want            bool
	}{
		{"default denies", ``, "file-read-data", file, false},
		{"last match denies", `(allow file-read* (literal "/a/b"))(deny file-read* (subpath "/a"))`, "file-read-data", file, false},
		{"last match allows", `(deny file-read* (literal "/a/b"))(allow file-read* (subpath "/a"))`, "file-read-data", file, true},
		{"specific allow survives", `(allow file-read-data (subpath "/a"))(deny file-read* (subpath "/a"))`, "file-read-data", file, true},
		{"specific deny survives", `(deny file-write-unlink (subpath "/a"))(allow file-write* (subpath "/a"))`, "file-write-unlink", file, false},
		{"specific miss falls through", `(deny file-write-unlink (subpath "/z"))(allow file-write* (subpath "/a"))`, "file-write-unlink", file, true},
		{"unfiltered deny loses", `(allow file-read* (subpath "/a"))(deny file-read*)`, "file-read-data", file, true},
		{"unfiltered allow loses", `(deny file-read* (subpath "/a"))(allow file-read*)`, "file-read-data", file, false},
		{"last unfiltered wins", `(allow file-read*)(deny file-read*)`, "file-read-data", file, false},
		{"no filter matches all", `(allow file-read* (with message "x"))`, "file-read-data", file, true},
		{"siblings are alternatives", `(allow file-read* (literal "/z") (literal "/a/b"))`, "file-read-data", file, true},
		{"all holds", `(allow file-read* (require-all (subpath "/a") (vnode-type REGULAR-FILE)))`, "file-read-data", file, true},
		{"all fails", `(allow file-read* (require-all (subpath "/a") (vnode-type DIRECTORY)))`, "file-read-data", file, false},
		{"any holds", `(allow file-read* (require-any (literal "/z") (prefix "/a/")))`, "file-read-data", file, true},
		{"not fails", `(allow file-read* (require-all (subpath "/a") (require-not (literal "/a/b"))))`, "file-read-data", file, false},
		{"not holds", `(allow file-read* (require-all (subpath "/a") (require-not (literal "/a/c"))))`, "file-read-data", file, true},
		{"subpath goes by component", `(allow file-read* (subpath "/a"))`, "file-read-data", Target{Path: "/ab"}, false},
		{"stray slash voids a deny", `(allow file-read*)(deny file-read* (subpath "/a/"))`, "file-read-data", file, true},
		{"parameter", `(allow file-read* (subpath (param "A")))`, "file-read-data", file, true},
		{"escapes", `(allow file-read* (literal "/\"\\;"))`, "file-read-data", Target{Path: `/"\;`}, true},
		{"regex is raw", `(allow file-read* (regex #"^/a\.b$"))`, "file-read-data", Target{Path: "/a.b"}, true},
		{"comment", "; (allow file-read*)\n", "file-read-data", file, false},
		{"guard", `(begin (if (defined? 'nvram*) (deny nvram*)))`, "nvram-get", Target{}, false},
		{"default misses nvram", ``, "nvram-get", Target{}, true},
		{"default misses process-info", ``, "process-info-pidinfo", Target{}, true},
		{"default misses iokit", ``, "iokit-get-properties", Target{}, true},
		{"default misses mapping", `(deny file-read*)`, "file-map-executable", file, true},
		{"default misses links", `(deny file-write*)`, "file-link", file, true},
		{"default misses fcntl", ``, "system-fcntl", Target{Command: "80"}, true},
		{"default misses existence", `(deny file-read*)`, "file-test-existence", file, true},
		{"a wildcard takes nothing back", `(deny fs-snapshot*)`, "fs-snapshot-mount", file, true},
		{"an exact name does", `(deny fs-snapshot-mount)`, "fs-snapshot-mount", file, false},
		{"older name", `(allow ipc-posix-shm)`, "ipc-posix-shm-write-create", Target{}, true},
		{"wildcard over a wildcard", `(allow ipc-posix*)`, "ipc-posix-sem-open", Target{}, true},
		{"local name", `(allow mach-lookup (local-name "a"))`, "mach-lookup", Target{Name: "a", Local: true}, true},
		{"local is not global", `(allow mach-lookup (global-name "a"))`, "mach-lookup", Target{Name: "a", Local: true}, false},
		{"localhost binds every IPv4 address", `(allow network-bind (local tcp "localhost:*"))`, "network-bind", Target{Host: "0.0.0.0"}, true},
		{"localhost binds every IPv6 address", `(allow network-bind (local tcp "localhost:*"))`, "network-bind", Target{Host: "::"}, true},
		{"localhost binds no mapped address", `(allow network-bind (local tcp "localhost:*"))`, "network-bind", Target{Host: "::ffff:127.0.0.1"}, false},
		{"port", `(allow network-outbound (remote tcp "localhost:80"))`, "network-outbound", local, true},
		{"other port", `(allow network-outbound (remote tcp "localhost:81"))`, "network-outbound", local, false},
		{"mapped address", `(allow network-outbound (remote tcp "localhost:80"))`, "network-outbound", Target{Host: "::ffff:127.0.0.1", Port: 80}, false},
		{"local admits all", `(allow network-outbound (local ip "localhost:1"))`, "network-outbound", Target{Host: "192.0.2.1", Port: 80}, true},
		{"unix is not IP", `(allow network-outbound (remote unix-socket (subpath "/")))`, "network-outbound", local, false},
	} {
		m, err := Parse(head+c.rules, map[string]string{"A": "/a"})
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := m.Allows(c.op, c.target); got != c.want {
			t.Errorf("%s: allowed = %v, want %v", c.name, got, c.want)
		}
	}
}

func TestParseRejects(t *testing.T) {
	long := `(literal "` + strings.Repeat("a", 1000) + `")`
	for _, c := range []struct{ text, want string }{
		{``, "empty"},
		{`(deny default)`, "(version 1)"},
		{head + `(allow file-reed*)`, "unknown operation"},
		{head + `(allow (literal "/a"))`, "no operation"},
		{head + `(allow file-read* (subtree "/a"))`, "unknown filter"},
		{head + `(allow file-read* (global-name "a"))`, "unknown filter"},
		{head + `(allow file-read* (vnode-type FOLDER))`, "unknown filter"},
		{head + `(allow file-read* (require-any))`, "no argument"},
		{head + `(allow file-read* (with no-sandbox))`, "unknown filter"},
		{head + `(allow file-read* (literal (param "A")))`, "not set"},
		{head + `(allow file-read* (regex #"("))`, "parsing regexp"},
		{head + `(allow file-read* (literal "\u0041"))`, "unknown escape"},
		{head + `(allow network-outbound (remote tcp "127.0.0.1:80"))`, "* or localhost"},
		{head + `(allow network-bind (remote tcp "*:80"))`, "unknown effect"},
		{head + `(if (defined? 'nvran*) (deny nvram*))`, "unknown condition"},
		{head + `(import "system.sb")`, "unknown form"},
		{head + `(begin (allow lsopen)`, "form is not closed"},
		{head + `)`, "closes nothing"},
		{head + `"a`, "string is not closed"},
		{head + strings.Repeat("(", 100), "nested"},
		{head + `"` + strings.Repeat("a", 1100) + `"`, "longer than"},
		{head + `(allow file-read* ` + strings.Repeat(long, 66) + `)`, "more than 65535"},
	} {
		if _, err := Parse(c.text, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.90s: error %v, want %q", c.text, err, c.want)
		}
	}
}

func TestUnknownOperationIsNoDenial(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("an unknown operation got an answer")
		}
	}()
	new(Model).Allows("file-reed-data", Target{})
}

// A text that parses still does with a rule added, and that rule decides.
func FuzzParse(f *testing.F) {
	f.Add(head + `(allow file-read* (require-all (subpath (param "A")) (require-not (regex #"\.b$"))))`)
	f.Add(head + `(begin (if (defined? 'system-fcntl) (deny system-fcntl (fcntl-command 80) (with message "\\")))) ; c`)
	f.Add(head + `(allow network-outbound (remote tcp "localhost:1") (remote unix-socket (literal "/a")))`)
	params := map[string]string{"A": "/a"}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Parse(text, params)
		if _, onMac := ParseOn(26, text, params); onMac == nil && err != nil {
			t.Fatalf("ParseOn accepts what Parse rejects with: %v", err)
		}
		if err != nil {
			return
		}
		m, err := Parse(text+"\n"+`(deny file-read-data (literal "/a"))`, params)
		if err != nil {
			t.Fatal(err)
		}
		m.CanConnectTCP("::1", 1)
		m.CanConnectUnix("/a")
		m.CanRename("/a", "/b")
		if m.CanRead("/a") {
			t.Error("the last rule did not decide")
		}
	})
}

func TestDecideReturnsTheDecidingRulesMessage(t *testing.T) {
	m, err := Parse(`(version 1)(deny default (with message "default"))
		(allow file-read* (subpath "/a"))(deny file-read* (subpath "/a/b") (with message "b"))`, nil)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/a": "", "/a/b/c": "b", "/z": "default"} {
		if got := m.Decide("file-read-data", Target{Path: path}); got != (Decision{Allow: want == "", Message: want}) {
			t.Errorf("%s: got %+v, want the message %q", path, got, want)
		}
	}
	if n := testing.AllocsPerRun(10, func() { m.Decide("file-read-data", Target{Path: "/z"}) }); n > 0 {
		t.Errorf("a decision allocates %v times", n)
	}
}
