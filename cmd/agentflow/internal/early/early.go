// Package early starts the sandbox's init process for `agentflow launch` while the rest of the
// program is still initialising. Go initialises a package as soon as its imports are ready, so this
// package must keep its imports few.
package early

import "agentflow/internal/base/reexec"

// Finish waits until the init process that was started early, if any, has ended.
func Finish() { reexec.Finish() }
