package git

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
)

// Objects is a repository's object database. It looks objects up by id, reads and packs them, and
// syncs their files.
type Objects struct{ git Runner }

// Objects returns the object database of the repository that g runs in.
func (g Runner) Objects() Objects { return Objects{g} }

// Trees maps each of the commits that the repository has to its tree. The ids may be untrusted
// text, so anything but a full id is skipped.
func (o Objects) Trees(ctx context.Context, commits []string) (map[string]string, error) {
	var asked []string
	var input strings.Builder
	for _, id := range commits {
		if IsID(id) {
			asked = append(asked, id)
			fmt.Fprintf(&input, "%s^{commit}^{tree}\n", id)
		}
	}
	out, err := o.git.Output(ctx, []byte(input.String()), "cat-file", "--batch-check=%(objectname)")
	trees := map[string]string{}
	for at, answer := range strings.Split(out, "\n") {
		if at < len(asked) && IsID(answer) {
			trees[asked[at]] = answer
		}
	}
	return trees, err
}

// HasCommit reports whether id is the full id of a commit in the repository.
func (o Objects) HasCommit(ctx context.Context, id string) (bool, error) {
	trees, err := o.Trees(ctx, []string{id})
	return err == nil && len(trees) > 0, err
}

// Blobs passes the first limit bytes of each blob to use, in order.
func (o Objects) Blobs(ctx context.Context, ids []string, limit int64, use func(i int, content []byte)) error {
	if len(ids) == 0 {
		return nil
	}
	return o.git.stream(ctx, joinLines(ids), func(r *bufio.Reader) error {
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
func (o Objects) Pack(ctx context.Context, repo *Repo, dir string, ids []string) (string, error) {
	g := o.git.overriding("pack.packSizeLimit", "0").overriding("pack.writeReverseIndex", "false")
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
