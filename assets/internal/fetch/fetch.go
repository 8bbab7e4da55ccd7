// Package fetch fetches an asset into memory, from a folder, Git, npm or an OCI
// registry. It runs nothing of the asset's and writes nothing in the workspace.
// What it returns has not been reviewed.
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
	// Name is a suggestion, fit to name a folder.
	Name string
	// Source holds no credentials. Revision cannot come to mean other content: a
	// commit, a version and its hash, a manifest's digest, or a folder's digest.
	Source, Revision string
	Tree             *filetree.Tree
	// SignedBy holds the ids of those Options.Keys that signed it.
	SignedBy []string
	// Notes are for the operator, and are not yet escaped.
	Notes []string
}

// Options adjust a fetch. One that its kind of source cannot honour is refused.
type Options struct {
	// Dir is where a relative path starts. Programs in Workspace are never run.
	Dir, Workspace string
	// Revision and Subdir select from a Git repository.
	Revision, Subdir string
	// Args are given to an MCP server from npm.
	Args []string
	// Keys, if any, require an OCI artifact to be signed by one of them.
	Keys []*signing.Key
	// Progress is told what is happening, in text that is not yet escaped.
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
	if err := o.suits(kind); err != nil {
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

func (o Options) suits(kind kind) error {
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
	// The lock file is shared, and a full path would name the user.
	rel, err := filepath.Rel(o.Workspace, path)
	if err != nil {
		return nil, err
	}
	if filepath.IsLocal(rel) {
		rel = "./" + rel
	}
	return &Fetched{Name: nameOf(tree, filepath.Base(path)), Source: rel, Revision: string(tree.Digest()), Tree: tree}, nil
}

func nameOf(tree *filetree.Tree, base string) string {
	if tree.Single {
		return cmp.Or(strings.TrimSuffix(base, filepath.Ext(base)), base)
	}
	return base
}

// folderName makes a publisher's name safe on a disk and in a command.
func folderName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, name)
	return cmp.Or(strings.Trim(name[:min(len(name), 64)], ".-"), "asset")
}

// inTemporary calls work with a new folder outside the workspace, and removes it.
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
