// Package unstartable recognises, in the output of a check that failed, that a program or the
// project's packages were missing. The work's own code can print the same words. So a Cause is only
// a suspicion, until the check has failed in the same way without the work.
package unstartable

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"agentflow/internal/base/ui"
	"agentflow/internal/workspace"
)

// A Cause says what a check lacked. The zero Cause means that nothing was recognised.
type Cause struct {
	// Program is set if a program was not found. Its remedy depends on the host, so Problem and Next are then empty.
	Program       string
	Problem, Next string
}

// A sign is a line that a tool prints when it cannot start. The pattern's first group, if any, is a name.
type sign struct {
	pattern *regexp.Regexp
	cause   func(name string) Cause
}

var signs = sync.OnceValue(func() []sign {
	const name = `([\w./@+-]{1,200})`
	packages := func(problem, command string) func(string) Cause {
		return func(string) Cause {
			return Cause{Problem: problem, Next: "run `" + command + "` in your checkout; or list the toolchain in packages, to let it download"}
		}
	}
	re := regexp.MustCompile
	return []sign{
		// A shell starts with its own name, or with the script's and a line number. A test's "a.go:12: user: not found" has neither.
		{re(`(?:(?:^|[ /])(?:ba|da|a|k)?sh:(?: (?:line )?\d+:)?|^\S+: (?:line )?\d+:) (?:eval: |exec: )?` + name + `: (?:command )?not found$`), program},
		{re(`^(?:g?make(?:\[\d+\])?|(?:\S*/)?env): ['‘]?` + name + `['’]?: (?:No such file or directory|Command not found)$`), program},
		{re(`^\S+: (?:line \d+: )?([\w.@+-]*/` + name[1:] + `: No such file or directory$`), inDependencies},
		{re(`^\S*zsh:\d*:? command not found: ` + name + `$`), program},
		{re(`^(?:error: Failed to spawn: ` + "`" + `|.*ERR_PNPM_\w+ +Command "|command not found: )` + name), program},
		// Another module may be the one that the task was to write.
		{re(`^\S*python[\d.]*: No module named (pytest|tox|nox|mypy|ruff|coverage|flake8|black|pylint|pyright|build|pip)$`), func(name string) Cause {
			return Cause{
				Problem: "Python has no module " + name,
				Next:    "install it in a virtual environment called .venv in your checkout, and list python in toolchains",
			}
		}},
		{re(`module lookup disabled by GOPROXY=off`), packages("a Go module is not downloaded", "go mod download")},
		{re(`but --offline was specified|offline mode \((?:via .)?--offline`), packages("a crate is not downloaded", "cargo fetch")},
		{re(`Cannot access \S+ \(.*\) in offline mode`), packages("a Maven artifact is not downloaded", "mvn test")},
		{re(`No cached version .* available for offline mode`), packages("a Gradle dependency is not downloaded", "gradle test")},
		{re(`Network access disabled by the environment; can't reach`), packages("the pinned package manager is not downloaded", "corepack install")},
		{re(`^npm (?:error|ERR!) code ENOTCACHED`), packages("an npm package is not downloaded", "npm install")},
		{re(`Couldn't find the node_modules state file|The project in .* doesn't seem to have been installed`), packages("the packages are not installed", "yarn install")},
	}
})

// program returns the Cause for a program that was not found. A file of the project's own is the work's to make.
func program(name string) Cause {
	if strings.Contains(name, "/") && name[0] != '/' && workspace.InDependencies(name) == "" {
		return Cause{}
	}
	return Cause{Program: name}
}

// inDependencies is program for a message that may also be about any file that is missing.
func inDependencies(name string) Cause {
	if workspace.InDependencies(name) == "" || !strings.Contains(name, "bin/") {
		return Cause{}
	}
	return Cause{Program: name}
}

// tailSize is how much of the end of a check's output is examined.
const tailSize = 16 << 10

// A Tail keeps the end of what is written to it. Several goroutines may write.
type Tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p[max(0, len(p)-tailSize):]...)
	if len(t.text) > 2*tailSize {
		t.text = bytes.Clone(t.text[len(t.text)-tailSize:])
	}
	return len(p), nil
}

// String returns the text that is kept.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text[max(0, len(t.text)-tailSize):])
}

// maxLines is how many of the last lines are examined. A check that goes on for long after a missing
// program has evidently started, and has failed for another reason.
const maxLines = 25

// Cause returns what the end of the output says was missing.
func (t *Tail) Cause() Cause {
	lines := strings.Split(strings.TrimSpace(ui.WithoutColours(t.String())), "\n")
	for _, line := range lines[max(0, len(lines)-maxLines):] {
		for _, s := range signs() {
			if match := s.pattern.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
				if cause := s.cause(match[len(match)-1]); cause != (Cause{}) {
					return cause
				}
			}
		}
	}
	return Cause{}
}
