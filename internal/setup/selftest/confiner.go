package selftest

import (
	"slices"
	"time"
)

// A Confiner is a sandbox under test.
type Confiner interface {
	// Command returns a command line that runs argv in the sandbox, and ends it at the deadline
	// with status 124. The command is started in the scene's Dir with the scene's Env. It must
	// pass the standard streams on to argv.
	Command(s *Scene, argv []string, deadline time.Duration) []string
}

// A Launcher is the Confiner that runs `agentflow launch`, as a user would.
type Launcher struct {
	// Program is agentflow. An empty Backend or Runtime is the default.
	Program, Backend, Runtime string
}

// Command implements Confiner.
func (l Launcher) Command(s *Scene, argv []string, deadline time.Duration) []string {
	line := append([]string{l.Program}, l.launch(deadline)...)
	for _, tool := range s.tools {
		line = append(line, "--read", tool)
	}
	return slices.Concat(line, []string{"--read", s.Read, "--allow-host", s.Allowed, "--"}, argv)
}

// launch returns the arguments that every launch starts with.
func (l Launcher) launch(deadline time.Duration) []string {
	line := []string{"launch", "--deadline", deadline.String()}
	if l.Backend != "" {
		line = append(line, "--backend", l.Backend)
	}
	if l.Runtime != "" {
		line = append(line, "--runtime", l.Runtime)
	}
	return line
}
