package git

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
)

// Origin returns the address of the remote called origin, or else of the first remote, or "". It
// runs no git. The address has no scheme or login, so SSH and HTTPS clones of one repository agree.
func (r *Repo) Origin() string {
	config, _ := ReadFile(filepath.Join(r.CommonDir, "config")) // Then there is no remote.
	return plainAddress(originURL(string(config)))
}

// originURL reads the remote's URL from a configuration file in the form that git writes.
func originURL(config string) (address string) {
	remote := ""
	for line := range strings.Lines(strings.TrimPrefix(config, "\ufeff")) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			if remote = line; !strings.HasPrefix(strings.ToLower(line), "[remote ") {
				remote = ""
			}
			continue
		}
		key, value, _ := strings.Cut(line, "=")
		if remote == "" || !strings.EqualFold(strings.TrimSpace(key), "url") {
			continue
		}
		value = strings.Trim(value, " \t\"")
		if strings.Contains(remote, `"origin"`) {
			return value
		} else if address == "" {
			address = value
		}
	}
	return address
}

// plainAddress reduces a remote's URL to HOST/PATH, or to the path of a local one.
func plainAddress(address string) string {
	if u, err := url.Parse(address); err == nil && strings.Contains(address, "://") {
		host := strings.TrimSuffix(strings.TrimSuffix(u.Host, ":22"), ":443")
		address = strings.ToLower(host) + u.Path
	} else if host, path, scp := strings.Cut(address, ":"); scp && !strings.Contains(host, "/") {
		address = strings.ToLower(host[strings.LastIndexByte(host, '@')+1:]) + "/" + strings.TrimPrefix(path, "/")
	}
	return strings.TrimSuffix(strings.TrimRight(address, "/"), ".git")
}

// Cloned reports whether `git clone` made the repository, as far as its reflog tells.
func (r *Repo) Cloned() bool {
	log, _ := ReadFile(filepath.Join(r.CommonDir, "logs", "HEAD"))
	first, _, _ := strings.Cut(string(log), "\n")
	return strings.Contains(first, "\tclone: from ")
}

// Shallow reports whether the repository lacks the start of its history.
func (r *Repo) Shallow() bool { return fsutil.Exists(filepath.Join(r.CommonDir, "shallow")) }

// FirstCommit returns the commit with which HEAD's history starts. It returns "" if there is
// none yet, if the clone is shallow, or if git cannot tell.
func (r *Repo) FirstCommit(ctx context.Context) string {
	if r.Shallow() {
		return ""
	}
	return r.objectQuery(ctx, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
}

// HasCommit reports whether the repository holds the commit with this full id.
func (r *Repo) HasCommit(ctx context.Context, id string) bool {
	return IsID(id) && r.objectQuery(ctx, "cat-file", "-t", id) == "commit"
}

// objectQuery runs a command that reads only refs and objects. It returns "" if that fails.
func (r *Repo) objectQuery(ctx context.Context, args ...string) string {
	g, err := findGit(r.Top)
	if err != nil {
		return ""
	}
	answer, _ := g.With("GIT_DIR="+r.GitDir).In(r.Top).Query(ctx, args...)
	return answer
}
