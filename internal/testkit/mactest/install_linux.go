package mactest

import (
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
)

//go:embed tree/*.txtar
var tree embed.FS

func standIn(tb testing.TB) string {
	return testenv.Build(tb, "standin", "build", "./sandbox/internal/seatbelt/standin")
}

// install unpacks tree/*.txtar into the Mac, and mounts the Linux programs that those files run.
func (m *Mac) install() {
	m.tb.Helper()
	archives, err := tree.ReadDir("tree")
	m.check(err)
	for _, archive := range archives {
		data, err := tree.ReadFile("tree/" + archive.Name())
		m.check(err)
		for _, f := range txtar.Parse(data).Files {
			m.Write(f.Name, string(f.Data))
		}
	}
	for _, name := range []string{"/bin/sh", "/bin/bash", "/usr/bin/sh", "/usr/bin/bash", "/usr/bin/sandbox-exec"} {
		m.Mount(name, standIn(m.tb))
	}
	m.Mount(Home+"/.local/bin/agentflow", testenv.Build(m.tb, "agentflow-for-standin", "build", "-tags=standin", "./cmd/agentflow"))
	m.Mount("/usr/libexec/linux", "/usr/bin")
	for _, pattern := range []string{"/usr/lib", "/usr/lib64", "/usr/share", "/usr/include", "/usr/sbin", "/etc/alternatives", "/etc/ld.so.cache", "/etc/python3*"} {
		found, err := filepath.Glob(pattern)
		m.check(err)
		for _, p := range found {
			m.Mount(strings.Replace(p, "/etc/", "/private/etc/", 1), p)
		}
	}
	m.installHomebrew()
}

func (m *Mac) installHomebrew() {
	m.tb.Helper()
	realPath := func(name string) string {
		file, err := fsutil.Real(testenv.Tool(m.tb, name))
		m.check(err)
		return file
	}
	ask := func(program string, args ...string) string {
		out, err := exec.Command(testenv.Tool(m.tb, program), args...).Output()
		m.check(err)
		return strings.TrimSpace(string(out))
	}
	const cellar, modules = "/opt/homebrew/Cellar/", "/opt/homebrew/lib/node_modules/"
	m.Mount(cellar+"beads/1/bin/bd", realPath("bd"))
	m.Mount(cellar+"go/1/libexec", ask("go", "env", "GOROOT"))
	m.Mount(cellar+"node/1/bin/node", realPath("node"))
	m.Mount(modules+"npm", filepath.Dir(filepath.Dir(realPath("npm"))))

	pinned := filepath.Join(testenv.ModuleRoot(), ".tools/agents/node_modules")
	linux := "-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	m.Mount("/usr/libexec/agents/claude", pinned+"/@anthropic-ai/claude-code"+linux+"/claude")
	m.Mount("/usr/libexec/agents/copilot", pinned+"/@github/copilot"+linux+"/copilot")
	vendor := pinned + "/@openai/codex" + linux + "/vendor/"
	targets, err := os.ReadDir(vendor)
	m.check(err)
	m.Mount("/usr/libexec/agents/codex", vendor+targets[0].Name())
}
