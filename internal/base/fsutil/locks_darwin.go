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

// clearFlags reports whether it removed a flag. It keeps the other flags, one of
// which says that the file's content is compressed.
func clearFlags(p string) bool {
	var stat unix.Stat_t
	return unix.Lstat(p, &stat) == nil && stat.Flags&lockFlags != 0 &&
		setAttribute(p, unix.ATTR_CMN_FLAGS, flagsAttribute(stat.Flags&^lockFlags)) == nil
}

// clearACL reports whether p is now without an ACL. It follows clearFlags.
func clearACL(p string) bool {
	err := setAttribute(p, unix.ATTR_CMN_EXTENDED_SECURITY, noACLAttribute())
	// A flag protects the ACL, and an ACL that denies "readattr" hides the flag
	// from clearFlags. Then all flags have to go, unread.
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
