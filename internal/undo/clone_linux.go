package undo

import "os"

// clone is not needed on Linux, where io.Copy shares blocks if the disk can.
func clone(*os.File, string) bool { return false }
