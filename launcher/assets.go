package launcher

import (
	"context"
	"errors"

	"agentflow/assets"
	"agentflow/internal/agent"
	"agentflow/sandbox"
)

// storeAssets makes a private copy of each asset, hashed as it is made.
func (l *launch) storeAssets() (err error) {
	if l.job.Gate == nil {
		return nil
	}
	if _, err := l.job.Gate.Enforce(l.record.ID); err != nil {
		return err
	}
	l.assetCopies, err = l.job.Gate.Store()
	return err
}

// injectAssets puts the verified bytes in the worktree, where its commit has others.
func (l *launch) injectAssets(ctx context.Context) error {
	for i, a := range l.job.Assets() {
		if a.IsAt(l.tree.Dir) {
			continue
		}
		if err := l.inject(ctx, a.Path, copyOf(l.assetCopies[i])); err != nil {
			return err
		}
	}
	return nil
}

// mountAssets shows each copy in its asset's place.
func (l *launch) mountAssets() {
	for i, a := range l.job.Assets() {
		l.place.Extra = append(l.place.Extra, sandbox.Rule{Path: l.place.Abs(a.Path), Access: sandbox.Read, Source: l.assetCopies[i]})
	}
}

func (l *launch) assetsForAgent() (list []agent.Asset) {
	for i, a := range l.job.Assets() {
		list = append(list, agent.Asset{
			Name: a.Name, Kind: a.Kind, Path: a.Path, Copy: l.assetCopies[i], Root: l.place.Abs(a.Path), Servers: a.Servers,
			Optional: a.State == assets.Inert,
		})
	}
	return list
}

// rehashAssets stands in for a mount: where the worker saw an asset itself and
// not the private copy, it must still be what was verified.
func (l *launch) rehashAssets() (err error) {
	if l.job.Backend.Mounts() {
		return nil
	}
	for _, a := range l.job.Assets() {
		_, changed := a.Reread(l.place.Root)
		err = errors.Join(err, changed)
	}
	return err
}
