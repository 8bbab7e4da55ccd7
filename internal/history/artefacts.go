package history

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
)

// maxArtefacts limits the files in one folder, so that a mistake such as `register ~` fails
// quickly.
const maxArtefacts = 50_000

// Register adds a folder, or gives it new patterns, and indexes its files.
func (x *Index) Register(ctx context.Context, dir string, include, watch []string) (folder summaries.Folder, report Report, err error) {
	if folder, err = x.newFolder(dir, include, watch); err != nil {
		return folder, report, err
	}
	files, problems, err := x.locations.listFolder(ctx, folder)
	if err != nil {
		return folder, report, err
	}
	err = x.write(ctx, func() (err error) {
		if err := x.store.Register(folder); err != nil {
			return err
		}
		x.locations.folders, x.problems = x.store.Folders()
		report, err = x.update(ctx, folder.Locator()+"/", files, problems)
		return err
	})
	return folder, report, err
}

func (x *Index) newFolder(dir string, include, watch []string) (summaries.Folder, error) {
	for _, pattern := range slices.Concat(include, watch) {
		if pattern == "" || !doublestar.ValidatePattern(pattern) || path.IsAbs(pattern) || slices.Contains(strings.Split(pattern, "/"), "..") {
			return summaries.Folder{}, finding.Finding{
				Code: finding.HistoryPatternInvalid, Problem: fmt.Sprintf("%q is not a pattern for files inside the folder", pattern),
				Next: "write it like '*.md' or 'reports/**/*.json', in quotes",
			}
		}
	}
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = fsutil.Canonical(resolved)
	}
	if err == nil && fsutil.WithinAny(x.locations.privateDirs(), resolved) {
		err = errors.New("it holds a provider's or agentflow's own state, whose file names reveal the paths of workspaces")
	}
	if err != nil {
		return summaries.Folder{}, unusableFolder(dir, err)
	}
	return x.store.NewFolder(resolved, include, watch), nil
}

func unusableFolder(dir string, cause error) error {
	return finding.Finding{
		Code: finding.HistoryFolderUnusable, Problem: "its files cannot be indexed: " + cause.Error(), Path: dir,
		Next: "name a folder of reports that you can read, with --include if it is large; drop a registered one with: agentflow history forget DIR",
	}
}

// listFolder returns a folder's files. It follows no link.
func (at *locations) listFolder(ctx context.Context, folder summaries.Folder) (files []sources.File, problems finding.List, err error) {
	private, patterns := at.privateDirs(), slices.Concat(folder.Include, folder.Watch)
	err = filepath.WalkDir(folder.Dir, func(p string, e fs.DirEntry, err error) error {
		name, _ := fsutil.Rel(folder.Dir, p)
		switch {
		case p == folder.Dir && err == nil && !e.IsDir():
			return errors.New("it is not a folder")
		case p == folder.Dir:
			return err
		case err != nil:
			problems = append(problems, skipFinding(p, "it cannot be read"))
		case e.IsDir() && (skippedByDefault(patterns, e.Name()) || slices.Contains(private, p)):
			return fs.SkipDir
		case !e.Type().IsRegular() || skippedByDefault(patterns, e.Name()) || len(folder.Include) > 0 && !matches(patterns, name):
		case !utf8.ValidString(name):
			problems = append(problems, skipFinding(p, "its name is not UTF-8"))
		case len(files) == maxArtefacts:
			return fmt.Errorf("it has more than %d files", maxArtefacts)
		default:
			if info, err := e.Info(); err == nil {
				files = append(files, sources.File{Provider: summaries.Artefact, ID: name, Locator: folder.Locator() + "/" + name, Path: p, Stamp: fsutil.StampOf(info)})
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, nil, unusableFolder(folder.Dir, err)
	}
	return files, problems, nil
}

// skippedByDefault reports whether name is a dot file or node_modules, and no pattern explicitly
// asks for it.
func skippedByDefault(patterns []string, name string) bool {
	special := func(name string) bool { return strings.HasPrefix(name, ".") || name == "node_modules" }
	return special(name) && !slices.ContainsFunc(strings.Split(strings.Join(patterns, "/"), "/"), func(part string) bool {
		return special(part) && doublestar.MatchUnvalidated(part, name)
	})
}

// matches reports whether any pattern matches name. As in .gitignore, a pattern without a slash
// matches at any depth, and a pattern that names a folder matches everything in it.
func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.TrimSuffix(pattern, "/")
		if !strings.Contains(pattern, "/") && pattern != "." {
			pattern = "**/" + pattern
		}
		return doublestar.MatchUnvalidated(path.Clean(pattern), name) || doublestar.MatchUnvalidated(path.Join(pattern, "**"), name)
	})
}

// scan reads a session's structure, or an artefact's fingerprint.
func (at *locations) scan(f sources.File) sources.Session {
	folder, ok := at.folderOf(f.Locator)
	if !ok {
		return f.Scan()
	}
	s := sources.Session{File: f, Workspace: folder.Dir}
	if err := fingerprint(&s); err != nil {
		s.Marks = []sources.Mark{sources.Unreadable}
	}
	return s
}

// fingerprint hashes an artefact into s. It opens the file through an os.Root, so that a link made
// since the listing cannot lead out of the folder.
func fingerprint(s *sources.Session) error {
	root, err := os.OpenRoot(s.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	file, before, err := fsutil.OpenRegular(root.OpenFile, s.ID)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, io.LimitReader(file, before.Size())); err != nil {
		return err
	}
	s.Stamp, s.Fingerprint = fsutil.StampOf(before), hex.EncodeToString(sum.Sum(nil))
	if after, err := file.Stat(); err != nil || fsutil.StampOf(after) != s.Stamp {
		s.Marks = []sources.Mark{sources.Growing}
	}
	return nil
}

// excluded reports whether f is an artefact that its folder's patterns leave out.
func (at *locations) excluded(f sources.File) bool {
	folder, ok := at.folderOf(f.Locator)
	patterns := slices.Concat(folder.Include, folder.Watch)
	return ok && (len(folder.Include) > 0 && !matches(patterns, f.ID) ||
		slices.ContainsFunc(strings.Split(f.ID, "/"), func(part string) bool { return skippedByDefault(patterns, part) }))
}
