package calls

import "golang.org/x/sys/unix"

// A Write is a system call by which a process creates, writes or renames a file. Its fields give the
// positions of arguments, or None.
type Write struct {
	Number uint32
	// Path is relative to the descriptor Dir.
	Dir, Path int
	// Flags holds the flags of open.
	Flags int
}

// None is the position of an argument that a call does not have.
const None = -1

// WriteFlags are the flags with which an open may change a file.
const WriteFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT

// Writes returns this architecture's calls. The path of a rename is its source, and that of a link
// is the new name.
func Writes() []Write {
	return append(olderWrites(),
		Write{unix.SYS_OPENAT, 0, 1, 2},
		Write{unix.SYS_OPENAT2, 0, 1, None}, // Its flags are in memory, which a filter cannot read.
		Write{unix.SYS_RENAMEAT, 0, 1, None},
		Write{unix.SYS_RENAMEAT2, 0, 1, None},
		Write{unix.SYS_LINKAT, 2, 3, None},
	)
}
