package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
)

// A SecretsError says that work was not committed because it holds secrets. Paths start at the workspace.
type SecretsError struct {
	// Changed lists all that would have been committed.
	Changed []string
	// Held gives the kinds of secret in each file that holds any.
	Held map[string][]string
	// secrets keeps a secret in a file's name out of the message.
	secrets redact.Secrets
}

func (e *SecretsError) Error() string {
	var parts []string
	for _, rel := range slices.Sorted(maps.Keys(e.Held)) {
		parts = append(parts, e.secrets.Redact(rel)+" holds "+ui.And(e.Held[rel]))
	}
	return ui.Summarize(parts)
}

// checkSecrets returns a *SecretsError if the written files would bring a secret into the repository.
// It runs before git has stored any of them.
func (c committer) checkSecrets(ctx context.Context, written, removed []string) error {
	if c.secrets.Empty() {
		return nil
	}
	held := map[string][]string{}
	for _, name := range written {
		kinds, err := c.newSecrets(ctx, name)
		if err != nil {
			return err
		}
		if len(kinds) > 0 {
			held[c.folder.fromDir(name)] = kinds
		}
	}
	if len(held) == 0 {
		return nil
	}
	refusal := &SecretsError{Held: held, secrets: c.secrets}
	for _, name := range slices.Sorted(slices.Values(slices.Concat(written, removed))) {
		refusal.Changed = append(refusal.Changed, c.folder.fromDir(name))
	}
	return refusal
}

// newSecrets returns the kinds of secret in a file's name and content. It leaves out the secrets that
// the base or the branch has in the same place, since those are not the worker's doing.
func (c committer) newSecrets(ctx context.Context, name string) ([]string, error) {
	found, err := secretsIn(c.folder.root, name, c.secrets)
	if err != nil {
		return nil, err
	}
	for _, committed := range slices.Compact([]git.Entry{c.base[name], c.folder.tip.files[name]}) {
		if len(found) == 0 || committed.ID == "" || committed.Mode == git.ModeSubmodule {
			continue
		}
		blob, err := c.folder.git.Output(ctx, nil, "cat-file", "blob", committed.ID)
		if err == nil {
			content := c.folder.git.LFS().Content([]byte(blob))
			err = errors.Join(c.secrets.Scan(content, func(_ redact.Match, text string) { delete(found, text) }), content.Close())
		}
		if err != nil {
			return nil, err
		}
	}
	kinds := slices.Collect(maps.Values(found))
	for _, m := range c.secrets.Find([]byte(name)) {
		// holder is the shortest path that has the whole secret in it.
		holder := name
		for len(path.Dir(holder)) >= m.End {
			holder = path.Dir(holder)
		}
		if !c.folder.tip.has(holder) && !c.base.Has(holder) {
			kinds = append(kinds, m.Kind)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds), ctx.Err()
}

// secretsIn returns the kind of each secret in a file or in a link's target, by the secret's text.
func secretsIn(root *os.Root, name string, secrets redact.Secrets) (map[string]string, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return nil, err
	}
	var content io.Reader
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := root.Readlink(name)
		if err != nil {
			return nil, err
		}
		content = strings.NewReader(target)
	} else {
		f, _, err := fsutil.OpenRegular(root.OpenFile, name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		content = f
	}
	found := map[string]string{}
	return found, secrets.Scan(content, func(m redact.Match, text string) { found[text] = m.Kind })
}

// HoldsSecret reports whether the file or link rel has one of secrets in it. It is false for what cannot be read.
func (t *Task) HoldsSecret(rel string, secrets redact.Secrets) bool {
	found, _ := secretsIn(t.Tree.folder.root, t.Tree.folder.fromTop(rel), secrets)
	return len(found) > 0
}

// Fingerprints returns what SetFingerprints stored, in this launch or in an earlier one.
func (t *Task) Fingerprints() []redact.Fingerprints { return t.slot.record.Fingerprints }

// SetFingerprints records which secrets the worktree's uncommitted files may hold.
func (t *Task) SetFingerprints(all []redact.Fingerprints) error {
	t.slot.record.Fingerprints = all
	return t.slot.save()
}
