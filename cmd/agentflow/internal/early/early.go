// Package early lets a launch's sandbox start up beside the launcher. Go
// initialises a package once its imports are ready, and this one has few.
package early

import (
	"os"

	"agentflow/internal/platform"
	"agentflow/internal/reexec"
)

func init() {
	if platform.OS == "linux" && len(os.Args) > 1 && os.Args[1] == "launch" {
		reexec.Prestart()
	}
}

// Finish returns once what was started has ended.
func Finish() { reexec.Finish() }
