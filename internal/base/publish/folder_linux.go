package publish

import (
	"os"

	"golang.org/x/sys/unix"
)

func (d folder) exchange(a, b string) error {
	return unix.Renameat2(d.fd(), a, d.fd(), b, unix.RENAME_EXCHANGE)
}

func (d folder) renameExclusive(from, to string) error {
	return unix.Renameat2(d.fd(), from, d.fd(), to, unix.RENAME_NOREPLACE)
}

// cloneOrCreate makes name a clone of in, and returns nil. If the disk cannot, it returns an empty file to fill.
func (d folder) cloneOrCreate(in *os.File, name string) (*os.File, error) {
	out, err := d.open(name, createFlags)
	if err == nil && unix.IoctlFileClone(int(out.Fd()), int(in.Fd())) == nil {
		return nil, out.Close()
	}
	return out, err
}
