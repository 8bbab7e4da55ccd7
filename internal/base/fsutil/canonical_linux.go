package fsutil

// diskSpelling returns p unchanged. Linux confines files and not their names, so the spelling does
// not matter.
func diskSpelling(p string) string { return p }
