package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

// A remote is another repository, and the empty one that receives from it.
type remote struct {
	url string
	// reader has no network; fetcher has the user's settings and credentials.
	reader, fetcher Runner
}

// Download fetches one revision of the repository at url into the empty folder
// dir, which the caller removes. The revision is a branch, a tag, a full ref, a
// commit id, or "" for the default branch. Unlike the rest of this package it
// runs the user's own credential helpers and ssh; never anything that the
// workspace or that repository names. Errors may quote url.
func Download(ctx context.Context, workspace, dir, url, revision string) (*Revision, error) {
	r, err := openRemote(workspace, dir, url)
	if err != nil {
		return nil, err
	}
	refs, err := r.refs(ctx)
	if err != nil {
		return nil, err
	}
	revision = cmp.Or(revision, "HEAD")
	var id string
	switch same := refsCalled(revision, slices.Sorted(maps.Keys(refs))); {
	case IsID(revision): // Never a branch that was named after it.
		id, err = r.byID(ctx, strings.ToLower(revision))
	case len(same) > 1 && revision != "HEAD":
		return nil, ambiguous(revision, same)
	case len(same) > 0:
		id, err = r.one(ctx, same[0])
	case len(revision) >= 7 && hexadecimal(revision):
		id, err = r.amongAll(ctx, revision)
	}
	if err != nil {
		return nil, err
	} else if id == "" {
		return nil, finding.Finding{
			Code: finding.RevisionUnknown, Problem: "the repository has no branch, tag or commit " + ui.Word(revision),
			Next: "correct the revision; `git ls-remote URL` lists branches and tags",
		}
	}
	return &Revision{ID: id, git: r.reader, prefix: "."}, nil
}

func openRemote(workspace, dir, url string) (*remote, error) {
	g, err := findGit(workspace)
	if err != nil {
		return nil, err
	}
	g.dir = dir
	g = g.With("GIT_DIR="+dir, "GIT_LITERAL_PATHSPECS=1")
	fetcher := g
	fetcher.env = slices.Concat(slices.DeleteFunc(os.Environ(), locatesRepository), g.env, []string{
		"PWD=" + dir, "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file",
	})
	return &remote{url: url, reader: g, fetcher: fetcher}, nil
}

// locatesRepository reports whether a variable is one that git sets for a hook,
// which would send what is fetched to the hook's repository.
func locatesRepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{
		"GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
		"GIT_QUARANTINE_PATH", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_PREFIX",
	}, name)
}

// refs lists the remote's refs. It also creates the receiving repository, with the same kind of
// object ids.
func (r *remote) refs(ctx context.Context) (map[string]string, error) {
	out, err := r.contact(ctx, "ls-remote", "--", r.url)
	if err != nil {
		return nil, err
	}
	refs, format := map[string]string{}, "sha1"
	for line := range strings.Lines(out) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		refs[name] = id
		if len(id) == 2*sha256.Size {
			format = "sha256"
		}
	}
	return refs, r.reader.Run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format)
}

func (r *remote) contact(ctx context.Context, args ...string) (string, error) {
	out, err := r.fetcher.command(args...).Output(ctx)
	if err != nil {
		return "", gitError{finding.Finding{
			Code: finding.SourceUnreachable, Problem: fmt.Sprint("cannot fetch the repository: ", err),
			Next: "check the URL. Nothing can prompt here, so a private repository needs a credential helper or an ssh agent",
		}, err}
	}
	return string(out), nil
}

func (r *remote) fetch(ctx context.Context, args ...string) error {
	_, err := r.contact(ctx, append([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, args...)...)
	return err
}

// one fetches a single commit, without its history if the server can.
func (r *remote) one(ctx context.Context, name string) (string, error) {
	const fetched = "refs/fetched"
	err := r.fetch(ctx, "--depth=1", "--", r.url, "+"+name+":"+fetched)
	if err != nil && strings.Contains(err.Error(), "support shallow") {
		err = r.fetch(ctx, "--", r.url, "+"+name+":"+fetched)
	}
	if err != nil {
		return "", err
	}
	return r.reader.Resolve(ctx, fetched)
}

// byID fetches the commit with a full id.
func (r *remote) byID(ctx context.Context, id string) (string, error) {
	if commit, err := r.one(ctx, id); err == nil || ctx.Err() != nil {
		return commit, err
	}
	// Some servers hand out only what a ref names.
	return r.amongAll(ctx, id)
}

// amongAll fetches every branch and tag, and looks id up. The refs are stored where no short name
// finds them, so only an id can match.
func (r *remote) amongAll(ctx context.Context, id string) (string, error) {
	if err := r.fetch(ctx, "--", r.url, "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"); err != nil {
		return "", err
	}
	return r.reader.Resolve(ctx, id)
}

func hexadecimal(s string) bool { return strings.Trim(s, "0123456789abcdefABCDEF") == "" }
