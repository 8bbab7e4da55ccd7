package filetree

import "sync"

// A slab is memory that one tree after another can use. Fresh memory for each
// would cost a launch more than the hashing does.
type slab [256 << 10]byte

var slabs = sync.Pool{New: func() any { return new(slab) }}

// room returns memory for a file, which the caller must fill.
func (t *Tree) room(size int64) []byte {
	if size > int64(len(t.slab))-t.used {
		return make([]byte, size)
	}
	if t.slab == nil {
		t.slab = slabs.Get().(*slab)
	}
	t.used += size
	return t.slab[t.used-size : t.used : t.used]
}

// Release lets another tree use t's memory. No file of t may be read afterwards.
// Calling it is optional.
func (t *Tree) Release() {
	if t != nil && t.slab != nil {
		slabs.Put(t.slab)
		*t = Tree{}
	}
}
