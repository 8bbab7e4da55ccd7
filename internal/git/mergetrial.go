package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
)

// A MergeTrial is what merging one commit into another would give.
type MergeTrial struct {
	// Tree is the result of a clean merge. It is "" after a conflict or an error.
	Tree string
	// Conflicts are the conflicting files. A conflict between folders may name none.
	Conflicts []string
	// Drivers says that a conflict may only mean that a file needs one of the user's merge drivers.
	Drivers bool
	// Err says why git could not answer.
	Err error
}

// TryMerges merges each pair of commits, the second into the first, and discards the results. It
// makes one `git merge-tree` call for all pairs, unless git fails on one. It needs Git 2.39.
//
// The merges follow the user's settings and the attributes in HEAD, but run no merge driver: a
// file that needs one counts as a conflict. New objects go to a temporary folder.
func (g Runner) TryMerges(ctx context.Context, repo *Repo, pairs [][2]string) []MergeTrial {
	if len(pairs) == 0 {
		return nil
	}
	dir, err := os.MkdirTemp("", "agentflow-merge")
	var drivers bool
	if err == nil {
		defer os.RemoveAll(dir)
		g, drivers, err = g.forTrials(ctx, repo, dir)
	}
	if err != nil {
		return slices.Repeat([]MergeTrial{{Err: err}}, len(pairs))
	}
	trials := g.mergeTrees(ctx, pairs)
	for at := range trials {
		trials[at].Drivers = drivers
	}
	return trials
}

// forTrials returns a Runner that writes only below dir, and in which each configured merge driver
// is replaced by a failure. It reports whether there is such a driver.
func (g Runner) forTrials(ctx context.Context, repo *Repo, dir string) (_ Runner, drivers bool, err error) {
	config, err := g.Config(ctx)
	if err != nil {
		return g, false, err
	}
	g.overrides = slices.Clip(g.overrides)
	for key := range config {
		if strings.HasPrefix(key, "merge.") && strings.HasSuffix(key, ".driver") {
			g.overrides, drivers = append(g.overrides, [2]string{key, "exit 1"}), true
		}
	}
	// Git writes a driver's input files into the working tree, so the trials get one of their own.
	objects, tree := filepath.Join(dir, "objects"), filepath.Join(dir, "tree")
	if err := errors.Join(os.Mkdir(objects, 0o700), os.Mkdir(tree, 0o700)); err != nil {
		return g, false, err
	}
	return g.writingObjectsTo(objects, repo).In(tree), drivers, g.copyAttributes(ctx, tree)
}

// copyAttributes writes the .gitattributes files of HEAD into dir.
func (g Runner) copyAttributes(ctx context.Context, dir string) error {
	head, err := g.Resolve(ctx, "HEAD")
	if err != nil || head == "" {
		return err // A bare repository's HEAD may name a branch that was never pushed.
	}
	files, err := g.Files(ctx, head)
	if err != nil {
		return err
	}
	names := files.Names(func(name string, e Entry) bool { return e.Regular() && path.Base(name) == ".gitattributes" })
	ids := make([]string, len(names))
	for at, name := range names {
		ids[at] = files[name].ID
	}
	// A sparse, partial clone lacks the attributes of the folders that it leaves out.
	here, err := g.present(ctx, ids)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !here[files[name].ID] })
	ids = slices.DeleteFunc(ids, func(id string) bool { return !here[id] })
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var writeErr error
	err = g.Blobs(ctx, ids, maxFile, func(at int, content []byte) {
		writeErr = errors.Join(writeErr, root.MkdirAll(path.Dir(names[at]), 0o700), root.WriteFile(names[at], content, 0o600))
	})
	return errors.Join(err, writeErr)
}

// mergeTrees returns a trial for each pair. Git stops at the first pair that it cannot merge, as
// when an object is missing. So after a failure each half of the pairs is tried by itself.
func (g Runner) mergeTrees(ctx context.Context, pairs [][2]string) []MergeTrial {
	const usageStatus = 129
	lines := make([]string, len(pairs))
	for at, pair := range pairs {
		lines[at] = pair[0] + " " + pair[1]
	}
	out, err := g.Output(ctx, joinLines(lines), "merge-tree", "--write-tree", "--stdin", "--name-only", "--no-messages")
	switch status := hosttool.Status(err); {
	case err == nil:
		var trials []MergeTrial
		if trials, err = parseTrials(out, len(pairs)); err == nil {
			return trials
		}
	case status == usageStatus:
		err = finding.Finding{Code: finding.GitTooOld, Problem: g.path + " is too old to try a merge without making it", Next: "install Git 2.39 or newer"}
	case status > 0 && len(pairs) > 1:
		return append(g.mergeTrees(ctx, pairs[:len(pairs)/2]), g.mergeTrees(ctx, pairs[len(pairs)/2:])...)
	default:
		f := g.failure("merge-tree", err)
		f.Problem = strings.Replace(f.Problem, " in "+g.dir, "", 1) // That folder is a temporary one.
		err = f
	}
	return slices.Repeat([]MergeTrial{{Err: err}}, len(pairs))
}

// parseTrials reads count results. Each is a list of NUL-terminated items: 1 if the merge is clean
// and 0 if not, the tree, the conflicting files, and an empty item.
func parseTrials(out string, count int) (trials []MergeTrial, err error) {
	records := strings.Split(out, "\x00\x00")
	for _, record := range records[:len(records)-1] {
		switch items := strings.Split(record, "\x00"); {
		case len(items) == 2 && items[0] == "1" && IsID(items[1]):
			trials = append(trials, MergeTrial{Tree: items[1]})
		case len(items) >= 2 && items[0] == "0":
			trials = append(trials, MergeTrial{Conflicts: items[2:]})
		}
	}
	if len(trials) != count || len(records) != count+1 || records[count] != "" {
		return nil, fmt.Errorf("git merge-tree printed %.200q", out)
	}
	return trials, nil
}
