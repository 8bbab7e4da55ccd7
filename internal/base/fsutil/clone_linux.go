package fsutil

import "os"

// CloneOpen always reports false on Linux, where io.Copy shares blocks file by
// file if the disk can.
func CloneOpen(*os.File, string) bool { return false }
