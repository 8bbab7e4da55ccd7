package denials

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxEvents limits the memory that a worker can make the launcher use by causing denials.
const maxEvents = 50_000

// An event is one message of the kernel.
type event struct {
	Denial
	pid string
}

type parsed struct {
	denials []Denial
	// sawProbe is set if the log has the denial that every launch's probe causes.
	sawProbe bool
}

// parse reads the output of `log show --style ndjson`. After an error, it still returns the denials
// that it has read.
//
// It leaves out every denial of the launch's probe, which it recognises as the first process to be
// denied the sandbox's canary file. The probe tries forbidden operations on purpose, including a
// TCP bind. Later it also signals every process, to find those of the sandbox.
func parse(r io.Reader, tag string) (parsed, error) {
	var events []event
	probe := ""
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 1<<20)
	for len(events) < maxEvents && lines.Scan() {
		e, ok := parseLine(lines.Bytes(), tag)
		switch {
		case !ok, e.pid == probe, e.isNoise():
		case probe == "" && strings.HasSuffix(e.Target, "/"+tag+"/canary"):
			probe = e.pid
			events = slices.DeleteFunc(events, func(earlier event) bool { return earlier.pid == probe })
		default:
			events = append(events, e)
		}
	}
	err := lines.Err()
	if len(events) == maxEvents {
		err = fmt.Errorf("it has too many denials, and only the first %d were read", maxEvents)
	}
	return parsed{distinct(events), probe != ""}, err
}

// message matches, for example, "Sandbox: git(123) deny(1) file-read-data /a/path".
// The kernel merges repeats into a message with a prefix.
var message = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:\d+ duplicate reports? for )?Sandbox: (.*?)\((\d+)\) deny\(\d+\) ([a-z][a-z0-9*-]{0,63})(?: +(.*))?$`)
})

// parseLine parses one line of the log. It reports false unless the line is a denial from the
// kernel with this tag. The output also has a heading and a closing count.
func parseLine(line []byte, tag string) (event, bool) {
	var entry struct {
		EventMessage string
		ProcessID    int
	}
	if json.Unmarshal(line, &entry) != nil || entry.ProcessID != 0 {
		return event{}, false
	}
	text, tagged := strings.CutSuffix(entry.EventMessage, "\n"+tag)
	m := message().FindStringSubmatch(text)
	if !tagged || m == nil {
		return event{}, false
	}
	return event{Denial{Process: printable(m[1]), Operation: m[3], Target: printable(m[4])}, m[2]}, true
}

// isNoise reports whether the denial is a harmless one that macOS's own libraries cause in working
// programs. Anthropic's sandbox-runtime ignores the same two services
// (src/sandbox/macos-sandbox-utils.ts).
func (d Denial) isNoise() bool {
	switch d.Operation {
	case "mach-lookup":
		return d.Target == "com.apple.diagnosticd" || d.Target == "com.apple.analyticsd"
	case "file-read-data", "file-read-metadata":
		return d.Target == "/dev/autofs_nowait" || strings.HasSuffix(d.Target, "/.CFUserTextEncoding") ||
			strings.Contains(d.Target, "/Library/Preferences/Logging/")
	case "sysctl-read":
		return d.Target == "kern.bootargs" || d.Target == "security.mac.lockdown_mode_state"
	}
	return false
}

// distinct keeps the latest denial of each operation and target.
func distinct(events []event) []Denial {
	denials, seen := []Denial{}, map[[2]string]bool{}
	for _, e := range slices.Backward(events) {
		if key := [2]string{e.Operation, e.Target}; !seen[key] {
			seen[key] = true
			denials = append(denials, e.Denial)
		}
	}
	slices.Reverse(denials)
	return denials
}
