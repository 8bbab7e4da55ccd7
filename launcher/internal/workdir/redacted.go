package workdir

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
	"agentflow/sandbox"
)

// A redactedFile is a hidden file of settings. source is the host's path, and seenAt is the sandbox's.
type redactedFile struct{ source, seenAt string }

// addRedacted shows settings files such as .npmrc without their logins. Those files stay hidden to
// the sweep, to commits and to publishing.
func (c *common) addRedacted(ctx context.Context, _ Purpose, e *Extras) error {
	surveys, err := c.surveyRepoReads()
	if err != nil {
		return err
	}
	for _, s := range surveys {
		for _, rel := range s.Hidden {
			e.Rules = append(e.Rules, sandbox.Rule{Path: filepath.Join(s.Root, rel), Access: sandbox.Hidden})
		}
	}
	for i, file := range c.redactedFiles(surveys) {
		text := readRedacted(file.source)
		if text == nil {
			continue
		}
		if err := c.showRedacted(ctx, file, text, filepath.Join(e.dir, "redacted", strconv.Itoa(i)), e); err != nil {
			return err
		}
	}
	return nil
}

// surveyRepoReads surveys the read paths that a worktree takes from its branch. Preflight saw only
// the checkout's version of them.
func (c *common) surveyRepoReads() (surveys []*workspace.Survey, err error) {
	if c.tree == nil {
		return nil, nil
	}
	for _, rule := range c.layout.Mounts {
		name, inside := fsutil.Rel(c.tree.Top, rule.Path)
		if !inside || rule.Source != "" || rule.Access != sandbox.Read || !slices.Contains(c.request.Job.RepoReads, name) {
			continue
		}
		if info, err := os.Lstat(rule.Path); err != nil || !info.IsDir() {
			if c.request.Job.Inspector(c.tree.Top).Verdict(name) != hiding.Shown {
				surveys = append(surveys, &workspace.Survey{Root: c.tree.Top, Hidden: []string{name}})
			}
			continue
		}
		survey, err := c.request.Job.SurveyOutside(rule.Path, c.tree.Dir, filepath.Join(c.tree.Top, ".git"))
		if err != nil {
			return nil, err
		}
		surveys = append(surveys, survey)
	}
	return surveys, nil
}

// redactedFiles lists the redacted files of the workspace, of the read paths, and of further surveys.
func (c *common) redactedFiles(further []*workspace.Survey) (files []redactedFile) {
	j, place := c.request.Job, c.layout.Place
	for _, rel := range place.Redacted {
		file := redactedFile{place.Abs(rel), place.Abs(rel)}
		if c.tree == nil { // A private copy holds only a placeholder.
			file.source = j.Place.Abs(rel)
		}
		files = append(files, file)
	}
	for _, s := range slices.Concat(j.ReadSurveys(), further) {
		for _, rel := range s.Redacted {
			files = append(files, redactedFile{filepath.Join(s.Root, rel), filepath.Join(s.Root, rel)})
		}
	}
	if c.tree == nil || !j.Backend.Mounts() {
		return files
	}
	// A worktree also has mounts of the checkout's folders, such as a virtual environment with its pip.conf.
	for _, s := range append([]*workspace.Survey{j.Place.Survey}, j.ReadSurveys()...) {
		for _, rel := range s.Redacted {
			source := filepath.Join(s.Root, rel)
			for _, mount := range c.layout.Mounts {
				if rest, inside := fsutil.Rel(mount.Source, source); inside && mount.Source != "" {
					files = append(files, redactedFile{source, filepath.Join(mount.Path, rest)})
				}
			}
		}
	}
	return files
}

// readRedacted returns the file at source without its logins, or nil if the file must stay hidden.
func readRedacted(source string) []byte {
	if resolved, err := fsutil.Canonical(source); err != nil || resolved != source {
		return nil
	}
	f, _, err := fsutil.OpenRegular(os.OpenFile, source)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, hiding.MaxContent+1))
	if err != nil || len(data) > hiding.MaxContent {
		return nil
	}
	text, _ := hiding.WithoutLogins(data)
	return text
}

// showRedacted makes text readable in the file's place. spare is a free path for a copy.
func (c *common) showRedacted(ctx context.Context, file redactedFile, text []byte, spare string, e *Extras) error {
	j, rule := c.request.Job, sandbox.Rule{Path: file.seenAt, Access: sandbox.Read}
	rel, inWorkspace := fsutil.Rel(c.layout.Place.Root, file.seenAt)
	write := func(dst *os.Root, rel string) error { return dst.WriteFile(rel, text, 0o600) }
	var err error
	switch {
	case j.Backend.Mounts():
		rule.Source, err = spare, writeNew(spare, text)
	case inWorkspace && c.tree != nil:
		err = c.tree.Inject(ctx, rel, write)
	case inWorkspace && c.layout.Place.Root != j.Workspace:
		err = writeNew(file.seenAt, text)
	case inWorkspace && rel == ".npmrc":
		// The user's own file cannot be replaced, so npm is pointed at a copy.
		rule.Path, err = spare, writeNew(spare, text)
		e.Env = append(e.Env, "npm_config_userconfig="+spare)
	default:
		return nil
	}
	e.Rules = append(e.Rules, rule)
	return err
}

// writeNew writes a new file in place of whatever is at p.
func writeNew(p string, text []byte) error {
	if err := os.Remove(p); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(p), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p, text, 0o600)
}
