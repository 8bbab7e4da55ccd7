package inside

import (
	"os"
	"path/filepath"

	"agentflow/sandbox/internal/wire"
)

// A Link is a symbolic link to make, with the folders above it.
type Link struct{ Path, Target wire.Raw }

func (l Link) make() error {
	if err := os.MkdirAll(filepath.Dir(string(l.Path)), 0o700); err != nil {
		return err
	}
	return os.Symlink(string(l.Target), string(l.Path))
}
