package fsutil

// spelling is the identity, since Linux confines files and not their names.
func spelling(p string) string { return p }
