package capability

import (
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

const (
	download = "a download"
	shells   = "sh bash zsh dash ksh ash fish pwsh powershell"
	wrappers = "env exec command sudo doas nohup nice time timeout stdbuf setsid xargs cmd wsl cross-env dotenv corepack busybox"
	runners  = "npx bunx pnpx npm pnpm yarn bun uvx uv pipx pip pip3 go deno docker podman nerdctl eval"
)

// programName returns a program's case-folded base name, without .exe or .cmd.
func programName(word string) string {
	// In ${NAME:-default} the default is all that is known.
	if _, fallback, ok := strings.Cut(word, ":-"); ok {
		word = strings.TrimSuffix(fallback, "}")
	}
	name := fsutil.Fold(word[strings.LastIndexAny(word, `/\`)+1:])
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// refuseUnpinned reports that the command runs code with no fixed version. For a command in
// Markdown this is only a warning.
func (c command) refuseUnpinned(what string) {
	c.from.file.loaded = c.from.file.loaded && !c.inline
	c.from.file.refuse(finding.AssetFloating, c.line, "the command runs "+oneLine(what)+", which is not a fixed version, so the code can change after its review",
		"name an exact version, commit or image digest; or bring the code in with: agentflow assets add npm:NAME@VERSION")
}

// checkDownloads reports a call that downloads and runs code with no fixed version. It also checks
// the commands inside shells and wrappers such as env and sudo.
func (c command) checkDownloads(words []string) {
	if len(words) == 0 {
		return
	}
	c.depth++
	if c.depth > maxWrappers {
		c.from.file.unparsable(c.line, "a command is too deeply nested")
		return
	}
	name, args := programName(words[0]), words[1:]
	if among(name, shells+" eval source .") && slices.ContainsFunc(args, func(a string) bool { return a == "$(curl)" || a == "$(wget)" }) {
		c.refuseUnpinned(download)
	}
	switch {
	case name == "eval":
		c.checkShell(strings.Join(args, " "))
	case among(name, shells):
		c.checkShellArguments(name, args)
	case among(name, runners):
		for _, spec := range unpinned(name, args) {
			c.refuseUnpinned(spec)
		}
	case name == "command" && len(args) > 0 && fsutil.Fold(args[0]) == "-v":
	case among(name, wrappers), strings.Contains(words[0], "="), strings.HasPrefix(name, "python") && slices.Index(args, "-m") == 0:
		for i, arg := range args {
			if among(programName(arg), runners+" "+shells) {
				c.checkDownloads(args[i:])
				return
			} else if i > 0 && among(fsutil.Fold(args[i-1]), "-s --split-string /c") {
				c.checkShell(strings.Join(args[i:], " "))
				return
			}
		}
	case slices.Contains(args, "--"):
		c.checkDownloads(args[slices.Index(args, "--")+1:])
	}
}

// checkShellArguments checks the script that follows a shell's -c option.
func (c command) checkShellArguments(name string, args []string) {
	i := slices.IndexFunc(args, func(a string) bool {
		return strings.HasPrefix(a, "-") && !strings.HasPrefix(a, "--") && strings.Contains(fsutil.Fold(a), "c")
	})
	if i < 0 {
		return
	}
	args = args[i+1:]
	if name[0] == 'p' {
		c.checkShell(strings.Join(args, " "))
		return
	}
	i = slices.IndexFunc(args, func(a string) bool { return !strings.HasPrefix(a, "-") && a != "pipefail" })
	if i >= 0 {
		c.checkShell(args[i])
		c.checkDownloads(args[min(len(args), i+2):]) // These are "$@" to the script.
	}
}

func downloads(words []string) bool {
	return len(words) > 0 && among(programName(words[0]), "curl wget")
}

// runsStdin reports whether words call an interpreter that runs its standard input.
func runsStdin(words []string) bool {
	if len(words) > 1 && among(words[0], wrappers) {
		words = words[1:]
	}
	return len(words) > 0 && among(programName(words[0]), shells+" node python python3 ruby perl") && (len(words) == 1 || among(words[1], "- -s"))
}

// A commandLine is arguments, sorted into flags and operands.
type commandLine struct {
	flags    map[string][]string
	operands []string
}

// splitArgs sorts args into flags and operands, and stops after maxOperands operands. takesValue
// reports whether a flag takes the next word as its value.
func splitArgs(args []string, maxOperands int, takesValue func(string) bool) commandLine {
	l := commandLine{flags: map[string][]string{}}
	for i := 0; i < len(args) && len(l.operands) < maxOperands; i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		switch {
		case args[i] == "--":
		case !strings.HasPrefix(flag, "-"):
			l.operands = append(l.operands, args[i])
		case !joined && takesValue(flag) && i+1 < len(args):
			i++
			value = args[i]
			fallthrough
		default:
			l.flags[flag] = append(l.flags[flag], value)
		}
	}
	return l
}

func (l commandLine) values(flags ...string) (all []string) {
	for _, flag := range flags {
		all = append(all, l.flags[flag]...)
	}
	return all
}

// cutVerb finds the first argument that is one of the space-separated verbs, and returns args
// without it. It returns false if there is no such argument, or if a "run" comes first and is not
// one of verbs.
func cutVerb(args []string, verbs string) ([]string, bool) {
	i := slices.IndexFunc(args, func(a string) bool { return among(a, verbs) || a == "run" })
	if i < 0 || !among(args[i], verbs) {
		return nil, false
	}
	return slices.Delete(slices.Clone(args), i, i+1), true
}

// unpinned returns what a call of a package runner would fetch at no fixed version.
func unpinned(name string, args []string) []string {
	switch name {
	case "npx", "bunx", "pnpx":
		return npmPackages(args, 1)
	case "npm", "pnpm", "yarn", "bun":
		if rest, ok := cutVerb(args, "dlx x"); ok {
			return npmPackages(rest, 1)
		} else if rest, ok = cutVerb(args, "exec create init"); ok && (name == "npm" || !slices.Contains(args, "exec")) {
			return npmPackages(rest, 1)
		} else if rest, ok = cutVerb(args, "install i add"); ok {
			return npmPackages(rest, len(rest))
		}
	case "uvx":
		return pythonPackages(args, 1)
	case "uv", "pipx", "pip", "pip3":
		tool := name == "uv" && slices.Index(args, "tool") >= 0 && slices.Index(args, "tool") < slices.Index(args, "run")
		args = slices.DeleteFunc(slices.Clone(args), func(a string) bool { return a == "tool" || a == "pip" })
		if rest, ok := cutVerb(args, "install"); ok {
			return pythonPackages(rest, len(rest))
		} else if rest, ok = cutVerb(args, "run"); ok && (tool || name == "pipx") {
			return pythonPackages(rest, 1)
		} else if ok {
			return pythonPackages(rest, 0)
		}
	case "go", "deno":
		return modules(name, args)
	default:
		if i := slices.IndexFunc(args, func(a string) bool { return a == "run" || a == "create" }); i >= 0 && !among(args[0], "compose exec mcp volume network") {
			return slices.DeleteFunc(splitArgs(args[i+1:], 1, dockerFlagTakesValue).operands, fixedImage)
		}
	}
	return nil
}

// npmPackages returns the npm packages in args that have no fixed version. Up to maxOperands
// operands count as packages.
func npmPackages(args []string, maxOperands int) []string {
	l := splitArgs(args, maxOperands, func(flag string) bool {
		return among(flag, "-p --package -c --call --registry --cache --prefix --loglevel --userconfig --node-options --shell -w --workspace -C --dir --cwd --filter --omit")
	})
	if last := l.values("--no-install", "--no", "--offline"); len(last) > 0 && !slices.Contains(last, "false") && len(l.values("-y", "--yes")) == 0 {
		return nil
	}
	specs := l.values("-p", "--package")
	if len(specs) == 0 {
		specs = l.operands
	}
	return slices.DeleteFunc(specs, fixedNPM)
}

// fixedNPM reports whether an npm package spec is an exact version, a commit or a local path.
func fixedNPM(spec string) bool {
	if _, commit, ok := strings.Cut(spec, "#"); ok {
		return hexadecimal(commit, 40)
	}
	at := strings.LastIndexByte(spec, '@')
	remote := strings.Contains(strings.ReplaceAll(spec, "npm:", ""), ":") || spec != "" && spec[0] != '@' && strings.Contains(spec, "/") && !strings.Contains(spec, "npm:")
	return isLocalSpec(spec) || at > 0 && !remote && isExactVersion(spec[at+1:], 3)
}

// pythonPackages returns the Python packages in args that have no fixed version. Up to maxOperands
// operands count as packages.
func pythonPackages(args []string, maxOperands int) []string {
	l := splitArgs(args, max(maxOperands, 1), func(flag string) bool {
		return among(flag, "--from --spec --with -w -p --python --index --index-url -i --default-index --extra-index-url --directory --project "+
			"--env-file --cache-dir -r --requirement -c --constraint --constraints --with-requirements --extra --group --target -t --pip-args")
	})
	specs := l.values("--from", "--spec")
	if len(specs) == 0 && (maxOperands > 0 || strings.Contains(strings.Join(l.operands, ""), "://")) {
		specs = l.operands
	}
	for _, with := range l.values("--with", "-w") {
		specs = append(specs, strings.Split(with, ",")...)
	}
	return slices.DeleteFunc(specs, func(spec string) bool {
		if strings.Contains(spec, "://") && !isLocalSpec(spec) {
			spec, _, _ = strings.Cut(spec, "#")
			return hexadecimal(spec[strings.LastIndexByte(spec, '@')+1:], 40)
		}
		_, exact, ok := strings.Cut(strings.Replace(spec, "@", "==", 1), "==")
		return isLocalSpec(spec) || ok && isExactVersion(exact, 1)
	})
}

// modules returns the remote module that go or deno would fetch, if it has no fixed version.
func modules(name string, args []string) []string {
	i := slices.IndexFunc(args, func(a string) bool {
		return name == "go" && strings.Contains(a, "@") || name == "deno" && (strings.HasPrefix(a, "npm:") || strings.HasPrefix(a, "jsr:") || strings.HasPrefix(a, "http"))
	})
	if i < 0 || slices.ContainsFunc(args[:i], func(a string) bool { return a == "." || among(path.Ext(a), ".go .ts .js") && a[0] != '-' }) {
		return nil // What follows a local program is its own arguments.
	}
	revision, _, _ := strings.Cut(args[i][strings.LastIndexByte(args[i], '@')+1:], "/")
	if isExactVersion(revision, 3) || hexadecimal(revision, 12) {
		return nil
	}
	return args[i : i+1]
}

// dockerFlagTakesValue reports whether a flag of docker run takes the next word as its value.
func dockerFlagTakesValue(flag string) bool {
	if !strings.HasPrefix(flag, "--") {
		return strings.Trim(flag, "-ditPq") != "" && len(strings.TrimLeft(flag, "-ditPq")) == 1
	}
	return !among(flag, "--rm --interactive --tty --detach --init --privileged --read-only --publish-all --quiet --no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --replace")
}

func fixedImage(image string) bool {
	if _, digest, ok := strings.Cut(image, "@sha256:"); ok {
		return hexadecimal(digest, 64)
	}
	// A tag without a digit, such as latest, main or stable, names no release.
	_, tag, _ := strings.Cut(image[strings.LastIndexByte(image, '/')+1:], ":")
	return strings.ContainsAny(tag, "0123456789") && !strings.Contains(tag, "$") && !strings.Contains(tag, "latest")
}

func isLocalSpec(spec string) bool {
	return slices.ContainsFunc([]string{".", "/", "file:", pluginRoot, projectDir, skillDir}, func(p string) bool { return strings.HasPrefix(spec, p) })
}

func hexadecimal(s string, minimum int) bool {
	return len(s) >= minimum && strings.Trim(s, "0123456789abcdef") == ""
}

// isExactVersion reports whether s is one version and not a range, and has at least minimum
// numbers.
func isExactVersion(s string, minimum int) bool {
	parts := strings.Split(strings.TrimPrefix(s, "v"), ".")
	if len(parts) < minimum || strings.ContainsAny(s, "*|<>^~$, ") {
		return false
	}
	for i, part := range parts[:minimum] {
		rest := strings.TrimLeft(part, "0123456789")
		if rest == part || rest != "" && (i < minimum-1 || minimum == 3 && rest[0] != '-' && rest[0] != '+') {
			return false
		}
	}
	return true
}
