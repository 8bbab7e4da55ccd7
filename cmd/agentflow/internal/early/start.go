//go:build !standin

package early

import (
	"os"

	"agentflow/internal/base/reexec"
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == "launch" {
		reexec.Prestart()
	}
}
