package toolchain

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/shell"
)

// commands returns the words of each command that the checks seem to run, assignments first. It
// follows the scripts and the files of recipes that they name. A wrong guess only costs time.
func (t Tree) commands() (commands [][]string) {
	const maxFiles = 32
	seen := map[string]bool{}
	for queue := slices.Clone(t.Checks); len(queue) > 0; queue = queue[1:] {
		parsed, _ := shell.Commands(queue[0]) // What is not a shell script gives no sign.
		for _, c := range parsed {
			var words []string
			for _, a := range c.Assignments {
				words = append(words, a.Name+"="+a.Value.Text)
			}
			for _, word := range c.Args {
				words = append(words, word.Text)
			}
			commands = append(commands, words)
			for _, name := range filesRunBy(words[len(c.Assignments):]) {
				if !seen[name] && len(seen) < maxFiles {
					seen[name], queue = true, append(queue, scriptsIn(name, t.read(name))...)
				}
			}
		}
	}
	return commands
}

// filesRunBy returns the files from which a command may take further commands.
func filesRunBy(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	switch args[0] {
	case "make":
		return []string{"GNUmakefile", "Makefile"}
	case "just":
		return []string{"justfile"}
	case "npm", "pnpm", "yarn":
		return []string{"package.json"}
	case "sh", "bash", ".":
		return args[1:]
	}
	if strings.Contains(args[0], "/") {
		return args[:1]
	}
	return nil
}

// scriptsIn returns the shell scripts in one of the files that filesRunBy names.
func scriptsIn(name, content string) (scripts []string) {
	if len(content) > maxSettingsBytes {
		return nil
	}
	content = strings.ReplaceAll(content, "\r\n", "\n")
	switch name {
	case "package.json":
		var pkg struct{ Scripts map[string]string }
		_ = json.Unmarshal([]byte(content), &pkg) // Then it has none.
		return slices.Sorted(maps.Values(pkg.Scripts))
	case "GNUmakefile", "Makefile", "justfile":
		for line := range strings.Lines(expandMakeVariables(strings.ReplaceAll(content, "\\\n", " "))) {
			if line[0] == '\t' || line[0] == ' ' {
				scripts = append(scripts, strings.TrimLeft(line, " \t@-"))
			}
		}
		return scripts
	}
	return []string{content}
}

// expandMakeVariables puts the values of a Makefile's variables in their places, as far as the
// file sets them to plain text.
func expandMakeVariables(content string) string {
	const maxValueBytes = 200
	values := map[string]string{"GO": "go", "CARGO": "cargo"}
	for line := range strings.Lines(content) {
		name, value, sets := strings.Cut(line, "=")
		if name = strings.TrimRight(name, " \t:?+"); sets && safeWord(name) && len(value) < maxValueBytes && !strings.ContainsAny(value, "$#") {
			values[name] = strings.TrimSpace(value)
		}
	}
	pairs := []string{"$$", "$"}
	for name, value := range values {
		pairs = append(pairs, "$("+name+")", value, "${"+name+"}", value)
	}
	return strings.NewReplacer(pairs...).Replace(content)
}

// after returns the words of a command that follow the first of these programs, or nil.
func after(words []string, programs ...string) []string {
	if i := slices.IndexFunc(words, func(word string) bool { return slices.Contains(programs, path.Base(word)) }); i >= 0 {
		return words[i+1:]
	}
	return nil
}

// knownFlags returns those of a command's flags that are in known, as they may be given to sh.
// known says whether a flag takes a value. A flag whose value is not a plain word is left out.
func knownFlags(words []string, known map[string]bool) (flags []string) {
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		switch takesValue, ok := known[name]; {
		case word == "--":
			return flags
		case ok && takesValue && safeWord(value):
			flags = append(flags, name+"="+value)
		case ok && !takesValue && !joined:
			flags = append(flags, name)
		}
	}
	return flags
}

// safeWord reports whether sh leaves a word as it is, and no program takes it for a flag.
func safeWord(word string) bool {
	return word != "" && word[0] != '-' && word[0] != '~' && !strings.ContainsFunc(word, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-.,/+~", r)
	})
}

// firstDistinct returns the first few different members of a list. Each one costs a build.
func firstDistinct[T comparable](list []T) (out []T) {
	const maxBuilds = 4
	for _, member := range list {
		if len(out) < maxBuilds && !slices.Contains(out, member) {
			out = append(out, member)
		}
	}
	return out
}
