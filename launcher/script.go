package launcher

import "agentflow/internal/base/shell"

// workerArgv returns the worker's arguments as they are run. The script of a manifest's string
// command gets pipelines that fail if any part fails. A command after -- is run as it was typed.
func (p plan) workerArgv() ([]string, error) {
	argv := p.Job.Command
	if len(p.Command) > 0 || len(argv) != 3 || argv[0] != shell.Path || argv[1] != "-c" {
		return argv, nil
	}
	script, err := shell.Pipefail(argv[2])
	return []string{shell.Path, "-c", script}, err
}
