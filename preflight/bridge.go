package preflight

import (
	"context"

	"agentflow/internal/bridge"
	"agentflow/internal/can"
	"agentflow/internal/oci/image"
)

func init() {
	bridge.Can = func(ctx context.Context, p bridge.Project, stage, role string, q can.Question) (*can.Answer, error) {
		if stage == "" {
			return p.(*Project).answer(ctx, nil, q)
		}
		return p.(*Project).answer(ctx, &Task{Stage: stage, ReadOnly: role}, q)
	}
	bridge.Images = func(ctx context.Context, p bridge.Project) ([]image.Want, error) { return p.(*Project).images(ctx) }
}
