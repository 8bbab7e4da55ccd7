package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Lines runs a command whose input and output are lists of lines.
func (g Runner) Lines(ctx context.Context, input []string, args ...string) ([]string, error) {
	out, err := g.Output(ctx, joinLines(input), args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}

func joinLines(lines []string) (text []byte) {
	for _, line := range lines {
		text = append(append(text, line...), '\n')
	}
	return text
}

// A Version is a file or a link as one commit wrote it.
type Version struct {
	Path, ID string
	// MovedFrom lists the paths from which the same commit removed the same content.
	MovedFrom []string
	// Removed is shared by all versions of one commit. It is nil if the commit removed no file.
	Removed *Removals
}

// Removals are the files and links that one commit removed, as its first parent had them.
type Removals struct{ Files []Version }

// Versions returns each file and link that one of the commits has and none of its parents has.
// For a whole history, that is every content that each path ever had.
func (g Runner) Versions(ctx context.Context, commits []string) ([]Version, error) {
	out, err := g.Output(ctx, joinLines(commits), "diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--raw", "--no-abbrev", "--no-renames")
	if err != nil {
		return nil, err
	}
	return parseVersions(out)
}

// parseVersions reads raw diffs. A change has a colon, a mode and an id for each parent, then the
// commit's own mode and id, as in "::MODE MODE MODE ID ID ID MM". Its path is the next item.
func parseVersions(out string) (versions []Version, err error) {
	removed, first := map[string][]string{}, 0
	var removals *Removals
	endCommit := func() {
		for ; first < len(versions); first++ {
			versions[first].MovedFrom, versions[first].Removed = removed[versions[first].ID], removals
		}
		removed, removals = map[string][]string{}, nil
	}
	for items := strings.Split(out, "\x00"); len(items) > 1; items = items[1:] {
		header := strings.TrimLeft(items[0], ":")
		parents, f := len(items[0])-len(header), strings.Fields(header)
		if parents == 0 {
			endCommit()
			continue
		}
		if len(f) != 2*parents+3 || len(items) < 3 {
			return nil, fmt.Errorf("git diff-tree printed %q", items[0])
		}
		items = items[1:]
		switch mode, before, id := f[parents], f[parents+1], f[2*parents+1]; mode {
		case "000000":
			removed[before] = append(removed[before], items[0])
			if f[0] != ModeSubmodule {
				removals = cmp.Or(removals, &Removals{})
				removals.Files = append(removals.Files, Version{Path: items[0], ID: before})
			}
		case ModeSubmodule:
		default:
			versions = append(versions, Version{Path: items[0], ID: id})
		}
	}
	endCommit()
	return versions, nil
}

// Blobs passes the first limit bytes of each blob to use, in order.
func (g Runner) Blobs(ctx context.Context, ids []string, limit int64, use func(i int, content []byte)) error {
	if len(ids) == 0 {
		return nil
	}
	return g.stream(ctx, joinLines(ids), func(r *bufio.Reader) error {
		for i, id := range ids {
			header, _ := r.ReadString('\n')
			size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
			if err != nil || size < 0 {
				return fmt.Errorf("cannot read the object %s: git printed %q", id, header)
			}
			content := make([]byte, min(size, limit))
			if _, err := io.ReadFull(r, content); err != nil {
				return err
			}
			if _, err := io.CopyN(io.Discard, r, size-int64(len(content))+1); err != nil {
				return err
			}
			use(i, content)
		}
		return nil
	}, "cat-file", "--buffer", "--batch=%(objectsize)")
}

// Pack writes exactly the objects ids of repo to a new pack in dir, which must be called "pack".
// It returns the pack's name, which lacks the endings .pack and .idx. Existing deltas are reused and
// no new ones are sought, so packing takes little longer than copying.
func (g Runner) Pack(ctx context.Context, repo *Repo, dir string, ids []string) (string, error) {
	g.overrides = append(slices.Clip(g.overrides), [2]string{"pack.packSizeLimit", "0"}, [2]string{"pack.writeReverseIndex", "false"})
	// Git makes its temporary pack in the object folder. So dir's parent stands in for that folder,
	// and the repository, which may be read-only or on another disk, is only read.
	g = g.writingObjectsTo(filepath.Dir(dir), repo)
	sum, err := g.Output(ctx, joinLines(ids), "pack-objects", "--quiet", "--window=0", "--compression=1", "--delta-base-offset", filepath.Join(dir, "pack"))
	return "pack-" + strings.TrimSpace(sum), err
}

// writingObjectsTo returns a Runner that reads the objects of repo, and writes new ones to dir.
func (g Runner) writingObjectsTo(dir string, repo *Repo) Runner {
	objects := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(repo.CommonDir, "objects")) + `"`
	return g.With("GIT_OBJECT_DIRECTORY="+dir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+objects)
}

// BareAt returns the bare repository at dir. Its Top is dir too.
func BareAt(dir string) *Repo { return &Repo{Top: dir, GitDir: dir, CommonDir: dir} }

// IndexDigest returns a digest of what an index stages, without running git. The digest leaves out
// the files' times, which `git status` rewrites. It is empty for an index that is split or cannot be read.
func IndexDigest(file string) string {
	data, unmap := mapIndex(file)
	defer unmap()
	for _, idSize := range []int{sha1.Size, sha256.Size} {
		h := sha256.New()
		extensions, ok := eachEntry(data, idSize, func(_ int, name, entry []byte) {
			h.Write(entry[entryMode : entryMode+4])
			h.Write(entry[entryID:]) // The flags end with the name's length.
			h.Write(name)
		})
		if ok && !bytes.Contains(extensions, []byte("link")) {
			h.Write(data[8:indexHeader]) // The count includes the files that were added with --intent-to-add.
			return fmt.Sprintf("%x", h.Sum(nil))
		}
	}
	return ""
}
