package diff

import (
	"io"
	"io/fs"
	"os"

	"agentflow/internal/base/fsutil"
)

// ModeOf returns Git's mode for a regular file or a link.
func ModeOf(mode fs.FileMode) string {
	switch {
	case mode.Type() == fs.ModeSymlink:
		return ModeLink
	case mode&0o100 != 0:
		return ModeProgram
	}
	return ModeFile
}

// Read returns what is at path now. The content of a link is its target.
func (b *Budget) Read(root *os.Root, path string) Side {
	info, err := root.Lstat(path)
	switch {
	case fsutil.Absent(err), err == nil && info.IsDir():
		return Side{}
	case err != nil:
		return Side{Mode: ModeFile, Omitted: NoCopy}
	case !b.Allows(info.Size()):
		return Side{Mode: ModeOf(info.Mode()), Omitted: TooLarge}
	}
	s := Side{Mode: ModeOf(info.Mode())}
	if s.Content, err = content(root, path, s.Mode); err != nil {
		s.Omitted = NoCopy
	}
	return s
}

func content(root *os.Root, path, mode string) ([]byte, error) {
	if mode == ModeLink {
		target, err := root.Readlink(path)
		return []byte(target), err
	}
	f, _, err := fsutil.OpenRegular(root.OpenFile, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxFile))
}
