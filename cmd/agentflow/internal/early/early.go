// Package early lets a launch's sandbox start up beside the launcher. Go
// initialises a package once its imports are ready, and this one has few.
package early

import "agentflow/internal/base/reexec"

// Finish returns once what was started has ended.
func Finish() { reexec.Finish() }
