package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

type contender struct {
	name string
	argv []string
}

// srt returns the command under Anthropic's sandbox runtime, with these hosts allowed.
func (r rig) srt(hosts []string, command ...string) (contender, error) {
	dir, err := os.MkdirTemp(r.dir, "srt")
	if err != nil {
		return contender{}, err
	}
	settings, err := json.Marshal(map[string]map[string][]string{
		"network":    {"allowedDomains": hosts, "deniedDomains": {}},
		"filesystem": {"denyRead": {}, "allowWrite": {}, "denyWrite": {}},
	})
	if err != nil {
		return contender{}, err
	}
	file := filepath.Join(dir, "settings.json")
	return contender{"srt", append([]string{"srt", "-s", file, "--"}, command...)}, os.WriteFile(file, settings, 0o600)
}

func bubblewrap(workspace string, command ...string) contender {
	return contender{"bubblewrap", append([]string{
		"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
		"--bind", workspace, workspace, "--unshare-all", "--die-with-parent", "--new-session", "--",
	}, command...)}
}

func launch(agentflow string, flags []string, command ...string) contender {
	return contender{"agentflow", slices.Concat([]string{agentflow, "launch"}, flags, []string{"--"}, command)}
}

// codex returns the command under Codex's own sandbox, without the Node.js wrapper that npm puts on
// PATH.
func codex(command ...string) (contender, error) {
	wrapper, err := exec.LookPath("codex")
	if err == nil {
		wrapper, err = filepath.EvalSymlinks(wrapper)
	}
	if err != nil {
		return contender{}, err
	}
	native, _ := filepath.Glob(filepath.Join(wrapper, "../../../codex-linux-*/vendor/*/bin/codex"))
	if len(native) != 1 {
		return contender{}, fmt.Errorf("%d native binaries lie beside %s; run: make tool-agents", len(native), wrapper)
	}
	return contender{"Codex", append([]string{native[0], "sandbox", "-P", ":workspace", "--"}, command...)}, nil
}

// runcConfig has the namespaces of a launch, on a root that holds only /usr.
const runcConfig = `{
	"ociVersion": "1.0.2", "root": {"path": "root", "readonly": true},
	"process": {"args": %s, "cwd": "/", "env": ["PATH=/usr/bin"], "noNewPrivileges": true},
	"mounts": [
		{"destination": "/proc", "type": "proc", "source": "proc"},
		{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
		{"destination": "/usr", "type": "none", "source": "/usr", "options": ["rbind", "ro"]}
	],
	"linux": {
		"uidMappings": [{"containerID": 0, "hostID": %d, "size": 1}],
		"gidMappings": [{"containerID": 0, "hostID": %d, "size": 1}],
		"namespaces": [{"type": "user"}, {"type": "mount"}, {"type": "pid"}, {"type": "network"}, {"type": "ipc"}, {"type": "uts"}]
	}
}`

func (r rig) runc(command ...string) (contender, error) {
	bundle, dirErr := os.MkdirTemp(r.dir, "runc")
	args, err := json.Marshal(command)
	if err := errors.Join(dirErr, err); err != nil {
		return contender{}, err
	}
	return contender{"runc", []string{"runc", "--root", bundle + "/state", "run", "--bundle", bundle, filepath.Base(bundle)}}, errors.Join(
		os.WriteFile(bundle+"/config.json", fmt.Appendf(nil, runcConfig, args, os.Geteuid(), os.Getegid()), 0o600),
		os.Mkdir(bundle+"/root", 0o755), os.Symlink("usr/lib", bundle+"/root/lib"), os.Symlink("usr/lib64", bundle+"/root/lib64"))
}
