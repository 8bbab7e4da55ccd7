//go:build !standin

package platform

// Release returns the version and build of macOS, which are empty on Linux.
func Release() (version, build string) { return "", "" }
