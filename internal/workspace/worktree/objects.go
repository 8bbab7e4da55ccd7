package worktree

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
)

// A Revision is one commit, read from Git's stored bytes. Nothing is checked
// out, so line-ending settings, filters and attributes play no part. Paths
// start at the workspace, or at the top of a repository that was fetched.
type Revision struct {
	// ID is the commit's full id.
	ID string

	git    git
	prefix string
}

// A stored is a file, link or submodule in a commit.
type stored struct {
	entry
	name string
	size int64
}

// At returns the commit that name leads to, or nil if the checkout has none.
func (r *Repo) At(ctx context.Context, workspace, name string) (*Revision, error) {
	v, err := r.reader(ctx, workspace)
	if err != nil || strings.HasPrefix(name, "-") {
		return nil, err
	}
	// Git prefers a tag to a branch of the same name, and says so only in a warning.
	refs, err := v.git.ask(ctx, "for-each-ref", "--format=%(refname)", "refs/tags/"+name, "refs/heads/"+name, "refs/remotes/"+name)
	if err != nil {
		return nil, err
	}
	if same := refsCalled(name, strings.Fields(refs)); len(same) > 1 {
		return nil, ambiguous(name, same)
	}
	v.ID, err = v.git.commitAt(ctx, name)
	if v.ID == "" {
		return nil, err
	}
	return &v, nil
}

func refsCalled(name string, refs []string) []string {
	return slices.DeleteFunc(refs, func(ref string) bool {
		return !slices.Contains([]string{name, "refs/tags/" + name, "refs/heads/" + name, "refs/remotes/" + name}, ref)
	})
}

func ambiguous(name string, refs []string) error {
	return finding.Finding{
		Code: finding.RevisionAmbiguous, Problem: fmt.Sprintf("%s could be %s", ui.Word(name), strings.Join(refs, " or ")),
		Next: "give the one that you mean in full, or its commit id",
	}
}

// Versions returns the newest commits, on any branch, that changed rel.
func (r *Repo) Versions(ctx context.Context, workspace, rel string, most int) ([]*Revision, error) {
	reader, err := r.reader(ctx, workspace)
	if err != nil {
		return nil, err
	}
	ids, err := reader.git.ask(ctx, "rev-list", "--all", "--full-history", fmt.Sprint("--max-count=", most), "--", path.Join(reader.prefix, rel))
	var versions []*Revision
	for id := range strings.FieldsSeq(ids) {
		versions = append(versions, &Revision{ID: id, git: reader.git, prefix: reader.prefix})
	}
	return versions, err
}

func (r *Repo) reader(ctx context.Context, workspace string) (Revision, error) {
	prefix, err := r.prefix(workspace)
	if err != nil {
		return Revision{}, err
	}
	g, err := r.git(ctx)
	return Revision{git: g.with("GIT_LITERAL_PATHSPECS=1"), prefix: prefix}, err
}

// File returns one regular file of at most limit bytes. Its error matches
// fs.ErrNotExist only if the commit has nothing at rel and no link on the way.
func (v *Revision) File(ctx context.Context, rel string, limit int64) ([]byte, error) {
	name := path.Join(v.prefix, rel)
	files, err := v.under(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case files[0].name != name || !files[0].regular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case files[0].size > limit:
		return nil, fmt.Errorf("%s is larger than %d bytes", name, limit)
	}
	data, err := v.git.output(ctx, nil, "cat-file", "blob", files[0].id)
	return []byte(data), err
}

// Link returns the target of the symbolic link at rel.
func (v *Revision) Link(ctx context.Context, rel string) (string, error) {
	files, err := v.entries(ctx, v.ID, "--", path.Join(v.prefix, rel))
	if err != nil {
		return "", err
	} else if len(files) != 1 || files[0].mode != modeLink {
		return "", fmt.Errorf("%s is not a link", rel)
	}
	return v.git.output(ctx, nil, "cat-file", "blob", files[0].id)
}

// Tree returns the folder or file at rel as an asset. Origin is what findings
// call it. Its error matches fs.ErrNotExist as File's does.
func (v *Revision) Tree(ctx context.Context, rel, origin string) (*filetree.Tree, error) {
	name := path.Join(v.prefix, rel)
	files, err := v.under(ctx, name)
	if err != nil {
		return nil, err
	}
	single, folder := files[0].name == name, name
	if single {
		folder = path.Dir(name)
	}
	var ids []byte
	for _, f := range files {
		if f.mode == modeSubmodule || single && f.mode == modeLink {
			return nil, elsewhere(f)
		}
		ids = append(ids, f.id+"\n"...)
	}
	b := filetree.Builder{Origin: origin}
	err = v.git.stream(ctx, ids, func(r *bufio.Reader) error {
		for _, f := range files {
			if err := f.addTo(&b, strings.TrimPrefix(f.name, folder+"/"), r); err != nil {
				return err
			}
		}
		return nil
	}, "cat-file", "--batch")
	if err != nil {
		return nil, err
	}
	tree, err := b.Tree()
	if err == nil {
		tree.Single = single
	}
	return tree, err
}

