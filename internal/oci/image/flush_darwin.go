package image

import "golang.org/x/sys/unix"

func flush(string) error { return unix.Sync() }
