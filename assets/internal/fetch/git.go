package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
)

// A repository is the address of an asset in Git: a URL, a revision and a sub-folder.
type repository struct {
	// url is passed to git. public is the same URL without credentials, and secrets holds those
	// credentials so that errors can be redacted.
	url, public      string
	secrets          []string
	revision, subdir string
}

func (o Options) git(ctx context.Context, address string) (*Fetched, error) {
	r, err := o.repository(address)
	if err != nil {
		return nil, err
	}
	fetched, err := o.inTemporary(func(dir string) (*Fetched, error) {
		o.Progress("fetching " + r.public)
		commit, err := git.Download(ctx, o.Workspace, dir, r.url, r.revision)
		if err != nil {
			return nil, err
		}
		return r.read(ctx, commit)
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), r.redact(err))
	}
	return fetched, nil
}

func (r repository) read(ctx context.Context, commit *git.Revision) (*Fetched, error) {
	source, name := r.public, strings.TrimSuffix(strings.TrimRight(strings.TrimSuffix(r.public, ".git"), "/"), ".git")
	name = name[strings.LastIndexAny(name, "/:")+1:]
	if r.subdir != "." {
		source, name = source+"#:"+r.subdir, path.Base(r.subdir)
	}
	tree, err := commit.Tree(ctx, r.subdir, source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, finding.Finding{
			Code: finding.AssetMissing, Problem: fmt.Sprintf("commit %s of %s has nothing at %s", commit.ID, r.public, ui.Word(r.subdir)),
			Next: "give the sub-folder from the top of the repository, in the same case",
		}
	} else if err != nil {
		return nil, err
	}
	return &Fetched{Name: nameOf(tree, name), Source: source, Revision: commit.ID, Tree: tree}, nil
}

// repository parses URL[#REV[:SUBDIR]] and combines it with the options.
func (o Options) repository(address string) (r repository, err error) {
	address, fragment, _ := strings.Cut(address, "#")
	revision, subdir, _ := strings.Cut(fragment, ":")
	if revision != "" && o.Revision != "" || subdir != "" && o.Subdir != "" {
		return r, invalid("the revision or sub-folder is given twice", "give each once: after the # or as an option")
	}
	r = repository{url: address, public: address, revision: revision + o.Revision, subdir: path.Clean(strings.TrimLeft(subdir+o.Subdir, "/"))}
	if !fs.ValidPath(r.subdir) || !filetree.Portable(r.subdir) {
		return r, invalid("the sub-folder "+ui.Word(r.subdir)+" is not inside the repository", "give its path from the top of the repository")
	}
	if !strings.Contains(address, "://") {
		return r, nil
	}
	u, err := url.Parse(address)
	if err != nil || u.RawQuery != "" || u.Host == "" && u.Scheme != "file" {
		// The parser's own message would quote a password.
		return r, invalid("the repository's URL is malformed, or has a query", "give the URL that you would clone, and keep passwords in a credential helper")
	}
	r.public = r.withoutSecrets(u)
	return r, refuseWebPage(u)
}

// withoutSecrets removes the credentials from u, saves them in r.secrets, and returns the resulting
// URL. It removes the user name too, since that is often a token. An ssh URL keeps its user name.
func (r *repository) withoutSecrets(u *url.URL) string {
	if u.User == nil {
		return r.url
	}
	password, _ := u.User.Password()
	typed := r.url[len(u.Scheme+"://"):]
	typed, _, _ = strings.Cut(typed, "/")
	r.secrets = []string{typed[:strings.LastIndexByte(typed, '@')], password}
	if u.Scheme == "ssh" {
		u.User = url.User(u.User.Username())
		if password == "" {
			r.secrets = nil
		}
	} else {
		if password == "" {
			r.secrets = append(r.secrets, u.User.Username())
		}
		u.User = nil
	}
	return u.String()
}

// refuseWebPage returns an error if u is the web page of a folder or file, such as
// .../tree/main/skills. The error suggests the URL#REV:SUBDIR form. That form is only a guess and
// is not fetched, since only the server knows where the branch's name ends.
func refuseWebPage(u *url.URL) error {
	markers := []string{"/-/tree/", "/-/blob/"}
	if strings.EqualFold(u.Host, "github.com") && strings.Count(u.Path, "/") > 3 {
		markers = []string{"/tree/", "/blob/"}
	}
	for _, marker := range markers {
		if repo, rest, ok := strings.Cut(u.Path, marker); ok && strings.HasPrefix(u.Scheme, "http") {
			return invalid("that is the address of a web page, not of a repository",
				"write it as URL#REV:SUBDIR, probably "+ui.Word(u.Scheme+"://"+u.Host+repo+"#"+strings.Replace(rest, "/", ":", 1)))
		}
	}
	return nil
}

// redact removes the URL's credentials from an error, which may quote git's output.
func (r repository) redact(err error) error {
	found := finding.From(err)
	for i := range found {
		for _, secret := range r.secrets {
			if secret != "" {
				found[i].Problem = strings.ReplaceAll(found[i].Problem, secret, "…")
			}
		}
	}
	return found
}
