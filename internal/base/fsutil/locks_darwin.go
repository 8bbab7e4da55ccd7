package fsutil

import (
	"errors"

	"golang.org/x/sys/unix"
)

// The rules below are from apple-oss-distributions/xnu, bsd/vfs/vfs_subr.c:
// vnode_authattr lets the owner change the flags of an immutable file, and
// vnode_authorize_simple lets the owner change flags and ACL whatever the ACL
// denies, "writesecurity" included.

// noFollowAny is FSOPT_NOFOLLOW_ANY: a link at the end of the path is itself
// changed, and a link anywhere else is an error.
const noFollowAny = 0x800

const lockFlags = unix.UF_IMMUTABLE | unix.UF_APPEND | unix.SF_IMMUTABLE | unix.SF_APPEND | unix.SF_NOUNLINK

// clearFlags removes p's lockFlags, and reports whether it removed any. It keeps the other flags,
// since one of them says that the file's content is compressed.
func clearFlags(p string) bool {
	var stat unix.Stat_t
	return unix.Lstat(p, &stat) == nil && stat.Flags&lockFlags != 0 &&
		setAttribute(p, unix.ATTR_CMN_FLAGS, flagsAttribute(stat.Flags&^lockFlags)) == nil
}

// clearACL removes p's ACL, and reports whether p now has none. Call clearFlags first.
func clearACL(p string) bool {
	err := setAttribute(p, unix.ATTR_CMN_EXTENDED_SECURITY, noACLAttribute())
	// A flag can protect the ACL, while an ACL that denies "readattr" hides that flag from
	// clearFlags. The only way out is to clear all flags without reading them.
	if errors.Is(err, unix.EPERM) && errors.Is(unix.Lstat(p, new(unix.Stat_t)), unix.EACCES) &&
		setAttribute(p, unix.ATTR_CMN_FLAGS, flagsAttribute(0)) == nil {
		err = setAttribute(p, unix.ATTR_CMN_EXTENDED_SECURITY, noACLAttribute())
	}
	return err == nil
}

func setAttribute(p string, attribute uint32, value []byte) error {
	list := unix.Attrlist{Bitmapcount: unix.ATTR_BIT_MAP_COUNT, Commonattr: attribute}
	return unix.Setattrlist(p, &list, value, unix.FSOPT_NOFOLLOW|noFollowAny)
}
