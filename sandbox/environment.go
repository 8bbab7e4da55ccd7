package sandbox

import (
	"slices"
	"strings"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/wire"
)

// defaults returns the variables that keep common tools within the sandbox. Only
// macOS needs most of them. They are set on every back end, so that each behaves alike.
func (b *Box) defaults() []string {
	// These programs ignore TMPDIR on macOS: zsh for its here-documents, Claude
	// Code, and Apple's shims for git, make and cc.
	env := []string{"TMPPREFIX=" + b.temp + "/zsh", "CLAUDE_CODE_TMPDIR=" + b.temp, "xcrun_db=" + b.temp + "/xcrun_db"}
	if !b.onImage {
		// The host's Git configuration is hidden. Seatbelt returns EPERM for it, which git treats
		// as fatal.
		env = append(env, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	}
	return env
}

// command builds the command to send to the resident. It adds HOME, TMPDIR, PWD and the defaults to
// env, and puts the shared folder first on PATH.
func (b *Box) command(argv, env []string) *inside.Command {
	full, defaults := []string{"HOME=" + b.home, "TMPDIR=" + b.temp, "PWD=" + b.area.Dir}, b.defaults()
	var path []string
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" {
			path = append(path, strings.Split(value, ":")...)
			continue
		}
		full = append(full, variable)
		defaults = slices.DeleteFunc(defaults, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	}
	if b.searchPath != nil {
		path = b.searchPath(path)
	}
	full = slices.Concat(full, defaults, []string{"PATH=" + strings.Join(append([]string{b.share}, path...), ":")})
	return &inside.Command{Argv: wire.Convert[wire.Raw](argv), Env: wire.Convert[wire.Raw](full), Dir: wire.Raw(b.area.Dir)}
}
