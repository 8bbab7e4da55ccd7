package fetch

import (
	"context"
	"fmt"

	"agentflow/internal/oci/registry"
)

func (o Options) oci(ctx context.Context, ref string) (*Fetched, error) {
	progress := func(done, total int64) {
		o.Progress(fmt.Sprintf("pulling %s: %d of %d kB", ref, (done+999)/1000, (total+999)/1000))
	}
	a, err := registry.Pull(ctx, ref, registry.Options{Workspace: o.Workspace, Keys: o.Keys, Progress: progress})
	if err != nil {
		return nil, err
	}
	return &Fetched{Name: a.Name, Source: "oci://" + a.Source, Revision: a.Revision, Tree: a.Tree, SignedBy: a.SignedBy}, nil
}
