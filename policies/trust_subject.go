package policies

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// A subject is the project to which consent was given. It tells that project from another that
// later stands at the same path.
type subject struct {
	// Folder identifies the workspace's folder on this disk, and GitFolder its repository's.
	// No clone or archive can reproduce either. GitFolder is "" for a plain folder.
	Folder    string `json:"folder"`
	GitFolder string `json:"git_folder,omitempty"`
	// Origin is a digest of the remote's address, which leaves out any login.
	Origin      string `json:"origin,omitempty"`
	FirstCommit string `json:"first_commit,omitempty"`
}

// An occupant is the project that stands at a workspace's path now.
type occupant struct {
	// subject has no FirstCommit, which costs a run of git.
	subject
	// repo is nil for a plain folder.
	repo *git.Repo
}

func occupantOf(workspace string) (o occupant, err error) {
	if o.Folder, err = folderID(workspace); err != nil {
		return o, err
	}
	if o.repo, err = git.Discover(workspace); err != nil || o.repo == nil {
		return o, err
	}
	if origin := o.repo.Origin(); origin != "" {
		o.Origin = fsutil.Digest(sha256.Sum256([]byte(origin)))
	}
	o.GitFolder, err = folderID(o.repo.CommonDir)
	return o, err
}

func folderID(dir string) (string, error) {
	inode, created, err := fsutil.Birth(dir)
	return fmt.Sprintf("%d-%d", inode, created), err
}

// is reports whether the occupant is the project that was trusted. A nil subject, which earlier
// releases stored, matches every occupant.
//
// Of a repository's Git folder, origin and first commit, two must be the same. The first commit
// alone would admit any fork. The origin alone would admit any folder whose settings name it.
func (o occupant) is(trusted *subject) bool {
	switch {
	case trusted == nil:
		return true
	case trusted.GitFolder == "":
		// `git init` keeps the project, and `git clone URL .` replaces it.
		return o.Folder == trusted.Folder && (o.repo == nil || !o.repo.Cloned())
	case o.repo == nil:
		return false
	case o.GitFolder == trusted.GitFolder && strings.HasSuffix(o.GitFolder, "-0"):
		// Without a time of creation, the folder may only have reused the inode's number.
		return o.Origin == trusted.Origin && o.hasFirstCommit(trusted)
	case o.GitFolder == trusted.GitFolder:
		return o.Origin == trusted.Origin || o.hasFirstCommit(trusted)
	}
	return o.Origin != "" && o.Origin == trusted.Origin && o.hasFirstCommit(trusted)
}

// hasFirstCommit reports whether the repository has the trusted one's first commit, or either's is unknown.
func (o occupant) hasFirstCommit(trusted *subject) bool {
	return trusted.FirstCommit == "" || o.repo.Shallow() || o.repo.HasCommit(context.Background(), trusted.FirstCommit)
}

// describe returns the subject to store for the occupant.
func (o occupant) describe() *subject {
	s := o.subject
	if o.repo != nil {
		s.FirstCommit = o.repo.FirstCommit(context.Background())
	}
	return &s
}

// update returns the subject that replaces trusted, or nil if trusted is up to date. The occupant
// must be the trusted project, which may since have got a repository, a remote or a first commit.
func (o occupant) update(trusted *subject) *subject {
	if trusted == nil {
		return o.describe()
	}
	now := o.subject
	now.FirstCommit = trusted.FirstCommit
	if now.FirstCommit == "" {
		now = *o.describe()
	}
	if now == *trusted {
		return nil
	}
	return &now
}
