package sandbox

import "time"

// A Watch keeps secrets hidden, and protected files protected, while the user changes the folders
// that the sandbox shows. A command for which that fails is killed, with LimitSecret.
//
// On Linux the launcher watches the folders and adds mounts. Seatbelt's rules are about names, so
// they outlast a replaced file by themselves, and Names covers the new ones.
type Watch struct {
	// Roots are the user's own folders. Rules decide what is shown of them.
	Roots []string
	// Since is when the caller began to look for the paths that its rules hide.
	Since time.Time
	// Hides reports whether an entry that has appeared is to be hidden. The folders above it count too.
	Hides func(path string, folder bool) bool
	// Skips reports whether a folder can hold nothing new to hide.
	Skips func(folder string) bool
}
