package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

const maxSkillEntries = 50_000

// skillFiles returns the real path of each SKILL.md beneath the folders,
// following links as Codex does.
func skillFiles(queue []string) (files []string, err error) {
	seen := map[string]bool{}
	for i := 0; i < len(queue); i++ {
		path, err := fsutil.Canonical(queue[i])
		if err != nil {
			// Codex cannot load a path that does not resolve either.
			continue
		}
		if strings.EqualFold(filepath.Base(queue[i]), "SKILL.md") {
			if !utf8.ValidString(path) {
				return nil, fmt.Errorf("the skill %q cannot be switched off, since its path is not UTF-8", path)
			}
			files = append(files, path)
		}
		if seen[path] {
			continue
		}
		seen[path] = true
		entries, err := os.ReadDir(path)
		if err != nil && !errors.Is(err, syscall.ENOTDIR) {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type()&(fs.ModeDir|fs.ModeSymlink) != 0 || strings.EqualFold(entry.Name(), "SKILL.md") {
				queue = append(queue, filepath.Join(path, entry.Name()))
			}
		}
		if len(queue) > maxSkillEntries {
			return nil, finding.Finding{
				Code:    finding.ProviderSkillsTooMany,
				Problem: fmt.Sprintf("the project's skill folders lead to more than %d folders, too many to switch off for Codex", maxSkillEntries),
				Next:    "remove links to large trees from .agents/skills and .codex/skills",
			}
		}
	}
	return files, nil
}
