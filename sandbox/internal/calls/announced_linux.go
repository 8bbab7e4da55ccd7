package calls

import "golang.org/x/sys/unix"

// An Announced is a system call that a sandbox tells the launcher of, before the kernel carries it out.
type Announced struct {
	Number uint32
	Kind   Kind
	// File is the source of a rename, and the new name of a link. To is the new name of a rename.
	File, To Name
	// Flags is the position of the flags of open, or None. The mode follows them.
	Flags int
	// Folder is set for rmdir.
	Folder bool
}

// A Name gives the positions of the arguments that name a file. Path is relative to the descriptor
// Dir, which may be None.
type Name struct{ Dir, Path int }

// None is the position of an argument that a call does not have.
const None = -1

// A Kind is what a call does.
type Kind int

// The kinds of call.
const (
	Open Kind = iota
	Rename
	Link
	MakeFolder
	Remove
	Connect
)

// WriteFlags are the flags with which an open may change a file.
const WriteFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT

// AllAnnounced returns this architecture's calls that write, make, rename or remove a file, and connect.
func AllAnnounced() []Announced {
	first := Name{0, 1}
	return append([]Announced{
		{Number: unix.SYS_OPENAT, Kind: Open, File: first, Flags: 2},
		on(unix.SYS_OPENAT2, Open, first), // Its flags are in memory, which a filter cannot read.
		{Number: unix.SYS_RENAMEAT, Kind: Rename, File: first, To: Name{2, 3}, Flags: None},
		{Number: unix.SYS_RENAMEAT2, Kind: Rename, File: first, To: Name{2, 3}, Flags: None},
		on(unix.SYS_LINKAT, Link, Name{2, 3}),
		on(unix.SYS_MKDIRAT, MakeFolder, first),
		on(unix.SYS_UNLINKAT, Remove, first),
		on(unix.SYS_CONNECT, Connect, Name{}),
	}, olderAnnounced()...)
}

func on(number uint32, kind Kind, file Name) Announced {
	return Announced{Number: number, Kind: kind, File: file, Flags: None}
}
