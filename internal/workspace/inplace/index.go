package inplace

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"path"
	"strings"
	"unsafe"

	"agentflow/internal/base/fsutil"
)

const (
	indexName = "index"
	// indexHeader holds the format's version.
	indexHeader = "agentflow copies 1\n"
)

// A source says where a file's content can be had.
type source byte

const (
	nowhere source = iota
	// inGit means the blob whose id is in ref.
	inGit
	// inStore means the store's file whose name is in ref, from offset on.
	inStore
	// inIndex is for a link, whose target is in ref.
	inIndex
)

// An entry describes the content that a file or link had while it had one stamp.
type entry struct {
	rel    string
	stamp  fsutil.Stamp
	sum    [sha256.Size]byte
	source source
	ref    string
	offset int64
}

// byFolder orders paths as Snapshot.Entries yields files: by folder, and then by name.
func byFolder(a, b string) int {
	if a == b {
		return 0
	}
	return cmp.Or(strings.Compare(path.Dir(a), path.Dir(b)), strings.Compare(a, b))
}

// An index lists entries in the order of byFolder. Every launch reads it, so the entries stay
// encoded, and are decoded one at a time without allocation.
//
// Its file holds indexHeader, the tree, a newline, the entries, and a CRC-32 of all those.
type index struct {
	// tree is the Git tree that holds the blob of every inGit entry.
	tree    string
	entries string
}

// parseIndex reports false for data that is damaged, or has another version. The index shares
// the memory of data, which must not change afterwards.
func parseIndex(data []byte) (x index, ok bool) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return index{}, false
	}
	rest, ok := strings.CutPrefix(unsafe.String(unsafe.SliceData(data), end), indexHeader)
	if !ok {
		return index{}, false
	}
	x.tree, x.entries, ok = strings.Cut(rest, "\n")
	return x, ok
}

// An indexWriter encodes an index. Entries must be added in order.
type indexWriter []byte

func newIndexWriter(tree string, size int) indexWriter {
	return append(make([]byte, 0, size+128), indexHeader+tree+"\n"...)
}

// fixedSize is the length of an encoded entry without its rel and ref, which follow.
const fixedSize = 2 + 2 + 1 + 4 + 5*8 + sha256.Size

func (w *indexWriter) add(e *entry) {
	le := binary.LittleEndian
	data := le.AppendUint16(le.AppendUint16(*w, uint16(len(e.rel))), uint16(len(e.ref)))
	data = le.AppendUint32(append(data, byte(e.source)), uint32(e.stamp.Mode))
	for _, n := range [...]int64{int64(e.stamp.Inode), e.stamp.Size, e.stamp.Modified, e.stamp.Changed, e.offset} {
		data = le.AppendUint64(data, uint64(n))
	}
	*w = append(append(append(data, e.sum[:]...), e.rel...), e.ref...)
}

func (w *indexWriter) finish() []byte {
	return binary.LittleEndian.AppendUint32(*w, crc32.ChecksumIEEE(*w))
}

// A cursor points at one entry of an index.
type cursor struct {
	entry
	// number counts the entries from 0. valid is false after the last one.
	number int
	valid  bool
	rest   string
}

func (x index) first() *cursor {
	c := &cursor{number: -1, rest: x.entries}
	c.next()
	return c
}

func (c *cursor) next() {
	var fixed [fixedSize]byte
	le, got := binary.LittleEndian, copy(fixed[:], c.rest)
	relEnd := fixedSize + int(le.Uint16(fixed[0:]))
	end := relEnd + int(le.Uint16(fixed[2:]))
	c.valid = got == fixedSize && end <= len(c.rest)
	if !c.valid {
		return
	}
	number := func(i int) int64 { return int64(le.Uint64(fixed[9+8*i:])) }
	c.entry = entry{
		rel: c.rest[fixedSize:relEnd], ref: c.rest[relEnd:end], source: source(fixed[4]), offset: number(4),
		stamp: fsutil.Stamp{Mode: fs.FileMode(le.Uint32(fixed[5:])), Inode: uint64(number(0)), Size: number(1), Modified: number(2), Changed: number(3)},
		sum:   [sha256.Size]byte(fixed[fixedSize-sha256.Size:]),
	}
	c.number, c.rest = c.number+1, c.rest[end:]
}
