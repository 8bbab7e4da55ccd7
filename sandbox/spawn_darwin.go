package sandbox

import (
	"errors"
	"os"

	"agentflow/sandbox/internal/wire"
)

var errNotLinux = errors.New("the linux back end needs a Linux kernel")

func runInit(_, _ wire.Conn) error { return errNotLinux }

func runRuntime(_, _ wire.Conn) error { return errNotLinux }

func runContained(_, _ wire.Conn) error { return errNotLinux }

func (linuxBackend) spawn(string, []*os.File) (*helper, error) { return nil, errNotLinux }
