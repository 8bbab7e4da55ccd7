// Package assets identifies what an agent loads, such as a skill's folder: it
// hashes it, pins it in the lock file, keeps verified copies, and quarantines
// what does not match. A digest says that bytes are unchanged, not that they
// are safe.
package assets

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"agentflow/internal/fsutil"
)

// A Digest identifies the content of a folder, as "sha256:" and 64 lower-case
// hexadecimal digits.
type Digest string

func (d Digest) valid() bool {
	digits, ok := strings.CutPrefix(string(d), "sha256:")
	return ok && len(digits) == 2*sha256.Size && strings.Trim(digits, "0123456789abcdef") == ""
}

// Sum returns the digest of the folder dir. It covers names, contents, owners'
// executable bits and link targets, and is the same on every system;
// docs/lock-file.md defines it. Sum refuses special files, links that could
// leave dir, names that some disk cannot hold, and folders past its limits.
func Sum(dir string) (Digest, error) {
	t, err := openTree(dir)
	if err != nil {
		return "", err
	}
	defer t.root.Close()
	return t.sum(nil)
}

// sum hashes t. If into is not nil, it receives the very bytes that are hashed.
func (t *tree) sum(into *os.Root) (Digest, error) {
	h := sha256.New()
	fmt.Fprint(h, "agentflow-tree-1\n")
	buffer := make([]byte, 32<<10)
	for _, e := range t.entries {
		if into != nil {
			if err := into.MkdirAll(path.Dir(e.name), 0o755); err != nil {
				return "", err
			}
		}
		content := sha256.New()
		var err error
		if e.kind == kindLink {
			fmt.Fprint(content, e.target)
			if into != nil {
				err = into.Symlink(e.target, e.name)
			}
		} else {
			err = t.readFile(e, content, into, buffer)
		}
		if err != nil {
			return "", err
		}
		fmt.Fprintf(h, "%s %x %d %s\n", e.kind, content.Sum(nil), len(e.name), e.name)
	}
	return Digest(fmt.Sprintf("sha256:%x", h.Sum(nil))), nil
}

func (t *tree) readFile(e entry, w io.Writer, into *os.Root, buffer []byte) error {
	in, _, err := fsutil.OpenRegular(t.root.OpenFile, e.onDisk)
	if err != nil {
		return t.unreadable(e.onDisk, err)
	}
	defer in.Close()
	// The listed size is the one that was held against the limit.
	limited := io.LimitReader(in, e.size+1)
	var n int64
	if into != nil {
		if n, err = writeFile(into, e, io.TeeReader(limited, w)); err != nil {
			return err
		}
	} else if n, err = io.CopyBuffer(w, limited, buffer); err != nil {
		return t.unreadable(e.onDisk, err)
	}
	if n != e.size {
		return t.finding("asset-unreadable", e.onDisk, "the file changed while it was read", "stop whatever is writing to it, and try again")
	}
	return nil
}
