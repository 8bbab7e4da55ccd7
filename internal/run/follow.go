package run

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// CopyLog writes a run's stored output to w. With follow, it continues until the run has ended. It
// calls gap if the log was rotated so fast that some output may be missing.
func CopyLog(ctx context.Context, stateDir, id string, w io.Writer, follow bool, gap func()) error {
	t := tail{name: filepath.Join(runsIn(stateDir), id, logName), to: w, gap: gap}
	defer func() { _ = t.file.Close() }()
	for {
		live, err := Live(stateDir, id)
		if err == nil {
			err = t.catchUp()
		}
		if err != nil || !follow || !live {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// A tail reads a Log, and follows it across rotations.
type tail struct {
	name string
	to   io.Writer
	gap  func()
	// file is the log file that was read last. It stays open, so that it can be recognised after a
	// rotation has renamed it.
	file *os.File
}

// catchUp copies the output that has been written since the last call.
func (t *tail) catchUp() error {
	older, newer, err := t.openParts()
	if err != nil {
		return err
	}
	parts := slices.DeleteFunc([]*os.File{older, newer}, func(part *os.File) bool { return part == nil })
	seen := 1 + slices.IndexFunc(parts, func(part *os.File) bool { return sameFile(part, t.file) })
	for _, part := range parts[:seen] {
		_ = part.Close()
	}
	if t.file != nil {
		_, err = io.Copy(t.to, t.file)
	}
	if t.file != nil && len(parts) > 0 && seen == 0 {
		t.gap()
	}
	for _, part := range parts[seen:] {
		_ = t.file.Close()
		t.file = part
		if err == nil {
			_, err = io.Copy(t.to, part)
		}
	}
	return err
}

// openParts opens the older and the newer log file. It tries again if the log is rotated between
// the two. A file that does not exist is returned as nil.
func (t *tail) openParts() (older, newer *os.File, err error) {
	for {
		older, olderErr := openIfThere(t.name + olderSuffix)
		newer, newerErr := openIfThere(t.name)
		again, againErr := openIfThere(t.name + olderSuffix)
		steady := older == again || sameFile(older, again)
		_ = again.Close()
		err := errors.Join(olderErr, newerErr, againErr)
		if err == nil && steady {
			return older, newer, nil
		}
		_, _ = older.Close(), newer.Close()
		if err != nil {
			return nil, nil, err
		}
	}
}

func openIfThere(name string) (f *os.File, err error) {
	if f, err = os.Open(name); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return f, err
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