// addTo reads one answer of cat-file --batch.
func (f stored) addTo(b *filetree.Builder, name string, r *bufio.Reader) error {
	if head, _ := r.ReadString('\n'); head != fmt.Sprintf("%s blob %d\n", f.id, f.size) {
		return notStored(f.name)
	}
	kind := filetree.Plain
	switch f.mode {
	case modeProgram:
		kind = filetree.Exec
	case modeLink:
		kind = filetree.Link
	}
	data := io.LimitReader(r, f.size+1)
	if err := b.Add(name, kind, f.size, data); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, data)
	return err
}

func notStored(name string) error {
	return finding.Finding{
		Code: finding.GitFailed, Problem: "the repository lacks the content of " + ui.Word(name),
		Next: "fetch it: a partial clone leaves it out",
	}
}

func elsewhere(f stored) error {
	if f.mode == modeSubmodule {
		return finding.Finding{
			Code: finding.SourceSubmodule, Problem: ui.Word(f.name) + " is a submodule, whose files are not in this repository",
			Next: "give the submodule's own URL and the revision " + f.id + ", or a folder that holds no submodule",
		}
	}
	return finding.Finding{
		Code: finding.SourceInvalid, Problem: ui.Word(f.name) + " is a symbolic link in the repository", Next: "name the path that it leads to",
	}
}

// under returns what is at or beneath name, which is never nothing.
func (v *Revision) under(ctx context.Context, name string) ([]stored, error) {
	files, err := v.entries(ctx, "-r", v.ID, "--", name)
	if err != nil || len(files) > 0 {
		return files, err
	}
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if files, err = v.entries(ctx, v.ID, "--", dir); err != nil {
			return nil, err
		} else if len(files) == 1 && (files[0].mode == modeSubmodule || files[0].mode == modeLink) {
			return nil, elsewhere(files[0])
		}
	}
	return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
}

// entries stops at an asset's limit, since a few trees that repeat one another
// can list billions of files.
func (v *Revision) entries(ctx context.Context, args ...string) (files []stored, err error) {
	err = v.git.stream(ctx, nil, func(r *bufio.Reader) error {
		for {
			line, err := r.ReadString(0)
			if err != nil {
				return nil //nolint:nilerr // The end; git's exit status says whether it is the true one.
			}
			head, name, _ := strings.Cut(line[:len(line)-1], "\t")
			fields := strings.Fields(head)
			if len(fields) != 4 {
				return fmt.Errorf("git ls-tree printed %q", line)
			}
			size, err := strconv.ParseInt(fields[3], 10, 64)
			if err != nil && fields[1] == "blob" {
				return notStored(name)
			}
			files = append(files, stored{entry{fields[0], fields[2]}, name, size})
			if len(files) > filetree.MaxEntries {
				return finding.Finding{
					Code: finding.AssetTooLarge, Problem: "the commit holds more than the limit of 10,000 files there", Next: "name the asset's own folder",
				}
			}
		}
	}, append([]string{"ls-tree", "--long", "-z", "--full-tree"}, args...)...)
	return files, err
}

// stream ends git as soon as read has an objection.
func (g git) stream(ctx context.Context, stdin []byte, read func(*bufio.Reader) error, args ...string) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var objection error
	command := g.command(args...)
	command.Stdin = stdin
	err := command.Stream(running, func(r io.Reader) error {
		if objection = read(bufio.NewReader(r)); objection != nil {
			stop()
		}
		return nil
	})
	if objection != nil && ctx.Err() == nil {
		return objection
	} else if err != nil {
		return errors.Join(ctx.Err(), finding.Finding{
			Code: finding.GitFailed, Problem: fmt.Sprintf("`git %s` failed: %v", args[0], err), Next: "remove the cause that git names",
		})
	}
	return nil
}

// command is for what touches no working tree. It leaves GIT_CONFIG_COUNT
// alone, through which a user may supply credentials.
func (g git) command(args ...string) hosttool.Command {
	safe := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	return hosttool.Command{Path: g.path, Args: append(safe, args...), Dir: g.dir, Env: g.env, Timeout: gitTimeout}
}
