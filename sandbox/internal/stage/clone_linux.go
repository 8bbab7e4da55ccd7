package stage

// cloneTree has no counterpart on Linux, where io.Copy shares blocks file by file.
func cloneTree(_, _ string) bool { return false }
