package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/live"
)

const (
	// watchAfter is how long a command runs before watching begins. Ending a watch takes the kernel
	// milliseconds, which a very short command should not pay.
	watchAfter = 10 * time.Millisecond
	// If Watch.Since is older than staleAfter, watching begins before the command does.
	staleAfter = 500 * time.Millisecond
	// maxWatches leaves most of the user's inotify watches to their editor.
	maxWatches = 20_000
	// resolveUnixABI is the first Landlock ABI that can refuse a connection to a socket.
	resolveUnixABI = 9
)

// A keeper holds what the guards of a Box's commands have learnt about the user's folders.
type keeper struct {
	*live.Keeper
	listens bool
}

// theKeeper returns the box's keeper, which it makes at the first call.
func (b *Box) theKeeper() *live.Keeper {
	if b.keeper.Keeper == nil {
		b.keeper.Keeper = live.New(b.keeperConfig())
	}
	return b.keeper.Keeper
}

func (k keeper) masked() []string {
	if k.Keeper == nil {
		return nil
	}
	return k.Masked
}

func (b *Box) keeperConfig() live.Config {
	abi, _ := llsyscall.LandlockGetABIVersion()
	c := live.Config{Steps: b.steps, Shields: b.shields, HostSockets: abi < resolveUnixABI && !b.relayed, MaxWatches: maxWatches}
	if w := b.watch; w != nil {
		c.Roots, c.Since, c.Hides, c.Skips = w.paths(), w.Since, w.Hides, w.Skips
	}
	return c
}

// watchGuards returns the guard that carries out Spec.Watch for the next command, if one is needed.
// The caller must run the guard, or else call abandon.
func (b *Box) watchGuards() (guards []guard, abandon func(), err error) {
	abandon = func() {}
	if b.steps == nil {
		return nil, abandon, nil
	}
	b.announcer.await()
	k := b.theKeeper()
	if k.SharesFolders() && !b.keeper.listens {
		b.keeper.listens = true
		b.shareAnnouncements()
	}
	if k.Idle() {
		return nil, abandon, nil
	}
	sockets, err := k.ShownSockets()
	begun := len(sockets) > 0 || err != nil || b.watch != nil && time.Since(b.watch.Since) > staleAfter
	if begun {
		if err := b.beginWatch(context.Background()); err != nil {
			return nil, nil, exposed(err).cause
		}
		abandon = k.End
	}
	return []guard{func(ctx context.Context) *breach {
		if !begun {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(watchAfter):
			}
			if err := b.beginWatch(ctx); err != nil && ctx.Err() != nil {
				return nil
			} else if err != nil {
				return exposed(err)
			}
		}
		defer k.End()
		return exposed(k.Keep(ctx))
	}}, abandon, nil
}

// beginWatch calls the keeper's Begin. After an error, nothing is left open.
func (b *Box) beginWatch(ctx context.Context) error {
	in, err := b.handles(ctx)
	if err != nil {
		in.Close()
		return err
	}
	if err = b.keeper.Begin(ctx, in); err != nil {
		b.keeper.End()
	}
	return err
}

// handles asks the resident for the handles of the sandbox.
func (b *Box) handles(ctx context.Context) (in *live.Inside, err error) {
	in = &live.Inside{}
	if b.relayed { // gVisor serves the tree that the helper has built.
		in.Root, err = os.Open(fmt.Sprintf("/proc/%d/cwd/%s", b.helper.process.Pid, confine.TreeName))
		return in, err
	}
	for handle, to := range map[inside.Handle]**os.File{inside.Root: &in.Root, inside.UserNamespace: &in.User, inside.MountNamespace: &in.Mounts} {
		if _, *to, err = b.helper.look(ctx, inside.Look{Handle: handle}); err != nil {
			return in, err
		}
	}
	return in, nil
}

// exposed turns an error of the keeper into a breach, and nil into nil.
func exposed(err error) *breach {
	if err == nil {
		return nil
	}
	f := finding.Finding{
		Code: finding.SecretExposed, Problem: "the sandbox could not be kept in step with your folders: " + err.Error(),
		Next: "launch again; if that changes nothing, report it with the output of: agentflow doctor --self-test --json",
	}
	if e, ok := errors.AsType[*live.Exposure](err); ok {
		f.Path, f.Problem = e.Path, "changed during the run, and could not be hidden or protected: "+e.Err.Error()
		f.Next = "the worker may have read it, so replace any key in it; then launch again"
	}
	return &breach{LimitSecret, f}
}
