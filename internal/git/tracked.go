package git

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/maphash"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"agentflow/internal/base/fsutil"
)

// Tracked is the set of paths in a checkout's index, read without running git. The nil set is empty.
type Tracked struct {
	// folders holds the names in each folder, by its path from the top with a final slash. The top is "".
	folders    map[string]*TrackedNames
	submodules map[string]bool
	// latest is the folder of the latest path that was added, and latestPath is its key.
	latest     *TrackedNames
	latestPath string
}

// TrackedNames are the names, in one folder, of the tracked files and of the folders that hold any.
// They are kept as hashes, so that a large index takes few allocations. The nil set is empty.
type TrackedNames struct {
	hashes []uint64
	sorted sync.Once
}

var nameSeed = sync.OnceValue(maphash.MakeSeed)

// ReadTracked reads the index of the checkout whose top folder is top. It returns nil if the index
// is missing or cannot be understood. Files that were added with --intent-to-add are left out.
func ReadTracked(top string) *Tracked {
	repo, err := CheckoutAt(top)
	if err != nil {
		return nil
	}
	data, unmap := mapIndex(filepath.Join(repo.GitDir, "index"))
	defer unmap()
	return parseTracked(data, repo.GitDir)
}

func parseTracked(data []byte, gitDir string) *Tracked {
	// Nothing in an index names its hash function, but it can be parsed only with the right length of id.
	for _, idSize := range []int{20, 32} {
		t := &Tracked{folders: map[string]*TrackedNames{}, submodules: map[string]bool{}}
		if t.addIndex(data, idSize, gitDir) {
			return t
		}
	}
	return nil
}

// mapIndex maps an index into memory, as git does. Git replaces an index, and never shortens one in place.
func mapIndex(path string) (data []byte, unmap func()) {
	if f, info, err := fsutil.OpenRegular(os.OpenFile, path); err == nil {
		defer f.Close()
		data, _ = syscall.Mmap(int(f.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_PRIVATE) // No data fails to parse.
	}
	return data, func() { _ = syscall.Munmap(data) }
}

// In returns the names in the folder dir. dir is a path from the top with a final slash, or "" for the top.
func (t *Tracked) In(dir string) *TrackedNames {
	if t == nil || t.folders[dir] == nil {
		return nil
	}
	names := t.folders[dir]
	names.sorted.Do(func() { slices.Sort(names.hashes) })
	return names
}

// Has reports whether name is one of the names.
func (n *TrackedNames) Has(name string) bool {
	if n == nil {
		return false
	}
	_, found := slices.BinarySearch(n.hashes, maphash.String(nameSeed(), name))
	return found
}

// IsSubmodule reports whether the index has a submodule at dir, which is spelt as for In.
func (t *Tracked) IsSubmodule(dir string) bool { return t != nil && t.submodules[dir] }

// add adds a path and the folders above it.
func (t *Tracked) add(name []byte, submodule bool) {
	if submodule {
		t.submodules[string(name)+"/"] = true
	}
	at := bytes.LastIndexByte(name, '/') + 1
	if t.latest == nil || t.latestPath != string(name[:at]) {
		dir := string(name[:at])
		if t.folders[dir] == nil {
			t.folders[dir] = &TrackedNames{}
			if at > 0 {
				t.add(name[:at-1], false)
			}
		}
		t.latest, t.latestPath = t.folders[dir], dir
	}
	t.latest.hashes = append(t.latest.hashes, maphash.Bytes(nameSeed(), name[at:]))
}

// addIndex adds the paths of an index, and reports whether it could be parsed. A split index holds
// only the changes to a shared one in gitDir.
func (t *Tracked) addIndex(data []byte, idSize int, gitDir string) bool {
	extensions, ok := eachEntry(data, idSize, func(_ int, name, entry []byte) { t.add(name, isSubmodule(entry)) })
	for ok && len(extensions) > 0 {
		if len(extensions) < 8 || int(binary.BigEndian.Uint32(extensions[4:])) > len(extensions)-8 {
			return false
		}
		kind, body := string(extensions[:4]), extensions[8:8+binary.BigEndian.Uint32(extensions[4:])]
		extensions = extensions[8+len(body):]
		if kind == "link" && len(body) > idSize {
			shared, unmap := mapIndex(filepath.Join(gitDir, "sharedindex."+hex.EncodeToString(body[:idSize])))
			deleted, valid := setBits(body[idSize:], len(shared)/64)
			_, ok = eachEntry(shared, idSize, func(i int, name, entry []byte) {
				if !deleted[i] {
					t.add(name, isSubmodule(entry))
				}
			})
			ok = ok && valid
			unmap()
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
// extensions. entry is the part before the name. Both are valid only during the call.
func eachEntry(data []byte, idSize int, visit func(i int, name, entry []byte)) (extensions []byte, ok bool) {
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
			visit(i, name, rest[:entryID+idSize+2])
		}
		rest = rest[at:]
	}
	return rest, version >= 2 && version <= 4
}

func isSubmodule(entry []byte) bool { return binary.BigEndian.Uint32(entry[entryMode:]) == 0o160000 }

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
