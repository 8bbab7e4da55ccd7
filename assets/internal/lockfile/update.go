package lockfile

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// Update applies change to the workspace's lock file. It is atomic, and safe when several processes
// call it at once. It writes nothing if the file does not parse, or if change changes nothing.
func Update(workspace string, change func(*Lock) error) error {
	folderLock, err := fsutil.LockFolder(workspace)
	if err != nil {
		return finding.Unwritable(finding.LockUnwritable, "cannot lock the workspace", workspace, err)
	}
	defer folderLock.Close()
	path := filepath.Join(workspace, Name)
	lock, _, err := Load(path)
	if finding.Has(err, finding.LockMissing) {
		lock = &Lock{}
	} else if err != nil {
		return err
	}
	before, err := lock.encode()
	changeErr := change(lock)
	if err := cmp.Or(err, changeErr); err != nil {
		return err
	}
	data, err := lock.encode()
	if err != nil || bytes.Equal(data, before) {
		return err
	}
	// Never write what could not be read back, such as a file over the size limit.
	if _, err := Parse(path, data); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(workspace)); err != nil {
		return finding.Unwritable(finding.LockUnwritable, "cannot write "+Name, workspace, err)
	}
	return nil
}

func byPath[T located](a, b T) int { return cmp.Compare(a.entry().Path, b.entry().Path) }

// encode returns the lock file's text. It sorts every list, so that changes on two branches seldom
// touch the same lines.
func (l *Lock) encode() ([]byte, error) {
	slices.SortFunc(l.Skills, byPath)
	slices.SortFunc(l.Sources, byPath)
	slices.SortFunc(l.Approvals, byPath)
	slices.SortFunc(l.Keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Reviewer, b.Reviewer), cmp.Compare(a.Public, b.Public))
	})
	slices.SortFunc(l.ReceiptKeys, func(a, b ReceiptKey) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Public, b.Public))
	})
	slices.SortFunc(l.Revoked, func(a, b Revocation) int { return cmp.Compare(a.Digest, b.Digest) })
	out := bytes.NewBufferString("# Written by \"agentflow assets\", which keeps no other comments. Commit this file.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(struct {
		Version int
		Lock    `yaml:",inline"`
	}{version, *l}), encoder.Close())
	return out.Bytes(), err
}
