package sources

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"agentflow/internal/base/fsutil"
)

// A format is how one provider lays out its folder and its files.
type format struct {
	list func(l *lister, root string)
	read func(s *Session, d *decoder)
}

// formatOf returns the reader of a provider's sessions, if there is one.
func formatOf(provider string) (format, bool) {
	switch provider {
	case Claude:
		return format{listClaude, readClaude}, true
	case Codex:
		return format{listCodex, readCodex}, true
	case Copilot:
		return format{listCopilot, readCopilot}, true
	case VSCode:
		return format{listVSCode, readVSCode}, true
	case Agentflow:
		return format{listRuns, readRun}, true
	}
	return format{}, false
}

var buffers sync.Pool

// Scan reads the file once, in constant memory, and returns its structure. Every problem becomes a
// mark. Scan is safe for concurrent use.
func (f File) Scan() Session {
	s := Session{File: f, State: Unknown}
	if !f.Stamp.Mode.IsRegular() {
		s.mark(NotRegular)
		return s
	}
	file, before, err := openSource(f.Path)
	if err != nil {
		s.mark(Unreadable)
		return s
	}
	defer file.Close()
	s.readFile(file, before)
	return s
}

func (s *Session) readFile(file *os.File, before os.FileInfo) {
	s.Stamp = fsutil.StampOf(before)
	// Read only up to the size at open, or a fast writer could keep the scan going for ever.
	s.read(io.LimitReader(file, before.Size()))
	if after, err := file.Stat(); err != nil || fsutil.StampOf(after) != s.Stamp {
		s.mark(Growing)
	}
}

func openSource(path string) (*os.File, os.FileInfo, error) {
	return fsutil.OpenRegular(func(name string, flag int, mode os.FileMode) (*os.File, error) {
		return os.OpenFile(name, flag|syscall.O_NOFOLLOW, mode)
	}, path)
}

func (s *Session) read(content io.Reader) {
	reader, ok := formatOf(s.Provider)
	if !ok {
		s.mark(Unreadable)
		return
	}
	in, ok := buffers.Get().(*bufio.Reader)
	if !ok {
		in = bufio.NewReaderSize(nil, 128<<10)
	}
	defer buffers.Put(in)
	sum := sha256.New()
	in.Reset(io.TeeReader(content, sum))
	d := decoder{in: in, mark: s.mark}
	reader.read(s, &d)
	if d.err != nil {
		*s = Session{File: s.File, State: Unknown, Marks: []Mark{Unreadable}}
		return
	}
	s.Fingerprint = hex.EncodeToString(sum.Sum(nil))
	if slices.Contains(s.Marks, Torn) && s.State != Failed {
		s.State = CutOff // A partial last record shows that the session went on past the record before it.
	}
}

func (s *Session) mark(m Mark) {
	if i, found := slices.BinarySearch(s.Marks, m); !found {
		s.Marks = slices.Insert(s.Marks, i, m)
	}
}

// setWorkspace records dir unless a workspace is known. The first one counts, since an agent may
// change folders later.
func (s *Session) setWorkspace(dir string) {
	if s.Workspace == "" && filepath.IsAbs(dir) {
		s.Workspace = filepath.Clean(dir)
	}
}
