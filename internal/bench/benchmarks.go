package main

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// A benchmark is one job, done by several programs. Ratios are to the last.
type benchmark struct {
	title      string
	contenders []contender
}

type contender struct {
	name string
	argv []string
}

// benchmarks lists what is measured. Every command runs in the workspace.
func (r rig) benchmarks(agentflow string) ([]benchmark, error) {
	srt, err := r.srt([]string{}, "true")
	return []benchmark{
		{"Start `true` in a sandbox", []contender{
			{"agentflow", []string{agentflow, "launch", "--", "true"}},
			srt,
			bubblewrap(r.workspace, "true"),
		}},
	}, err
}

// srt is Anthropic's sandbox runtime, with these hosts allowed.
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
