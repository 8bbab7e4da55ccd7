package sandbox

import (
	"context"
	"sync"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/owner"
)

// A guard watches the host while a command runs. It returns a breach as soon as the command must be
// killed, and otherwise nil once ctx has ended.
type guard func(ctx context.Context) *breach

// A breach is why a guard has stopped a command.
type breach struct {
	limit Limit
	cause finding.Finding
}

// startGuards runs the guards until the returned function is called. That function returns the
// limit for which a guard has killed the sandbox's processes, or "".
func (b *Box) startGuards(guards ...guard) (stop func() Limit) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var first *breach
	var once sync.Once
	for _, watch := range guards {
		running.Go(func() {
			if found := watch(ctx); found != nil {
				once.Do(func() {
					first = found
					_ = b.helper.lifeline.Send(owner.Order{Kill: true}) // Without a lifeline, the owner kills too.
				})
			}
		})
	}
	b.stopGuards = sync.OnceValue(func() Limit {
		cancel()
		running.Wait()
		if first == nil {
			return ""
		}
		b.findings = append(b.findings, first.cause)
		return first.limit
	})
	return b.stopGuards
}

// Findings explains each Exit that had LimitDisk or LimitSecret.
func (b *Box) Findings() finding.List { return b.findings }
