package inplace

import (
	"encoding/binary"
	"io/fs"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
)

// encodeStamps encodes a snapshot's paths and stamps, in a fifth of the time that gob would take.
//
// An entry is seven varints and then the end of its path. The varints are the length of the prefix
// shared with the previous path, the length of the rest, the mode, the size, and the differences in
// inode, modification time and change time from the previous entry.
func encodeStamps(s *workspace.Snapshot) []byte {
	data := make([]byte, 0, 32*s.Len())
	var lastPath string
	var last fsutil.Stamp
	for rel, stamp := range s.Entries() {
		shared := 0
		for shared < min(len(rel), len(lastPath)) && rel[shared] == lastPath[shared] {
			shared++
		}
		for _, n := range [...]int64{
			int64(shared), int64(len(rel) - shared), int64(stamp.Mode), stamp.Size,
			int64(stamp.Inode - last.Inode), stamp.Modified - last.Modified, stamp.Changed - last.Changed,
		} {
			data = binary.AppendVarint(data, n)
		}
		data, lastPath, last = append(data, rel[shared:]...), rel, stamp
	}
	return data
}

func decodeStamps(data []byte) (all map[string]state, ok bool) {
	all = map[string]state{}
	var rel string
	var stamp fsutil.Stamp
	for len(data) > 0 {
		var n [7]int64
		for i := range n {
			size := 0
			n[i], size = binary.Varint(data)
			if size <= 0 {
				return nil, false
			}
			data = data[size:]
		}
		shared, rest := n[0], n[1]
		if shared < 0 || shared > int64(len(rel)) || rest < 0 || rest > int64(len(data)) || shared+rest == 0 {
			return nil, false
		}
		rel, data = rel[:shared]+string(data[:rest]), data[rest:]
		stamp = fsutil.Stamp{Mode: fs.FileMode(n[2]), Size: n[3], Inode: stamp.Inode + uint64(n[4]), Modified: stamp.Modified + n[5], Changed: stamp.Changed + n[6]}
		all[rel] = state{Stamp: stamp}
	}
	return all, true
}
