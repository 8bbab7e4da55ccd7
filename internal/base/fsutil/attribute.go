package fsutil

import "encoding/binary"

// These are buffers for macOS's setattrlist, as setattrlist_internal reads them
// in apple-oss-distributions/xnu, bsd/vfs/vfs_attrlist.c. They build on every
// system, so that their layout is tested on Linux.

// flagsAttribute is a value for ATTR_CMN_FLAGS.
func flagsAttribute(flags uint32) []byte { return binary.NativeEndian.AppendUint32(nil, flags) }

// noACLAttribute is the value for ATTR_CMN_EXTENDED_SECURITY that deletes the ACL.
func noACLAttribute() []byte {
	// kauth_filesec in bsd/sys/kauth.h, without entries.
	type filesec struct {
		magic   uint32
		_       [2][16]byte // the owner's and the group's UUID
		entries uint32
		_       uint32 // flags
	}
	const magic, noACL = 0x012cc16d, 0xffffffff
	// The value starts with an attrreference, whose offset counts from its own start.
	value := struct {
		offset, length uint32
		filesec
	}{8, uint32(binary.Size(filesec{})), filesec{magic: magic, entries: noACL}}
	buffer, _ := binary.Append(nil, binary.NativeEndian, value) // Its size is fixed.
	return buffer
}
