package denials

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const tag = "agentflow-TAG234567ABC"

func entry(pid int, message string) string {
	line, _ := json.Marshal(map[string]any{"eventMessage": message, "processID": pid, "messageType": "Error"})
	return string(line) + "\n"
}

// kernel gives each message the tag.
func kernel(messages ...string) (output string) {
	for _, message := range messages {
		output += entry(0, message+"\n"+tag)
	}
	return output
}

func probe() string {
	return kernel("Sandbox: agentflow(7) deny(1) network-bind local:*:0",
		"Sandbox: agentflow(7) deny(1) file-read-data /private/tmp/"+tag+"/canary",
		"Sandbox: agentflow(7) deny(1) file-write-data /private/tmp/"+tag+"/share/canary")
}

func TestParse(t *testing.T) {
	const cat = "Sandbox: cat(9) deny(1) file-read-data /a"
	for name, c := range map[string]struct {
		output string
		want   []Denial
	}{
		"a denial":  {kernel(cat), []Denial{{"cat", "file-read-data", "/a"}}},
		"no target": {kernel("Sandbox: open(9) deny(1) lsopen"), []Denial{{"open", "lsopen", ""}}},
		"brackets": {
			kernel("Sandbox: A (B)(9) deny(1) process-exec* /x(1) deny(1) lsopen"), []Denial{{"A (B)", "process-exec*", "/x(1) deny(1) lsopen"}},
		},
		"repeats": {
			kernel(cat, "1 duplicate report for Sandbox: sh(8) deny(1) file-read-data /b", "3 duplicate reports for Sandbox: wc(10) deny(1) file-read-data /a"),
			[]Denial{{"sh", "file-read-data", "/b"}, {"wc", "file-read-data", "/a"}},
		},
		"control characters": {
			kernel("Sandbox: \x1b[2J(9) deny(1) file-read-data /a\n" + tag + "\n" + cat + "\u202e"),
			[]Denial{{`\x1b[2J`, "file-read-data", `/a\n` + tag + `\n` + cat + `\u202e`}},
		},
		"a worker that does as the probe did": {
			kernel("Sandbox: agentflow(9) deny(1) network-bind local:*:0", "Sandbox: agentflow(9) deny(1) file-read-data /"+tag+"/canary"),
			[]Denial{{"agentflow", "network-bind", "local:*:0"}, {"agentflow", "file-read-data", "/" + tag + "/canary"}},
		},
		"the probe's process later on": {kernel("Sandbox: agentflow(7) deny(1) signal target:others"), nil},
		"noise":                        {kernel("Sandbox: git(9) deny(1) mach-lookup com.apple.diagnosticd"), nil},
		"another sandbox":              {entry(0, cat+"\nagentflow-OTHER"), nil},
		"the tag in another's path":    {entry(0, cat+"/"+tag), nil},
		"not from the kernel":          {entry(501, cat+"\n"+tag), nil},
		"heading and count":            {"Filtering the log data\n" + `{"count":3,"finished":1}`, nil},
	} {
		got, err := parse(strings.NewReader(probe()+c.output), tag)
		if err != nil || !got.sawProbe || !slices.Equal(got.denials, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestAFloodIsCutOffAndSaidToBe(t *testing.T) {
	got, err := parse(strings.NewReader(strings.Repeat(kernel("Sandbox: a(9) deny(1) lsopen"), maxEvents+1)), tag)
	if err == nil || len(got.denials) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Sandbox: cat(9) deny(1) file-read-data /a", probe())
	f.Add("2 duplicate reports for Sandbox: \x1b(9) deny(1) x \n\xff"+strings.Repeat("é", 300), `{"eventMessage":1}`)
	f.Fuzz(func(t *testing.T, message, raw string) {
		got, _ := parse(strings.NewReader(kernel(message, message)+raw), tag)
		for i, d := range got.denials {
			if text := d.Process + d.Operation + d.Target; text != ui.Line(text) || len(text) > 1000 || d.Operation == "" {
				t.Errorf("unfit to print: %q", d)
			}
			if slices.Contains(got.denials[:i], d) {
				t.Errorf("repeated: %q", d)
			}
		}
		if other, _ := parse(strings.NewReader(kernel(message)), "agentflow-OTHER"); len(other.denials) > 0 {
			t.Errorf("taken for another sandbox's: %q", other.denials)
		}
	})
}

func TestOnlyALogThatShowsTheProbeCountsAsRead(t *testing.T) {
	for script, unreadable := range map[string]string{
		`cat "$0.probe" "$0.denial"`: "",
		`if [ -e "$0.asked" ]; then cat "$0.probe" "$0.denial"; fi; : >"$0.asked"`: "",
		`cat "$0.denial"`: "probe",
		`cat "$0.probe" "$0.denial"; echo "Could not open local log store" >&2; exit 77`: "Could not open local log store",
	} {
		program := fakeLog(t, script)
		log := read(t.Context(), program, time.Minute, tag, time.Now())
		if len(log.Entries) != 1 || (log.Unreadable == "") != (unreadable == "") || !strings.Contains(log.Unreadable, unreadable) {
			t.Errorf("%s: got %+v", script, log)
		}
	}
}

func TestALogThatHangsOrIsMissingIsUnreadable(t *testing.T) {
	for program, why := range map[string]string{fakeLog(t, "sleep 3600"): "no answer within 200ms", t.TempDir() + "/absent": "absent"} {
		log := read(t.Context(), program, 200*time.Millisecond, tag, time.Now())
		if lines := log.Lines(); len(lines) != 1 || !strings.Contains(lines[0], "unreadable") || !strings.Contains(lines[0], why) || log.Entries == nil {
			t.Errorf("%s: got %q", program, lines)
		}
	}
}

func fakeLog(t *testing.T, script string) string {
	program := filepath.Join(t.TempDir(), "log")
	for suffix, text := range map[string]string{
		"": "#!/bin/sh\nPATH=/usr/bin:/bin\n" + script, ".probe": probe(), ".denial": kernel("Sandbox: cat(9) deny(1) file-read-data /a"),
	} {
		testenv.Check(t, os.WriteFile(program+suffix, []byte(text), 0o755))
	}
	return program
}

func TestLatestKeepsTheEndAndCountsTheRest(t *testing.T) {
	var log Log
	for n := range 5 {
		log.Entries = append(log.Entries, Denial{"cat", "file-read-data", fmt.Sprint("/", n)})
	}
	want := []string{"(3 earlier denials are not shown)", "file-read-data /3 (cat)", "file-read-data /4 (cat)"}
	if got := log.Latest(2).Lines(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAPortCountsAsADeniedBind(t *testing.T) {
	for d, want := range map[Denial]bool{
		{"a", "network-bind", "local:*:0"}: true, {"a", "network-inbound", "local:*:80"}: true,
		{"a", "network-bind", "/private/tmp/a.sock"}: false, {"a", "network-outbound", "remote:*:80"}: false,
	} {
		if got := (Log{Entries: []Denial{d}}).DeniedBind(); got != want {
			t.Errorf("%v: got %v", d, got)
		}
	}
}

func TestABindErrorIsFoundHoweverTheOutputIsSplit(t *testing.T) {
	const errno = "PermissionError: [Errno 1] Operation not permitted"
	for text, want := range map[string]bool{
		"httptest: failed to listen on a port: listen tcp6 [::1]:0: bind: operation not permitted":    true,
		"Error: listen EPERM: operation not permitted 127.0.0.1:3000":                                 true,
		"Error: listen EPERM: operation not permitted ::1:3000":                                       true,
		"    self.socket.bind(self.server_address)\n    ~~~~^^^^\n" + errno:                           true,
		">       s.bind(('', 0))\nE       " + errno:                                                   true,
		`{"output":"    s.bind(('', 0))\n` + errno + `"}`:                                             true,
		errno + " (while attempting to bind on address ('', 0))":                                      true,
		"[Errno 1] error while attempting to bind on address ('::', 80): operation not permitted":     true,
		"listen tcp 127.0.0.1:80: bind: address already in use\nopen /a: operation not permitted":     false,
		"listen unix /a.sock: bind: operation not permitted":                                          false,
		"dial tcp 127.0.0.1:80: connect: operation not permitted":                                     false,
		"Error: listen EPERM: operation not permitted /tmp/a.sock":                                    false,
		"    s.bind(('', 0))\nOSError: [Errno 48] Address already in use\n\n    open('/a')\n" + errno: false,
	} {
		for _, size := range []int{7, 1 << 20} {
			var w BindWatcher
			padding := strings.Repeat("other output\n", 200)
			for part := range slices.Chunk([]byte(padding+text+"\n"+padding), size) {
				_, _ = w.Write(part)
			}
			if w.Seen() != want {
				t.Errorf("in parts of %d: %q: want %v", size, text, want)
			}
		}
	}
}
