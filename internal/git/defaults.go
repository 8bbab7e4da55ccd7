package git

import (
	"context"
	"crypto/sha1"
	"path/filepath"
	"slices"
	"strings"
)

// WithDefaults returns a Runner for repo's objects that converts between files and blobs as a new
// clone does for a user with no settings. So only the project's own attributes apply, and Git finds
// out for itself whether the disk has modes, links and case. The Runner has no refs and no index.
// It does not know that a clone is partial, so it reports a missing object as missing, and goes on.
//
// dir is an empty folder on the disk of the working tree, which must last as long as the Runner.
// like is any id from the repository.
func (g Runner) WithDefaults(ctx context.Context, repo *Repo, dir, like string) (Runner, error) {
	config, err := g.Config(ctx)
	if err != nil {
		return Runner{}, err
	}
	g = g.With("GIT_DIR="+dir, "HOME="+dir, "XDG_CONFIG_HOME="+dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	g.gitDir = dir
	format := "sha256"
	if len(like) == 2*sha1.Size {
		format = "sha1"
	}
	if err := g.Run(ctx, "init", "--quiet", "--template=", "--object-format="+format); err != nil {
		return Runner{}, err
	}
	// Two of the user's settings decide what is stored, and not what a checkout holds.
	g.overrides = slices.Clip(g.overrides)
	if value, set := config["core.autocrlf"]; set {
		g.overrides = append(g.overrides, [2]string{"core.autocrlf", StoringOnly(value)})
	}
	if value := config["core.sharedrepository"]; value != "" {
		g.overrides = append(g.overrides, [2]string{"core.sharedRepository", value})
	}
	return g.With("GIT_OBJECT_DIRECTORY=" + filepath.Join(repo.CommonDir, "objects")), nil
}

// StoringOnly returns the value of core.autocrlf that stores line endings as autocrlf does, and
// converts none at checkout.
func StoringOnly(autocrlf string) string {
	if slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(autocrlf)) {
		return "false"
	}
	return "input"
}
