package workdir

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/redact"
	"agentflow/internal/run"
	"agentflow/internal/workspace/diff"
	"agentflow/launcher/internal/session"
)

// maskSecrets takes the secrets out of a worker's files that are kept at or below top: out of their
// content, their link targets and the names below top. It follows no link. top may be "".
func maskSecrets(top string, secrets redact.Secrets) error {
	if top == "" || secrets.Empty() {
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
	var found []redact.Match
	if err := secrets.Scan(from, func(m redact.Match, _ string) { found = append(found, m) }); err != nil || len(found) == 0 {
		return err
	}
	to, err := os.CreateTemp(filepath.Dir(path), ".masked")
	if err != nil {
		return err
	}
	defer os.Remove(to.Name())
	_, err = io.Copy(to, io.NewSectionReader(from, 0, info.Size()))
	for _, m := range found {
		if err == nil {
			_, err = to.WriteAt(bytes.Repeat([]byte("*"), m.End-m.Start), int64(m.Start))
		}
	}
	if err := errors.Join(err, to.Chmod(info.Mode().Perm()), to.Close()); err != nil {
		return err
	}
	return os.Rename(to.Name(), path)
}

// maskIfPrivate takes the secrets out of a control file that is about to be quarantined. It leaves a
// file in the user's own folder as it is, since that may be the only copy of a file of theirs.
func maskIfPrivate(s *session.Session, path string) {
	if fsutil.Within(s.StateDir, path) {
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
