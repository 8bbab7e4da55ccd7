package launcher

import (
	"encoding/json"

	"agentflow/internal/base/platform"
	"agentflow/internal/run/ledger"
	"agentflow/policies"
)

// warmUp fills, on another processor, the caches that a launch would otherwise
// fill on its way: a tenth of the time of a short one.
func warmUp() {
	_, _ = policies.Load("default", "", platform.OS)
	for _, stored := range []any{Summary{}, Result{}, ledger.Entry{}} {
		_, _ = json.Marshal(stored)
	}
}
