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

// CopyLog writes what is kept of a run's output to w. With follow it goes on
// until the run has ended. It calls gap where the log has turned so fast
// that some of the output may be missing.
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

// A tail reads a Log across its turns.
type tail struct {
	name string
	to   io.Writer
	gap  func()
	// file is the part that was read last. Being open, it keeps its identity.
	file *os.File
}

func (t *tail) catchUp() error {
	older, newer, err := t.parts()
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

// parts opens the two files as they were at one moment. Either may be nil.
func (t *tail) parts() (older, newer *os.File, err error) {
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
