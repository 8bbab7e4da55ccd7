package denials

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// DeniedBind reports whether the log shows a denied attempt to listen on a port.
// The target of a port is like "local:*:8080", and that of a unix socket is its path.
func (l Log) DeniedBind() bool {
	return slices.ContainsFunc(l.Entries, func(d Denial) bool {
		return (d.Operation == "network-bind" || d.Operation == "network-inbound") && !strings.HasPrefix(d.Target, "/")
	})
}

var bindError = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		// Go.
		`listen tcp[46]? \S+ (bind|listen): operation not permitted`,
		// Node. For a unix socket, a path stands in place of the address.
		`listen EPERM: operation not permitted (\d+\.\d+\.\d+\.\d+|[0-9a-f]*:[0-9a-f]*:)`,
		// Python's asyncio and socket.create_server.
		`\[Errno 1\] [^\n]{0,40}while attempting to bind on address \(`,
		// Any other Python, where only the traceback names the call.
		`\.bind\b[^\n]*\n([^\n]*\n)?[^\n]*\[Errno 1\] Operation not permitted`,
	}, "|"))
})

// A BindWatcher searches a command's output for the error message of a denied TCP bind. It is the
// fallback for when the system log is unreadable. The zero value is ready to use, and is safe for
// concurrent use.
type BindWatcher struct {
	mu sync.Mutex
	// recent is the end of the output, since an error may span writes.
	recent []byte
	seen   bool
}

// Write never fails.
func (w *BindWatcher) Write(p []byte) (int, error) {
	const overlap = 1024
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.seen {
		w.recent = append(w.recent, p...)
		if bytes.Contains(w.recent, []byte("not permitted")) {
			// An agent's output is JSON, in which the line breaks of its commands' output are
			// escaped.
			w.seen = bindError().Match(bytes.ReplaceAll(w.recent, []byte(`\n`), []byte("\n")))
		}
		w.recent = slices.Delete(w.recent, 0, max(len(w.recent)-overlap, 0))
	}
	return len(p), nil
}

// Seen reports whether the output so far has such an error.
func (w *BindWatcher) Seen() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}
