package manifest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
)

// FileName is the manifest's usual name at the root of a project.
const FileName = "agentflow.yaml"

const otherFileName = "agentflow.yml"

// Candidates returns the paths at which the manifest of the folder dir may lie.
func Candidates(dir string) []string {
	// A GitHub workflow that runs agentflow usually has the other name.
	if strings.HasSuffix(dir, "/.github/workflows") {
		return []string{filepath.Join(dir, FileName)}
	}
	return []string{filepath.Join(dir, FileName), filepath.Join(dir, otherFileName)}
}

// Find returns the path of the manifest in the folder dir, or "" if there is none. It fails if there are two.
func Find(dir string) (found string, err error) {
	for _, file := range Candidates(dir) {
		if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if found != "" && err == nil {
			return "", finding.Finding{
				Code: finding.ManifestInvalid, Path: file, Problem: "lies beside " + FileName + ", and only one of them can be the manifest",
				Next: "remove one of the two, or name the one to use with -f",
			}
		} else if found == "" {
			found = file // If it cannot be examined, reading it will name the cause.
		}
	}
	return found, nil
}
