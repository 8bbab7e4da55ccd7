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
	// npm looks for a newer release of itself, which would be reported as a denied connection.
	env = append(env, "npm_config_update_notifier=false")
	if !b.onImage {
		// The host's Git configuration is hidden. Seatbelt returns EPERM for it, which git treats
		// as fatal.
		env = append(env, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	}
	return env
}

// javaOptions gives Java the private folders, since Java ignores HOME and TMPDIR. They come first in
// JAVA_TOOL_OPTIONS, so that a command's own options win.
func (b *Box) javaOptions() string {
	quoted := func(dir string) string {
		if !strings.ContainsAny(dir, " \t\n'\"") {
			return dir
		}
		return `"` + strings.ReplaceAll(dir, `"`, `"'"'"`) + `"`
	}
	return "-Duser.home=" + quoted(b.home) + " -Djava.io.tmpdir=" + quoted(b.temp)
}

// command builds the command to send to the resident. It adds HOME, TMPDIR, PWD and the defaults to
// env, and puts the shared folder first on PATH.
func (b *Box) command(argv, env []string) *inside.Command {
	full, defaults := []string{"HOME=" + b.home, "TMPDIR=" + b.temp, "PWD=" + b.area.Dir}, b.defaults()
	var path []string
	java := []string{b.javaOptions()}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" {
			path = append(path, strings.Split(value, ":")...)
			continue
		}
		if name == "JAVA_TOOL_OPTIONS" {
			java = append(java, value)
			continue
		}
		full = append(full, variable)
		defaults = slices.DeleteFunc(defaults, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	}
	if b.searchPath != nil {
		path = b.searchPath(path)
	}
	full = slices.Concat(full, defaults, []string{"JAVA_TOOL_OPTIONS=" + strings.Join(java, " "), "PATH=" + strings.Join(append([]string{b.share}, path...), ":")})
	return &inside.Command{
		Argv: wire.Convert[wire.Raw](b.alias.inTexts(argv)), Env: wire.Convert[wire.Raw](b.alias.inTexts(full)), Dir: wire.Raw(b.alias.inside(b.area.Dir)),
	}
}
