//go:build !standin

package fsutil

// On Linux a worker cannot set an immutable flag, and no ACL binds the owner
// beyond what the mode shows.

func clearFlags(string) bool { return false }

func clearACL(string) bool { return false }
