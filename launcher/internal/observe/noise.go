package observe

import (
	"os"
	"regexp"
	"strings"
	"sync"

	"agentflow/internal/base/fsutil"
)

// isOptional reports whether programs work as well if they cannot write path.
func (o *Observer) isOptional(path string) bool {
	// Tools try to lock the caches that agentflow shows them read-only, as Go and Copilot do.
	if fsutil.WithinAny([]string{o.Job.State + "/caches", o.Job.State + "/agents"}, path) {
		return true
	}
	for name := range strings.SplitSeq(path, "/") {
		// Python's bytecode, and pytest's record of the last run.
		if name == "__pycache__" || name == ".pytest_cache" || strings.HasPrefix(name, "pytest-cache-files-") {
			return true
		}
	}
	return false
}

// temporaryName matches the names under which a file is written before it replaces another, as in
// a.md.tmp.41.1712 or a.md~. The second group is set if the name has a random part.
var temporaryName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*[^/])(?:(\.tmp[.-]\d[0-9a-f.-]*)|\.tmp|\.\d{6,}|~)$`)
})

// replacedFile returns the file that the temporary file at path was to replace, or else path. A grant of
// that file lets the temporary one be written too.
func replacedFile(path string) string {
	match := temporaryName().FindStringSubmatch(path)
	if match == nil {
		return path
	}
	_, taken := os.Lstat(path)
	if info, err := os.Lstat(match[1]); taken != nil && (match[2] != "" || err == nil && info.Mode().IsRegular()) {
		return match[1]
	}
	return path
}
