package calls

import "golang.org/x/sys/unix"

func olderWrites() []Write {
	return []Write{{unix.SYS_OPEN, None, 0, 1}, {unix.SYS_CREAT, None, 0, None}, {unix.SYS_RENAME, None, 0, None}, {unix.SYS_LINK, None, 1, None}}
}
