package preflight

import (
	"agentflow/internal/bridge"
	"agentflow/internal/gate"
	"agentflow/internal/job"
)

func init() {
	bridge.Job = func(plan any) *job.Job { return plan.(*Plan).job }
	bridge.Assets = func(p bridge.Project) (*gate.Gate, error) { return p.(*Project).assetGate() }
}
