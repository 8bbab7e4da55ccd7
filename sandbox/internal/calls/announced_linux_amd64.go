package calls

import "golang.org/x/sys/unix"

func olderAnnounced() []Announced {
	first, second := Name{None, 0}, Name{None, 1}
	return []Announced{
		{Number: unix.SYS_OPEN, Kind: Open, File: first, Flags: 1},
		on(unix.SYS_CREAT, Open, first),
		{Number: unix.SYS_RENAME, Kind: Rename, File: first, To: second, Flags: None},
		on(unix.SYS_LINK, Link, second),
		on(unix.SYS_MKDIR, MakeFolder, first),
		on(unix.SYS_UNLINK, Remove, first),
		{Number: unix.SYS_RMDIR, Kind: Remove, File: first, Flags: None, Folder: true},
	}
}
