package workdir

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/redact"
	"agentflow/internal/git"
	"agentflow/internal/run"
	"agentflow/internal/workspace/diff"
	"agentflow/launcher/internal/session"
)

// maskSecrets takes the secrets out of a worker's files that are kept at or below top: out of their
// content, their link targets and the names below top. It follows no link.
func maskSecrets(top string, secrets redact.Secrets) error {
	if secrets.Empty() {
		return nil
	}
	var named []string
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // What cannot be read is kept as it is.
		}
		if path != top && secrets.Redact(entry.Name()) != entry.Name() {
			named = append(named, path)
		}
		switch entry.Type() {
		case fs.ModeSymlink:
			return maskLink(path, secrets)
		case 0:
			return maskFile(path, secrets)
		}
		return nil
	})
	for _, path := range slices.Backward(named) {
		masked := filepath.Join(filepath.Dir(path), secrets.Redact(filepath.Base(path)))
		for fsutil.Exists(masked) {
			masked += "~"
		}
		err = errors.Join(err, os.Rename(path, masked))
	}
	return err
}

func maskLink(path string, secrets redact.Secrets) error {
	target, err := os.Readlink(path)
	if err != nil || secrets.Redact(target) == target {
		return err
	}
	return errors.Join(os.Remove(path), os.Symlink(secrets.Redact(target), path))
}

// maskFile puts asterisks over each secret, so that offsets in a binary file stay valid. It replaces the
// file with a copy, since the file may have another hard link.
func maskFile(path string, secrets redact.Secrets) error {
	from, info, err := fsutil.OpenRegular(os.OpenFile, path)
	if err != nil {
		return nil //nolint:nilerr // What cannot be read is kept as it is.
	}
	defer from.Close()
	content, compressed := contentOf(from, info.Size())
	var found []redact.Match
	if err := secrets.Scan(content, func(m redact.Match, _ string) { found = append(found, m) }); err != nil || len(found) == 0 {
		return err
	}
	to, err := os.CreateTemp(filepath.Dir(path), ".masked")
	if err != nil {
		return err
	}
	defer os.Remove(to.Name())
	content, _ = contentOf(from, info.Size())
	if compressed {
		deflater := zlib.NewWriter(to)
		err = errors.Join(copyMasked(deflater, content, found), deflater.Close())
	} else {
		err = copyMasked(to, content, found)
	}
	if err := errors.Join(err, to.Chmod(info.Mode().Perm()), to.Close()); err != nil {
		return err
	}
	return os.Rename(to.Name(), path)
}

// contentOf returns a reader of the file from its start. It decompresses a loose Git object, such as
// a file in a worker's stash. Git still shows a masked file, although its id no longer matches.
func contentOf(f *os.File, size int64) (content io.Reader, compressed bool) {
	if git.IsID(filepath.Base(filepath.Dir(f.Name())) + filepath.Base(f.Name())) {
		if inflater, err := zlib.NewReader(io.NewSectionReader(f, 0, size)); err == nil {
			return inflater, true
		}
	}
	return io.NewSectionReader(f, 0, size), false
}

// copyMasked copies content with asterisks in place of the matches, which are ordered by their start.
func copyMasked(to io.Writer, content io.Reader, found []redact.Match) error {
	done := 0
	for _, m := range found {
		start := max(m.Start, done)
		if start >= m.End {
			continue
		}
		_, copyErr := io.CopyN(to, content, int64(start-done))
		_, skipErr := io.CopyN(io.Discard, content, int64(m.End-start))
		_, writeErr := to.Write(bytes.Repeat([]byte("*"), m.End-start))
		if err := errors.Join(copyErr, skipErr, writeErr); err != nil {
			return err
		}
		done = m.End
	}
	_, err := io.Copy(to, content)
	return err
}

// maskIfPrivate takes the secrets out of a worker's files that are to be kept. It leaves a file in the
// user's own folder as it is, since that may be the only copy of a file of theirs. path may be "".
func maskIfPrivate(s *session.Session, path string) {
	if path != "" && fsutil.Within(s.StateDir, path) {
		s.Warn(finding.RecordFailed, maskSecrets(path, s.Secrets.Known))
	}
}

// withoutSecrets drops the content of each original that holds a secret, or whose file in root now does.
// A reviewer's run is not given the secret, so it could not keep that out of its diff.
func withoutSecrets(originals map[string]diff.Side, root string, secrets redact.Secrets) map[string]diff.Side {
	files, err := os.OpenRoot(root)
	if err != nil {
		return nil
	}
	defer files.Close()
	kept := map[string]diff.Side{}
	for rel, old := range originals {
		now := new(diff.Budget).Read(files, rel)
		if len(secrets.Find(old.Content))+len(secrets.Find(now.Content)) > 0 {
			old = diff.Side{Mode: old.Mode, Omitted: diff.Secret}
		}
		kept[secrets.Redact(rel)] = old
	}
	return kept
}

// MaskSetAside takes the run's secrets out of the worker's files that were set aside in its record.
func MaskSetAside(s *session.Session) {
	maskIfPrivate(s, filepath.Join(s.Journal.Dir, run.SetAsideDir))
}
