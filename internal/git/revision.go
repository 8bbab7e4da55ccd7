package git

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

// A Revision is one commit, read from Git's stored bytes. Nothing is checked
// out, so line-ending settings, filters and attributes play no part. Paths
// start at the workspace, or at the top of a repository that was fetched.
type Revision struct {
	// ID is the commit's full id.
	ID string

	git    Runner
	prefix string
}

// A stored is a named and sized Entry of a commit.
type stored struct {
	Entry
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
	refs, err := v.git.Query(ctx, "for-each-ref", "--format=%(refname)", "refs/tags/"+name, "refs/heads/"+name, "refs/remotes/"+name)
	if err != nil {
		return nil, err
	}
	if same := refsCalled(name, strings.Fields(refs)); len(same) > 1 {
		return nil, ambiguous(name, same)
	}
	v.ID, err = v.git.Resolve(ctx, name)
	if v.ID == "" {
		return nil, err
	}
	return &v, nil
}

// refsCalled returns the refs that the short or full name could mean.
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
func (r *Repo) Versions(ctx context.Context, workspace, rel string, limit int) ([]*Revision, error) {
	reader, err := r.reader(ctx, workspace)
	if err != nil {
		return nil, err
	}
	ids, err := reader.git.Query(ctx, "rev-list", "--all", "--full-history", fmt.Sprint("--max-count=", limit), "--", path.Join(reader.prefix, rel))
	var versions []*Revision
	for id := range strings.FieldsSeq(ids) {
		versions = append(versions, &Revision{ID: id, git: reader.git, prefix: reader.prefix})
	}
	return versions, err
}

func (r *Repo) reader(ctx context.Context, workspace string) (Revision, error) {
	prefix, err := r.Prefix(workspace)
	if err != nil {
		return Revision{}, err
	}
	g, err := r.Runner(ctx)
	return Revision{git: g.With("GIT_LITERAL_PATHSPECS=1"), prefix: prefix}, err
}

// File returns one regular file of at most limit bytes. Its error matches
// fs.ErrNotExist only if the commit has nothing at rel and no link on the way.
func (v *Revision) File(ctx context.Context, rel string, limit int64) ([]byte, error) {
	name := path.Join(v.prefix, rel)
	files, err := v.under(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case files[0].name != name || !files[0].Regular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case files[0].size > limit:
		return nil, fmt.Errorf("%s is larger than %d bytes", name, limit)
	}
	data, err := v.git.Output(ctx, nil, "cat-file", "blob", files[0].ID)
	return []byte(data), err
}

// Link returns the target of the symbolic link at rel.
func (v *Revision) Link(ctx context.Context, rel string) (string, error) {
	files, err := v.entries(ctx, v.ID, "--", path.Join(v.prefix, rel))
	if err != nil {
		return "", err
	} else if len(files) != 1 || files[0].Mode != ModeLink {
		return "", fmt.Errorf("%s is not a link", rel)
	}
	return v.git.Output(ctx, nil, "cat-file", "blob", files[0].ID)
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
		if f.Mode == ModeSubmodule || single && f.Mode == ModeLink {
			return nil, elsewhere(f)
		}
		ids = append(ids, f.ID+"\n"...)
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

// addTo reads the next object from the output of `git cat-file --batch`, and adds it to b.
func (f stored) addTo(b *filetree.Builder, name string, r *bufio.Reader) error {
	if head, _ := r.ReadString('\n'); head != fmt.Sprintf("%s blob %d\n", f.ID, f.size) {
		return notStored(f.name)
	}
	kind := filetree.Plain
	switch f.Mode {
	case ModeProgram:
		kind = filetree.Exec
	case ModeLink:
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

// elsewhere returns the finding for a submodule or link, whose content is not at that path in the
// commit.
func elsewhere(f stored) error {
	if f.Mode == ModeSubmodule {
		return finding.Finding{
			Code: finding.SourceSubmodule, Problem: ui.Word(f.name) + " is a submodule, whose files are not in this repository",
			Next: "give the submodule's own URL and the revision " + f.ID + ", or a folder that holds no submodule",
		}
	}
	return finding.Finding{
		Code: finding.SourceInvalid, Problem: ui.Word(f.name) + " is a symbolic link in the repository", Next: "name the path that it leads to",
	}
}

// under lists the entries at or below name. If there are none, it returns an error.
func (v *Revision) under(ctx context.Context, name string) ([]stored, error) {
	files, err := v.entries(ctx, "-r", v.ID, "--", name)
	if err != nil || len(files) > 0 {
		return files, err
	}
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if files, err = v.entries(ctx, v.ID, "--", dir); err != nil {
			return nil, err
		} else if len(files) == 1 && (files[0].Mode == ModeSubmodule || files[0].Mode == ModeLink) {
			return nil, elsewhere(files[0])
		}
	}
	return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
}

// entries runs `git ls-tree`. It stops at the maximum size of an asset, because a few trees that
// repeat one another can list billions of files.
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
			files = append(files, stored{Entry{fields[0], fields[2]}, name, size})
			if len(files) > filetree.MaxEntries {
				return finding.Finding{
					Code: finding.AssetTooLarge, Problem: "the commit holds more than the limit of 10,000 files there", Next: "name the asset's own folder",
				}
			}
		}
	}, append([]string{"ls-tree", "--long", "-z", "--full-tree"}, args...)...)
	return files, err
}
