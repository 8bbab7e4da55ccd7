package run

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"agentflow/internal/base/redact"
)

const logName, olderSuffix = "output.log", ".1"

// CheckMark starts the line that comes before each check's output in a log.
const CheckMark = "[check] "

// A Log stores the end of a run's output, up to a size limit. The latest output is in output.log,
// and the output before it is in output.log.1. Each file holds at most half the limit. The first
// write creates output.log.
type Log struct {
	name    string
	half    int64
	journal *Journal

	mu   sync.Mutex
	file *os.File
	size int64
	err  error
}

// Log returns the run's log.
func (r *Journal) Log(limit int64) *Log {
	return &Log{name: filepath.Join(r.Dir, logName), half: max(limit/2, 1), journal: r}
}

// Secrets returns the run's secrets. Whoever writes to the log must withhold them, since only the
// writer knows which writes belong to one stream.
func (l *Log) Secrets() redact.Secrets { return l.journal.withheld() }

// Write never fails, so that a full disk does not interrupt the worker's output. Close returns the
// first error.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := p; len(rest) > 0 && l.err == nil; {
		if l.file == nil || l.size == l.half {
			l.err = l.rotate()
			continue
		}
		var n int
		n, l.err = l.file.Write(rest[:min(int64(len(rest)), l.half-l.size)])
		rest, l.size = rest[n:], l.size+int64(n)
	}
	return len(p), nil
}

func (l *Log) rotate() (err error) {
	if l.file != nil {
		if err := errors.Join(l.file.Close(), os.Rename(l.name, l.name+olderSuffix)); err != nil {
			return err
		}
	}
	l.size = 0
	l.file, err = os.OpenFile(l.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return err
}

// Close closes the log, and returns the first error of any write.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.err
	l.err = os.ErrClosed
	if l.file != nil {
		err = errors.Join(err, l.file.Close())
	}
	return err
}
