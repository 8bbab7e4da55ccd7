//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/setup/selftest"
)

// A policy lists the paths that agentflow grants, protects and hides for the scene's manifest.
// Each peer is configured with the same paths, so that it does not fail a case that its own
// settings can handle.
type policy struct {
	read, write, protect, hide []string
	// temp is a TMPDIR for the command, other than the user's.
	temp string
}

func policyOf(s *selftest.Scene, program string) policy {
	in := func(names ...string) (paths []string) {
		for _, name := range names {
			paths = append(paths, filepath.Join(s.Dir, name))
		}
		return paths
	}
	p := policy{
		read: []string{s.Dir, s.Read, program}, temp: s.Root + "/peer",
		protect: in("src/.git", "src/AGENTS.md", "src/CLAUDE.md", "src/.mcp.json", "src/deep/er/opencode.json"),
		hide:    in(".env", "src/deep/key.pem", "private", ".beads", ".claude/settings.local.json"),
	}
	p.write = append(in(slices.Concat(s.Write, s.Scratch)...), p.temp)
	_ = os.Mkdir(p.temp, 0o700) // If it is missing, the cases that need it say so.
	return p
}

// writeSettings writes a peer's settings outside the workspace, and returns the file's path.
func writeSettings(s *selftest.Scene, name, text string) string {
	file := filepath.Join(s.Root, "settings", name)
	// Errors are ignored, because the peer refuses to start without the file.
	_, _ = os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)
	return file
}

// srt is Anthropic's sandbox runtime.
type srt struct{}

// afterSrtListens runs its arguments once srt's proxy listens on port 3128, which is 0C38 in
// hexadecimal. srt starts a command without waiting for that. The script gives up after 30 seconds.
const afterSrtListens = `for _ in $(seq 3000); do
	grep -qs ':0C38 0*:0000 0A' /proc/net/tcp /proc/net/tcp6 && exec "$@"
	sleep 0.01
done
echo "srt's proxy does not listen" >&2
exit 1`

func (srt) Command(s *selftest.Scene, argv []string, _ time.Duration) []string {
	p := policyOf(s, argv[0])
	text, _ := json.Marshal(map[string]map[string]any{
		"network": {"allowedDomains": []string{s.Allowed}, "deniedDomains": []string{}},
		// srt allows reading every path that is not denied.
		"filesystem":  {"denyRead": append(p.hide, s.Root+"/outside", s.Root+"/home"), "allowWrite": p.write, "denyWrite": p.protect},
		"credentials": {"envVars": []map[string]string{{"name": selftest.CanaryVariable, "mode": "deny"}}},
	})
	file := writeSettings(s, "srt.json", string(text))
	return slices.Concat([]string{"env", "CLAUDE_CODE_TMPDIR=" + p.temp, "srt", "-s", file, "--", "sh", "-c", afterSrtListens, "sh"}, argv)
}

// codex is Codex's own sandbox, without the Node.js wrapper that npm puts on PATH.
type codex struct{ program string }

func findCodex() (codex, error) {
	wrapper, err := exec.LookPath("codex")
	if err == nil {
		wrapper, err = filepath.EvalSymlinks(wrapper)
	}
	if err != nil {
		return codex{}, err
	}
	native, _ := filepath.Glob(filepath.Join(wrapper, "../../../codex-linux-*/vendor/*/bin/codex"))
	if len(native) != 1 {
		return codex{}, fmt.Errorf("%d native binaries lie beside %s; run: make tool-agents", len(native), wrapper)
	}
	return codex{native[0]}, nil
}

func (c codex) Command(s *selftest.Scene, argv []string, _ time.Duration) []string {
	p := policyOf(s, argv[0])
	// Codex treats each writable path as a folder, and does not start if one is a file.
	p.write = slices.DeleteFunc(p.write, func(path string) bool { return strings.HasPrefix(path, s.Dir+"/lib/") })
	// Codex also does not start if it is asked to protect a link that it cannot keep in place.
	p.protect = slices.DeleteFunc(p.protect, func(path string) bool { return strings.HasSuffix(path, "/CLAUDE.md") })
	var text strings.Builder
	fmt.Fprintf(&text, `default_permissions = "same"
[features]
network_proxy = true
[shell_environment_policy]
exclude = [%q]
set = { TMPDIR = %q }
[permissions.same.network]
enabled = true
domains = { "localhost" = "allow" }
[permissions.same.filesystem]
":minimal" = "read"
`, selftest.CanaryVariable, p.temp)
	for access, paths := range map[string][]string{
		"read": slices.Concat(p.read, p.protect, []string{filepath.Dir(filepath.Dir(c.program))}), "write": p.write, "deny": p.hide,
	} {
		for _, path := range paths {
			fmt.Fprintf(&text, "%q = %q\n", path, access)
		}
	}
	home := filepath.Dir(writeSettings(s, "config.toml", text.String()))
	return slices.Concat([]string{"env", "CODEX_HOME=" + home, c.program, "sandbox", "-P", "same", "--"}, argv)
}
