//go:build !standin

package fsutil

// There is nothing to clear on Linux. A worker cannot set an immutable flag, and an ACL cannot
// restrict the owner more than the mode does.

func clearFlags(string) bool { return false }

func clearACL(string) bool { return false }
