package live

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// socketList names the unix sockets of the launcher's network namespace. The sandbox's own sockets
// are not among them.
const socketList = "/proc/net/unix"

// boundPath returns the path to which the socket in a line of socketList is bound, or "".
func boundPath(line string) string {
	// No field before the path holds a slash or an @, with which an abstract name starts.
	if i := strings.IndexAny(line, "/@"); i > 0 && line[i] == '/' && line[i-1] == ' ' {
		return strings.TrimSuffix(line[i:], "\n")
	}
	return ""
}

// ShownSockets returns the host's sockets that the steps show, if Config.HostSockets is set. It
// leaves out a socket that was bound by a relative path, which only a scan can find.
func (k *Keeper) ShownSockets() (paths []string, err error) {
	if !k.HostSockets {
		return nil, nil
	}
	list, err := os.ReadFile(socketList)
	// A folder is resolved once, since most sockets share a few.
	resolved, seen := map[string]string{}, map[string]bool{"": true}
	for line := range strings.Lines(string(list)) {
		bound := boundPath(line)
		if seen[bound] || strings.HasPrefix(bound, "/proc/") {
			continue
		}
		seen[bound] = true
		dir, name := filepath.Split(bound)
		if _, known := resolved[dir]; !known {
			resolved[dir], _ = filepath.EvalSymlinks(dir)
		}
		if resolved[dir] == "" {
			continue
		}
		p := filepath.Join(resolved[dir], name)
		for _, s := range k.Steps {
			// A dependency folder of the user's checkout is shown at another path in a worktree.
			if rest, beneath := strings.CutPrefix(p, string(s.Source)+"/"); beneath && s.Source != "" {
				paths = append(paths, filepath.Join(string(s.Target), rest))
			}
		}
	}
	return paths, err
}

// maskHostSockets masks the sockets that ShownSockets finds.
func (k *Keeper) maskHostSockets() error {
	paths, err := k.ShownSockets()
	if err != nil {
		return &Exposure{Path: socketList, Err: err}
	}
	for _, p := range paths {
		seen, err := k.in.see(p)
		if err == nil && seen.Mode&unix.S_IFMT == unix.S_IFSOCK {
			err = k.in.mount(maskFor(&seen.Statx_t), p)
		}
		if err := exposure(p, err); err != nil {
			return err
		}
	}
	return nil
}
