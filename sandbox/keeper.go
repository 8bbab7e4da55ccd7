package sandbox

import (
	"context"
	"os"
	"syscall"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/wire"
)

// A Keeper runs commands without confining them. Like a Box, it tracks a command's processes and
// kills them if the caller dies. It needs no namespace, so it works inside a Box.
type Keeper struct {
	helper *helper
	dir    string
}

// OpenKeeper starts a keeper whose commands run in the current directory.
func OpenKeeper() (*Keeper, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	k := &Keeper{}
	if k.dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	k.helper, err = spawnHelper(self, roleKeeper, nil, &syscall.SysProcAttr{})
	return k, err
}

func (k *Keeper) command(argv, env []string) *inside.Command {
	return &inside.Command{Argv: wire.Convert[wire.Raw](argv), Env: wire.Convert[wire.Raw](env), Dir: wire.Raw(k.dir)}
}

// Start is like Box.Start, but adds nothing to the environment.
func (k *Keeper) Start(c Command) (*Process, error) {
	return k.helper.start(c, inside.Request{Start: k.command(c.Argv, c.Env)})
}

// Run is like Box.Run.
func (k *Keeper) Run(ctx context.Context, argv, env []string) (int, error) {
	return k.helper.run(ctx, k.command(argv, env))
}

// Close kills whatever is left.
func (k *Keeper) Close() error { return k.helper.close() }
