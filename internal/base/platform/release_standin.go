//go:build linux && standin

package platform

import (
	"os"
	"strings"
)

// Release returns the version and build of the macOS that the stand-in imitates.
func Release() (version, build string) {
	text, _ := os.ReadFile("/System/Library/CoreServices/release")
	version, build, _ = strings.Cut(strings.TrimSpace(string(text)), " ")
	return version, build
}
