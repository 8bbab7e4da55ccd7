package inplace

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Creating and removing a file costs more than writing a small file's bytes. So small copies share
// one file, the pack. Sealing moves the copies that are still needed to files of their own.
const (
	packName  = "pack"
	maxPacked = 64 << 10
)

type span struct{ Offset, Size int64 }

type pack struct {
	file *os.File
	out  *bufio.Writer
	size int64
}

func createPack(dir string) (*pack, error) {
	f, err := os.OpenFile(filepath.Join(dir, packName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return &pack{file: f, out: bufio.NewWriterSize(f, maxPacked)}, err
}

// add appends data to the pack and returns its position. close reports any write error.
func (p *pack) add(data []byte) span {
	_, _ = p.out.Write(data)
	s := span{p.size, int64(len(data))}
	p.size += s.Size
	return s
}

func (p *pack) close() error { return errors.Join(p.out.Flush(), p.file.Close()) }

// unpack moves each needed copy from the pack to its own file. If a power cut truncated the pack,
// the copy is incomplete too, and Restore reports that.
func (l *ledger) unpack(dir string, needed map[string]bool) error {
	packed := l.Packed
	l.Version, l.Packed = version, nil
	f, err := os.Open(filepath.Join(dir, packName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	for sum, s := range packed {
		if !needed[sum] {
			continue
		}
		data, err := io.ReadAll(io.NewSectionReader(f, s.Offset, s.Size))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, sum), data, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
