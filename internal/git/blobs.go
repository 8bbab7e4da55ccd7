package git

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A Blob is a file's content as Git stores it.
type Blob struct {
	ID   string
	Size int64
}

// Matches reports whether content is the blob, byte for byte.
func (b Blob) Matches(content io.Reader) bool {
	e, err := hashBlob(ModeFile, content, b.Size, b.ID)
	return err == nil && e.ID == b.ID
}

// Blobs reads the committed files of a workspace. It uses neither the index nor the working tree,
// so no filter runs and no line ending is converted. Paths start at the workspace.
type Blobs struct {
	git    Runner
	prefix string
}

// Blobs returns a reader for the workspace's files. It runs no program.
func (r *Repo) Blobs(workspace string) (*Blobs, error) {
	prefix, err := r.Prefix(workspace)
	if err != nil {
		return nil, err
	}
	g, err := findGit(r.Top)
	return &Blobs{git: g.With("GIT_DIR="+r.GitDir, "GIT_LITERAL_PATHSPECS=1").In(r.Top), prefix: prefix}, err
}

// Tree returns the id of the workspace's tree in HEAD, or "" if git cannot name one.
func (b *Blobs) Tree(ctx context.Context) string {
	name := "HEAD:" + b.prefix
	if b.prefix == "." {
		name = "HEAD^{tree}"
	}
	out, err := b.git.command("rev-parse", "--quiet", "--verify", name).Output(ctx)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// Changed returns the paths at which two trees differ.
func (b *Blobs) Changed(ctx context.Context, from, to string) (PathSet, error) {
	changed := PathSet{}
	err := b.items(ctx, func(rel string) { changed[rel] = true }, "diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to)
	return changed, err
}

// maxPathspecs is the number of paths above which it is quicker to list a whole tree.
const maxPathspecs = 100

// Find returns the blobs in tree of the regular files among rels, and may return others too. It
// leaves out a blob that is not on this machine, as in a partial clone.
func (b *Blobs) Find(ctx context.Context, tree string, rels []string) (map[string]Blob, error) {
	args := []string{"ls-tree", "-r", "-z", "--long", "--full-tree", tree, "--"}
	if len(rels) <= maxPathspecs {
		args = append(args, rels...)
	}
	found := map[string]Blob{}
	err := b.items(ctx, func(line string) {
		head, rel, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(head); len(fields) == 4 && (Entry{Mode: fields[0]}).Regular() {
			if size, err := strconv.ParseInt(fields[3], 10, 64); err == nil {
				found[rel] = Blob{fields[2], size}
			}
		}
	}, args...)
	return found, err
}

// items runs git, and calls use with each NUL-terminated string that it prints.
func (b *Blobs) items(ctx context.Context, use func(string), args ...string) error {
	return b.git.stream(ctx, nil, func(r *bufio.Reader) error {
		for item, err := r.ReadString(0); err == nil; item, err = r.ReadString(0) {
			use(item[:len(item)-1])
		}
		return nil // git's exit status says whether the list is complete.
	}, args...)
}

// Read calls use with the index and the content of each of ids that the repository has. use must
// read the content to its end, or return an error.
func (b *Blobs) Read(ctx context.Context, ids []string, use func(i int, content io.Reader) error) error {
	return b.git.stream(ctx, []byte(strings.Join(ids, "\n")+"\n"), func(r *bufio.Reader) error {
		for i := range ids {
			header, _ := r.ReadString('\n')
			if strings.HasSuffix(header, " missing\n") {
				continue
			}
			size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
			if err != nil {
				return fmt.Errorf("git cat-file printed %q for %s", header, ids[i])
			}
			if err := use(i, io.LimitReader(r, size)); err != nil {
				return err
			}
			_, _ = r.Discard(1) // The next header shows any error.
		}
		return nil
	}, "cat-file", "--batch=%(objectsize)", "--buffer")
}
