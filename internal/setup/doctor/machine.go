package doctor

import (
	"context"
	"regexp"
	"strings"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/platform"
	"agentflow/internal/setup/selftest"
)

// kindNone is the kind of something that is not installed.
const kindNone = "none"

// describeTools fills in which developer tools this machine has. It gives
// fixed words and version numbers, and never a path.
func describeTools(ctx context.Context, workspace string, m *selftest.Machine) {
	if platform.OS == "darwin" {
		m.DeveloperFolder = kindNone
		if folder, err := runTool(ctx, workspace, "/usr/bin/xcode-select", "-p"); err == nil {
			m.DeveloperFolder = kindOf(strings.TrimSpace(folder) + "/")
		}
	}
	m.Git = describeTool(ctx, workspace, "git", m.DeveloperFolder)
	m.Python = describeTool(ctx, workspace, "python3", m.DeveloperFolder)
}

// describeTool returns who installed a tool, and its version. developerFolder is the kind of
// macOS's developer folder, and is empty on Linux.
func describeTool(ctx context.Context, workspace, name, developerFolder string) selftest.Tool {
	file, err := hosttool.Find(name, workspace)
	resolved := file
	if err == nil {
		resolved, _, err = fsutil.Resolve(file)
	}
	if err != nil {
		return selftest.Tool{Kind: kindNone}
	}
	tool := selftest.Tool{Kind: kindOf(resolved)}
	if developerFolder != "" && strings.HasPrefix(resolved, "/usr/bin/") {
		// Apple's shim runs the copy in the developer folder. Without that folder, it would open a
		// dialog.
		tool.Kind = developerFolder
		if tool.Kind == kindNone {
			return tool
		}
	}
	output, _ := runTool(ctx, workspace, file, "--version") // A tool that fails has no version.
	if m := regexp.MustCompile(`^(?:git version|Python) (\d+(?:\.\d+)*)`).FindStringSubmatch(output); m != nil {
		tool.Version = m[1]
	}
	return tool
}

// kindOf says who installed the file at a real path. The first match decides.
func kindOf(path string) string {
	for _, kind := range [][2]string{
		{"Xcode", `\.app/Contents/Developer/`},
		{"Command Line Tools", `^/Library/Developer/CommandLineTools/`},
		{"python.org", `^/Library/Frameworks/Python\.framework/`},
		{"conda", `/(ana|mini)(conda|forge)\d?/`},
		{"Homebrew", `^/opt/homebrew/|/Cellar/`},
		{"MacPorts", `^/opt/local/`},
		{"Nix", `^/nix/`},
		{"pyenv", `/\.?pyenv/`},
		{"uv", `/uv/python/`},
		{"system", `^(/usr)?/bin/`},
	} {
		if regexp.MustCompile(kind[1]).MatchString(path) {
			return kind[0]
		}
	}
	return "other"
}

// runTool runs a tool without the user's settings, as the self-test's cases do, and returns its
// output.
func runTool(ctx context.Context, workspace, file string, args ...string) (string, error) {
	env := []string{"PATH=" + hosttool.Path(workspace), "LC_ALL=C", "HOME=/var/empty"}
	out, err := hosttool.Command{Path: file, Args: args, Dir: "/", Env: env, Timeout: 30 * time.Second}.Output(ctx)
	return string(out), err
}
