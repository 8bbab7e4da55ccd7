package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/platform"
	"agentflow/internal/git"
)

// A project reads the files of a workspace, or of another folder in its repository. It runs no program.
type project struct{ dir string }

func (o Options) project() project { return project{o.Workspace} }

// projectFiles returns the relative paths of the regular files beneath dir, except those in folders of
// dependencies and output. What cannot be read is left out.
func projectFiles(dir string) (rels []string) {
	skipped := []string{".git", "node_modules", "vendor", "target", ".venv", "venv", "site-packages"}
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		for _, d := range listing(filepath.Join(dir, queue[0])) {
			if rel := filepath.Join(queue[0], d.Name()); d.Type().IsRegular() {
				rels = append(rels, rel)
			} else if d.IsDir() && !slices.Contains(skipped, d.Name()) {
				queue = append(queue, rel)
			}
		}
	}
	return rels
}

// projectText returns the content of the file at rel beneath dir, or "". It follows no link, even
// one that a worker makes meanwhile, since a link could lead to a hidden file.
func projectText(dir, rel string) string {
	return readText(fsutil.WithoutLinks(dir), rel, maxLockBytes)
}

// contents returns the content of each of these files that the workspace has, byte for byte apart from a byte order mark.
func (p project) contents(rels ...string) map[string]string {
	files := map[string]string{}
	for _, rel := range rels {
		if content := projectText(p.dir, rel); content != "" {
			files[rel] = content
		}
	}
	return files
}

func (p project) abs(rel string) string { return filepath.Join(p.dir, rel) }

func (p project) has(rel string) bool { return fsutil.Exists(p.abs(rel)) }

// folder reports whether rel is a folder of the workspace with no link on the way.
func (p project) folder(rel string) bool {
	_, links, err := fsutil.Resolve(p.abs(rel))
	if err != nil || len(links) > 0 || !filepath.IsLocal(rel) {
		return false
	}
	info, err := os.Lstat(p.abs(rel))
	return err == nil && info.IsDir()
}

// dependencies returns the dependency folders that match.
func (o Options) dependencies(match func(rel string) bool) (out []string) {
	for _, rel := range o.Dependencies {
		if o.project().folder(rel) && match(rel) {
			out = append(out, rel)
		}
	}
	return out
}

// ignored reports whether the top-level .gitignore lists the top-level folder name, with no "!"
// pattern for anything in it. Such a folder cannot hold sources.
func (p project) ignored(name string) (named bool) {
	for line := range strings.Lines(text(p.abs(".gitignore"))) {
		pattern := strings.TrimRight(line, " \r\n")
		if strings.HasPrefix(pattern, "!") && strings.Contains(pattern, name) {
			return false
		}
		named = named || strings.Trim(pattern, "/") == name
	}
	return named
}

// canScratch reports whether this system's sandbox can throw away writes at rel. Seatbelt can
// do so only for a new path. Most presets leave this decision to preflight. Rust cannot,
// because it must point cargo at another folder when target is not scratch.
func (p project) canScratch(rel string) bool {
	return !p.has(rel) || platform.OS == "linux" && p.folder(rel)
}

// glob returns the workspace's paths that match any of the patterns.
func (p project) glob(patterns ...string) (rels []string) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(p.dir), pattern) // The patterns are constants.
		rels = append(rels, matches...)
	}
	return rels
}

// upToRepository returns the workspace and the folders above it, as far as the top of its
// repository. Outside a repository it returns only the workspace.
func (p project) upToRepository() (dirs []string) {
	for dir := p.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if dirs = append(dirs, dir); fsutil.Exists(dir + "/.git") {
			return dirs
		}
	}
	return []string{p.dir}
}

// withoutTracked leaves out the folders in which Git tracks a file. Whatever their names, they hold work.
func (p project) withoutTracked(folders []string) []string {
	dirs := p.upToRepository()
	top := dirs[len(dirs)-1]
	tracked := sync.OnceValue(func() *git.Tracked { return git.ReadTracked(top) })
	return slices.DeleteFunc(folders, func(rel string) bool {
		fromTop, _ := fsutil.Rel(top, p.abs(rel))
		return p.has(rel) && tracked().In(fromTop+"/") != nil
	})
}
