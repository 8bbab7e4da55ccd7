package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestAnOutputFolderWithTrackedFilesIsNotScratch(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		".gitignore": "build\ndist\n", "build.gradle": "", "package.json": "{}", "build/verify.sh": "", "dist/index.js": "",
	} {
		file := filepath.Join(root, name)
		testenv.Check(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)))
	}
	testenv.Git(t, root, "init", "-q")
	for preset, folder := range map[string]string{"java": "build", "node": "dist"} {
		for _, want := range []bool{true, false} {
			s, err := Resolve(t.Context(), preset, Options{Workspace: root})
			testenv.Check(t, err)
			if got := slices.Contains(s.Scratch, folder); got != want {
				t.Errorf("%s is scratch: %v, want %v", folder, got, want)
			}
			testenv.Git(t, root, "add", "-f", folder)
		}
	}
}
