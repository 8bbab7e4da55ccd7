package git

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"math/bits"
	"os"
	"path/filepath"

	"agentflow/internal/base/fsutil"
)

// Tracked is the set of paths in a checkout's index, read without running git. It keeps only
// hashes, so that reading a large index takes few allocations. The nil set is empty.
type Tracked struct {
	seed maphash.Seed
	// table is a hash table with linear probing, in which 0 marks a free slot.
	table      []uint64
	used       int
	submodules map[string]bool
}

// ReadTracked reads the index of the checkout whose top folder is top. It returns nil if the index
// is missing or cannot be understood. Files that were added with --intent-to-add are left out.
func ReadTracked(top string) *Tracked {
	repo, err := CheckoutAt(top)
	if err != nil {
		return nil
	}
	data := readIndex(filepath.Join(repo.GitDir, "index"))
	// Nothing in an index names its hash function, but it can be parsed only with the right length of id.
	for _, idSize := range []int{20, 32} {
		t := &Tracked{seed: maphash.MakeSeed(), submodules: map[string]bool{}}
		if t.addIndex(data, idSize, repo.GitDir) {
			return t
		}
	}
	return nil
}

func readIndex(path string) []byte {
	f, info, err := fsutil.OpenRegular(os.OpenFile, path)
	if err != nil {
		return nil
	}
	defer f.Close()
	data := make([]byte, min(info.Size(), 1<<30))
	n, _ := f.ReadAt(data, 0) // A short index fails to parse.
	return data[:n]
}

// Has reports whether name, a path from the top, is a tracked file or a folder that holds one.
func (t *Tracked) Has(name string) bool {
	return t != nil && len(t.table) > 0 && t.table[t.slot(maphash.String(t.seed, name)|1)] != 0
}

// IsSubmodule reports whether the index has a submodule at name.
func (t *Tracked) IsSubmodule(name string) bool { return t != nil && t.submodules[name] }

// slot returns the place of hash in the table, or the free place where it belongs.
func (t *Tracked) slot(hash uint64) int {
	mask := len(t.table) - 1
	at := int(hash>>32) & mask
	for t.table[at] != 0 && t.table[at] != hash {
		at = (at + 1) & mask
	}
	return at
}

// reserve makes room for n more paths.
func (t *Tracked) reserve(n int) {
	if need := (t.used + n) * 3 / 2; need >= len(t.table) {
		old := t.table
		t.table = make([]uint64, 1<<bits.Len(uint(need)))
		for _, hash := range old {
			if hash != 0 {
				t.table[t.slot(hash)] = hash
			}
		}
	}
}

// add adds a path and the folders above it.
func (t *Tracked) add(name []byte, submodule bool) {
	if submodule {
		t.submodules[string(name)] = true
	}
	for ; len(name) > 0; name = name[:max(0, bytes.LastIndexByte(name, '/'))] {
		t.reserve(1)
		hash := maphash.Bytes(t.seed, name) | 1
		at := t.slot(hash)
		if t.table[at] != 0 {
			return
		}
		t.table[at] = hash
		t.used++
	}
}

// addIndex adds the paths of an index, and reports whether it could be parsed. A split index holds
// only the changes to a shared one in gitDir.
func (t *Tracked) addIndex(data []byte, idSize int, gitDir string) bool {
	if len(data) >= indexHeader {
		t.reserve(min(int(binary.BigEndian.Uint32(data[8:])), len(data)/64))
	}
	extensions, ok := eachEntry(data, idSize, func(_ int, name []byte, submodule bool) { t.add(name, submodule) })
	for ok && len(extensions) > 0 {
		if len(extensions) < 8 || int(binary.BigEndian.Uint32(extensions[4:])) > len(extensions)-8 {
			return false
		}
		kind, body := string(extensions[:4]), extensions[8:8+binary.BigEndian.Uint32(extensions[4:])]
		extensions = extensions[8+len(body):]
		if kind == "link" && len(body) > idSize {
			shared := readIndex(filepath.Join(gitDir, "sharedindex."+hex.EncodeToString(body[:idSize])))
			deleted, valid := setBits(body[idSize:], len(shared)/64)
			_, ok = eachEntry(shared, idSize, func(i int, name []byte, submodule bool) {
				if !deleted[i] {
					t.add(name, submodule)
				}
			})
			ok = ok && valid
		}
	}
	return ok
}

// The layout of an index, from gitformat-index(5).
const (
	indexHeader    = 12
	entryMode      = 24
	entryID        = 40
	flagExtended   = 0x4000
	flagNameLength = 0x0fff
	intentToAdd    = 0x2000
)

// eachEntry calls visit for the entries of an index of version 2, 3 or 4, and returns the index's
// extensions. name is valid only during the call.
func eachEntry(data []byte, idSize int, visit func(i int, name []byte, submodule bool)) (extensions []byte, ok bool) {
	if len(data) < indexHeader+idSize || string(data[:4]) != "DIRC" {
		return nil, false
	}
	version, count := binary.BigEndian.Uint32(data[4:]), int(binary.BigEndian.Uint32(data[8:]))
	rest := data[indexHeader : len(data)-idSize]
	var name []byte
	for i := range count {
		at := entryID + idSize + 2
		if len(rest) < at+2 {
			return nil, false
		}
		flags, intended := binary.BigEndian.Uint16(rest[at-2:]), false
		if flags&flagExtended != 0 {
			intended = binary.BigEndian.Uint16(rest[at:])&intentToAdd != 0
			at += 2
		}
		dropped := len(name)
		if version == 4 { // The name replaces the end of the previous one.
			var size int
			dropped, size = offsetVarint(rest[at:])
			at += size
		}
		length := bytes.IndexByte(rest[at:], 0)
		if length < 0 || dropped > len(name) {
			return nil, false
		}
		name = append(name[:len(name)-dropped], rest[at:at+length]...)
		if at += length + 1; version != 4 {
			at = (at + 7) &^ 7
		}
		if at > len(rest) || int(flags&flagNameLength) != min(len(name), flagNameLength) {
			return nil, false
		}
		if !intended {
			visit(i, name, binary.BigEndian.Uint32(rest[entryMode:]) == 0o160000)
		}
		rest = rest[at:]
	}
	return rest, version >= 2 && version <= 4
}

// offsetVarint decodes at most four bytes of Git's variable-length integer.
func offsetVarint(data []byte) (value, size int) {
	value = -1
	for size < min(len(data), 4) {
		value = (value+1)<<7 | int(data[size]&0x7f)
		if size++; data[size-1] < 0x80 {
			break
		}
	}
	return max(value, 0), size
}

// setBits decodes an EWAH bitmap, and returns its set bits below limit.
func setBits(data []byte, limit int) (set map[int]bool, ok bool) {
	if len(data) < 8 || int(binary.BigEndian.Uint32(data[4:])) > (len(data)-8)/8 {
		return nil, false
	}
	set = map[int]bool{}
	at, literals := 0, 0
	for i := range int(binary.BigEndian.Uint32(data[4:])) {
		word := binary.BigEndian.Uint64(data[8+8*i:])
		width, isSet := 64, func(bit int) bool { return word>>bit&1 != 0 }
		if literals--; literals < 0 { // The word gives a run of equal bits, and the number of literal words after it.
			width, literals, isSet = 64*int(uint32(word>>1)), int(word>>33), func(int) bool { return word&1 != 0 }
		}
		for bit := 0; bit < width && at+bit < limit; bit++ {
			if isSet(bit) {
				set[at+bit] = true
			}
		}
		at = min(at+width, limit)
	}
	return set, true
}
