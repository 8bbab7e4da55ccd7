package fsutil

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
)

// DigestPrefix starts every digest that agentflow stores or prints.
const DigestPrefix = "sha256:"

// Digest returns a SHA-256 sum as DigestPrefix and 64 lower-case hexadecimal digits.
func Digest(sum [sha256.Size]byte) string { return DigestPrefix + hex.EncodeToString(sum[:]) }

// Hash returns the SHA-256 of a regular file, and writes the file's bytes to the writer also.
func Hash(name string, also io.Writer) ([sha256.Size]byte, error) {
	return hash(os.OpenFile, name, also)
}

// HashEntry returns the SHA-256 of a regular file or, if mode is that of a link, of the link's target.
// name is a path in root. If root is nil, name is an ordinary path.
func HashEntry(root *os.Root, name string, mode fs.FileMode) ([sha256.Size]byte, error) {
	open, readlink := os.OpenFile, os.Readlink
	if root != nil {
		open, readlink = root.OpenFile, root.Readlink
	}
	if mode.Type() != fs.ModeSymlink {
		return hash(open, name, io.Discard)
	}
	target, err := readlink(name)
	return sha256.Sum256([]byte(target)), err
}

func hash(open func(string, int, fs.FileMode) (*os.File, error), name string, also io.Writer) (sum [sha256.Size]byte, err error) {
	f, info, err := OpenRegular(open, name)
	if err != nil {
		return sum, err
	}
	defer f.Close()
	h := sha256.New()
	// Hiding the file's WriteTo method makes the copy use our buffer, so a small file does not
	// allocate 32 kB.
	_, err = io.CopyBuffer(io.MultiWriter(h, also), struct{ io.Reader }{f}, make([]byte, min(max(info.Size(), 512), 32<<10)))
	return [sha256.Size]byte(h.Sum(nil)), err
}
