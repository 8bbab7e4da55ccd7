package stdio

import (
	"io"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An input copies the caller's standard input into a pipe. A nil input means that standard input is
// already a pipe, and is given to the command directly. The methods accept nil.
type input struct {
	source, read, write *os.File
	// position is the offset of a regular file when it was opened, or -1 for any other source.
	position int64
	// fed receives the number of bytes that went into the pipe.
	fed chan int64
}

func openInput(source *os.File) (*os.File, *input, error) {
	in := &input{position: -1}
	if info, err := source.Stat(); err == nil {
		in.source = source
		switch info.Mode().Type() {
		case os.ModeNamedPipe:
			return source, nil, nil
		case 0:
			if in.position, err = source.Seek(0, io.SeekCurrent); err != nil {
				return nil, nil, err
			}
		}
	}
	var err error
	in.read, in.write, err = os.Pipe()
	return in.read, in, err
}

func (in *input) start() {
	if in == nil {
		return
	}
	in.fed = make(chan int64, 1)
	go func() {
		defer in.write.Close()
		var n int64
		switch {
		case in.position >= 0:
			n, _ = io.Copy(in.write, io.NewSectionReader(in.source, in.position, math.MaxInt64-in.position))
		case in.source != nil:
			_, _ = io.Copy(in.write, foreground{in.source})
		}
		in.fed <- n
	}()
}

// close closes the pipe. If the source is a regular file, close also moves its offset to just after
// what the command really read, as if there had been no pipe. A shell loop that reads the same file
// depends on that.
func (in *input) close() {
	if in == nil {
		return
	}
	_ = in.write.Close()
	if in.position >= 0 && in.fed != nil {
		fed := <-in.fed
		// Count the bytes that are still in the pipe. A surviving process could hold the pipe open,
		// so the reads must not block.
		fd := int(in.read.Fd())
		_ = unix.SetNonblock(fd, true)
		for unread := make([]byte, 64<<10); ; {
			n, _ := unix.Read(fd, unread)
			if n <= 0 {
				break
			}
			fed -= int64(n)
		}
		_, _ = in.source.Seek(in.position+max(fed, 0), io.SeekStart)
	}
	_ = in.read.Close()
}

// A foreground reads a terminal only while this process is in the foreground. A read from the
// background would suspend the launcher, even if the command never asked for input.
type foreground struct{ file *os.File }

func (f foreground) Read(p []byte) (int, error) {
	for inBackground(f.file) {
		time.Sleep(200 * time.Millisecond)
	}
	return f.file.Read(p)
}
