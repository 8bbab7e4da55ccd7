package main

// A benchmark is one job, done by several programs. Ratios are to the last.
type benchmark struct {
	title      string
	contenders []contender
}

type contender struct {
	name string
	argv []string
}

// benchmarks lists what is measured. Every command runs in workspace.
func benchmarks(agentflow, workspace string) []benchmark {
	return []benchmark{
		{"Start `true` in a sandbox", []contender{
			{"agentflow", []string{agentflow, "launch", "--", "true"}},
			bubblewrap(workspace, "true"),
		}},
	}
}

func bubblewrap(workspace string, command ...string) contender {
	return contender{"bubblewrap", append([]string{
		"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
		"--bind", workspace, workspace, "--unshare-all", "--die-with-parent", "--new-session", "--",
	}, command...)}
}
