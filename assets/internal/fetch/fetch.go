// Package fetch reads an asset into memory from a folder, Git, npm or an OCI registry. It runs none
// of the asset's code and writes nothing in the workspace. The content that it returns has not been
// reviewed.
package fetch

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/signing"
)

// Fetched is an asset and where it came from.
type Fetched struct {
	// Name is the suggested name of the asset. It is safe as a folder name.
	Name string
	// Source is the address, without credentials. Revision identifies the content permanently. It
	// is a commit, a version with its hash, a manifest's digest, or a folder's digest.
	Source, Revision string
	Tree             *filetree.Tree
	// SignedBy holds the ids of the keys in Options.Keys that signed the asset.
	SignedBy []string
	// Notes are for the operator, and are not yet escaped.
	Notes []string
}

// Options adjust a fetch. Fetch refuses an option that does not apply to the kind of source.
type Options struct {
	// Dir is where a relative path starts. Programs in Workspace are never run.
	Dir, Workspace string
	// Revision and Subdir select from a Git repository.
	Revision, Subdir string
	// Args are given to an MCP server from npm.
	Args []string
	// Keys, if any, require an OCI artifact to be signed by one of them.
	Keys []*signing.Key
	// Progress receives progress messages, which are not yet escaped.
	Progress func(text string)
}

// Fetch reads the asset that spec names:
//
//	PATH                    a folder or file
//	URL[#REV[:SUBDIR]]      a Git repository
//	npm:NAME@VERSION        an MCP server and its dependencies
//	oci://REF               an OCI artifact
func Fetch(ctx context.Context, spec string, o Options) (fetched *Fetched, err error) {
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	o.Workspace = cmp.Or(o.Workspace, o.Dir)
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	kind, address, err := classify(spec, o.Dir)
	if err != nil {
		return nil, err
	}
	if kind == fromFolder && o.Revision != "" && isRepository(address) {
		kind, address = fromGit, (&url.URL{Scheme: "file", Path: address}).String()
	}
	if err := o.checkApplyTo(kind); err != nil {
		return nil, err
	}
	switch kind {
	case fromGit:
		fetched, err = o.git(ctx, address)
	case fromNpm:
		fetched, err = o.npm(ctx, address)
	case fromOCI:
		fetched, err = o.oci(ctx, address)
	default:
		fetched, err = o.folder(strings.TrimSuffix(address, "/SKILL.md"))
	}
	if err != nil {
		return nil, err
	}
	fetched.Name = folderName(fetched.Name)
	return fetched, nil
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// checkApplyTo returns an error if an option is set that does not apply to this kind of source.
func (o Options) checkApplyTo(kind kind) error {
	switch {
	case kind != fromGit && (o.Revision != "" || o.Subdir != ""):
		return invalid("only a Git repository takes a revision or a sub-folder", "leave them out; a repository on this disk is spelt file:///PATH")
	case kind != fromNpm && len(o.Args) > 0:
		return invalid("only an MCP server from npm takes arguments", "leave them out")
	case kind != fromOCI && len(o.Keys) > 0:
		return invalid("only an OCI artifact has a signature to verify", "leave the key out, or give oci://REF")
	}
	return nil
}

func invalid(problem, next string) error {
	return finding.Finding{Code: finding.SourceInvalid, Problem: problem, Next: next}
}

func (o Options) folder(path string) (*Fetched, error) {
	tree, err := filetree.ReadCheckout(path)
	if err != nil {
		return nil, err
	}
	// Record a relative path. The lock file is shared, and an absolute path could reveal the user's
	// name.
	rel, err := filepath.Rel(o.Workspace, path)
	if err != nil {
		return nil, err
	}
	if filepath.IsLocal(rel) {
		rel = "./" + rel
	}
	return &Fetched{Name: nameOf(tree, filepath.Base(path)), Source: rel, Revision: string(tree.Digest()), Tree: tree}, nil
}

// nameOf returns the asset's name: base, without its extension if the asset is one file.
func nameOf(tree *filetree.Tree, base string) string {
	if tree.Single {
		return cmp.Or(strings.TrimSuffix(base, filepath.Ext(base)), base)
	}
	return base
}

// folderName turns a name that a publisher chose into one that is safe as a folder name and in a
// shell command.
func folderName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, name)
	return cmp.Or(strings.Trim(name[:min(len(name), 64)], ".-"), "asset")
}

// inTemporary calls work with a new temporary folder outside the workspace, and then removes the
// folder.
func (o Options) inTemporary(work func(dir string) (*Fetched, error)) (*Fetched, error) {
	workspace, _, err := fsutil.Resolve(o.Workspace)
	if err != nil {
		return nil, err
	}
	for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp"} {
		if !filepath.IsAbs(parent) {
			continue
		}
		if parent, _, err = fsutil.Resolve(parent); err != nil || fsutil.Within(workspace, parent) {
			continue
		}
		dir, err := os.MkdirTemp(parent, "agentflow-fetch-")
		if err != nil {
			return nil, finding.Unwritable(finding.SourceUnwritable, "cannot make a temporary folder", parent, err)
		}
		fetched, err := work(dir)
		return fetched, errors.Join(err, fsutil.RemoveAll(dir))
	}
	return nil, finding.Finding{Code: finding.SourceUnwritable, Problem: "every temporary folder is inside the workspace", Next: "set TMPDIR to a folder outside it"}
}
