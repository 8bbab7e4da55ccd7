package assets

import (
	"agentflow/assets/internal/lockfile"
)

// LockName is the name of the lock file at the top of a project.
const LockName = lockfile.Name

// The lock file and its entries. docs/reference/lock-file.md defines the format.
type (
	// A Lock is a decoded lock file.
	Lock = lockfile.Lock
	// An Entry is an asset's name, path and digest.
	Entry = lockfile.Entry
	// A Source is an Entry with the origin from which the asset was fetched.
	Source = lockfile.Source
	// A Revocation blocks an asset's content by its digest, or a reviewer's key by its id.
	Revocation = lockfile.Revocation
)

// ParseLock decodes a lock file, such as the one for Options.Base. name is used in errors.
func ParseLock(name string, data []byte) (*Lock, error) { return lockfile.Parse(name, data) }
