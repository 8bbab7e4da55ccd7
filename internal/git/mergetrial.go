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
	// conflicted is the tree that git wrote after a conflict.
	conflicted string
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
	var m merger
	if err == nil {
		defer os.RemoveAll(dir)
		m, err = newMerger(ctx, g, dir)
	}
	if err == nil {
		objects := filepath.Join(dir, "objects")
		m.git, err = m.git.writingObjectsTo(objects, repo), os.Mkdir(objects, 0o700)
	}
	if err != nil {
		return slices.Repeat([]MergeTrial{{Err: err}}, len(pairs))
	}
	trials := m.mergeTrees(ctx, pairs)
	for at := range trials {
		trials[at].Drivers = m.drivers
	}
	return trials
}

// A merger tries merges in a temporary folder. Each configured merge driver is replaced by a failure.
type merger struct {
	git Runner
	// drivers is set if the user has a merge driver.
	drivers bool
}

// newMerger returns a merger whose working tree is below dir.
func newMerger(ctx context.Context, g Runner, dir string) (m merger, err error) {
	config, err := g.Config(ctx)
	if err != nil {
		return m, err
	}
	for key := range config {
		if strings.HasPrefix(key, "merge.") && strings.HasSuffix(key, ".driver") {
			g, m.drivers = g.overriding(key, "exit 1"), true
		}
	}
	// Git writes a driver's input files into the working tree, so the trials get one of their own.
	tree := filepath.Join(dir, "tree")
	if err := os.Mkdir(tree, 0o700); err != nil {
		return m, err
	}
	m.git = g.In(tree)
	return m, copyAttributes(ctx, g, tree)
}

// copyAttributes writes the .gitattributes files of HEAD into dir.
func copyAttributes(ctx context.Context, g Runner, dir string) error {
	head, err := g.Resolve(ctx, "HEAD")
	if err != nil || head == "" {
		return err // A bare repository's HEAD may name a branch that was never pushed.
	}
	files, err := g.Files(ctx, head)
	if err != nil {
		return err
	}
	names, ids, err := g.Objects().filesCalled(ctx, files, ".gitattributes")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var writeErr error
	err = g.Objects().Blobs(ctx, ids, maxFile, func(at int, content []byte) {
		writeErr = errors.Join(writeErr, root.MkdirAll(path.Dir(names[at]), 0o700), root.WriteFile(names[at], content, 0o600))
	})
	return errors.Join(err, writeErr)
}

// mergeTrees returns a trial for each pair. Git stops at the first pair that it cannot merge, as
// when an object is missing. So after a failure each half of the pairs is tried by itself.
func (m merger) mergeTrees(ctx context.Context, pairs [][2]string) []MergeTrial {
	const usageStatus = 129
	lines := make([]string, len(pairs))
	for at, pair := range pairs {
		lines[at] = pair[0] + " " + pair[1]
	}
	out, err := m.git.Output(ctx, joinLines(lines), "merge-tree", "--write-tree", "--stdin", "--name-only", "--no-messages")
	switch status := hosttool.Status(err); {
	case err == nil:
		var trials []MergeTrial
		if trials, err = parseTrials(out, len(pairs)); err == nil {
			return trials
		}
	case status == usageStatus:
		err = finding.Finding{Code: finding.GitTooOld, Problem: m.git.path + " is too old to try a merge without making it", Next: "install Git 2.39 or newer"}
	case status > 0 && len(pairs) > 1:
		return append(m.mergeTrees(ctx, pairs[:len(pairs)/2]), m.mergeTrees(ctx, pairs[len(pairs)/2:])...)
	default:
		f := m.git.failure("merge-tree", err)
		f.Problem = strings.Replace(f.Problem, " in "+m.git.dir, "", 1) // That folder is a temporary one.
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
			trials = append(trials, MergeTrial{Conflicts: items[2:], conflicted: items[1]})
		}
	}
	if len(trials) != count || len(records) != count+1 || records[count] != "" {
		return nil, fmt.Errorf("git merge-tree printed %.200q", out)
	}
	return trials, nil
}
