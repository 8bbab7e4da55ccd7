// Package diff writes a size-limited diff for a reviewer to read. It compares the bytes itself, so
// no Git attribute, driver or setting can change what is shown.
package diff

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// The size limits in bytes: for one side of a file, for all the content read for one diff, and for
// the diff itself.
const (
	MaxFile    = 1 << 20
	MaxContent = 32 << 20
	MaxDiff    = 2 << 20
)

// The reasons for leaving a file's content out.
const (
	Hidden     = "it is hidden from workers"
	TooLarge   = "it is too large"
	Binary     = "it is binary"
	Secret     = "it holds a secret"
	NoCopy     = "there is no copy of it on this machine"
	InConflict = "it holds conflict markers"
)

// The modes are Git's.
const (
	ModeFile    = "100644"
	ModeProgram = "100755"
	ModeLink    = "120000"
)

// A Side is a file before or after a change. The zero Side means that the file does not exist.
type Side struct {
	Mode    string `json:"mode,omitempty"`
	Content []byte `json:"content,omitempty"`
	// Omitted, if set, is the reason why Content was left out.
	Omitted string `json:"omitted,omitempty"`
}

// A File is one changed path.
type File struct {
	Path     string
	Old, New Side
}

// A Diff is in the unified format.
type Diff struct {
	Text []byte
	// Paths lists every changed file. Omitted lists those whose content is not shown.
	Paths, Omitted []string
}

// Write returns the diff of files. A file whose content is left out is still named.
func Write(files []File) (d Diff) {
	var text bytes.Buffer
	for _, f := range files {
		body, why := f.body()
		if body == "" && why == "" && f.Old.Mode == f.New.Mode {
			continue
		}
		if text.Len()+len(body) > MaxDiff {
			why = TooLarge
		}
		d.Paths = append(d.Paths, f.Path)
		if why != "" {
			d.Omitted = append(d.Omitted, f.Path)
			body = "Not shown: " + why + "\n"
		}
		if text.Len() <= MaxDiff {
			text.WriteString(f.heading() + body)
		}
	}
	if text.Len() > MaxDiff {
		fmt.Fprintf(&text, "The diff ends here, at its limit. In all, %d files changed.\n", len(d.Paths))
	}
	d.Text = text.Bytes()
	return d
}

func (f File) heading() string {
	heading := fmt.Sprintf("diff --git %s %s\n", name("a/", f.Path), name("b/", f.Path))
	switch {
	case f.Old.Mode == f.New.Mode, f.Old.Omitted == NoCopy:
	case f.Old.Mode == "":
		heading += "new file mode " + f.New.Mode + "\n"
	case f.New.Mode == "":
		heading += "deleted file mode " + f.Old.Mode + "\n"
	default:
		heading += "old mode " + f.Old.Mode + "\nnew mode " + f.New.Mode + "\n"
	}
	return heading
}

func (f File) body() (text, omitted string) {
	labels := []string{name("a/", f.Path), name("b/", f.Path)}
	for at, side := range []Side{f.Old, f.New} {
		switch {
		case side.Omitted != "":
			return "", side.Omitted
		case side.Mode == "":
			labels[at] = "/dev/null"
		case bytes.IndexByte(side.Content, 0) >= 0:
			omitted = Binary
		}
	}
	if omitted != "" {
		return "", omitted
	}
	return udiff.Unified(labels[0], labels[1], string(f.Old.Content), string(f.New.Content)), ""
}

// name returns prefix+path, quoted if it has characters that could forge part of a diff, such as a
// newline.
func name(prefix, path string) string {
	if quoted := strconv.Quote(prefix + path); strings.Contains(quoted, `\`) {
		return quoted
	}
	return prefix + path
}

// A Budget counts the content that has been read for one diff.
type Budget int64

// Allows reports whether a file of this size may be read, and counts it if so.
func (b *Budget) Allows(size int64) bool {
	if size > MaxFile || int64(*b)+size > MaxContent {
		return false
	}
	*b += Budget(size)
	return true
}
