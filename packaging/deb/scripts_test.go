// Package deb holds the test of the package's install scripts.
package deb

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A test may not change the kernel's profiles, so the parser is a stand-in that
// notes what it was asked, and fails if that is $REFUSE.
const parser = `#!/bin/sh
[ "$1" = --skip-kernel-load ] || printf '%s ' "$1" >>"$DPKG_ROOT/kernel"
[ "$1" != "$REFUSE" ]
`

func TestTheProfileIsActiveOnlyWhereAppArmorCanTakeIt(t *testing.T) {
	const (
		active  = "etc/apparmor.d/agentflow"
		install = "postinst configure"
	)
	for _, c := range []struct {
		name, lacks, refuse, edited string
		scripts                     []string
		profile, kernel, says       string
	}{
		{name: "AppArmor 4", scripts: []string{install}, profile: "shipped", kernel: "--replace"},
		{name: "AppArmor 3", refuse: "--skip-kernel-load", scripts: []string{install}},
		{name: "no AppArmor", lacks: "etc/apparmor.d/tunables", scripts: []string{install, "prerm remove"}},
		{name: "a chroot", lacks: "sys/kernel/security/apparmor/profiles", scripts: []string{install}, profile: "shipped"},
		{name: "the kernel refuses", refuse: "--replace", scripts: []string{install}, profile: "shipped", kernel: "--replace", says: "did not load"},
		{name: "removed", scripts: []string{install, "prerm remove"}, kernel: "--replace --remove"},
		{name: "half upgraded", scripts: []string{install, "prerm upgrade"}, kernel: "--replace"},
		{name: "upgrade given up", scripts: []string{install, "prerm upgrade", "postinst abort-upgrade"}, profile: "shipped", kernel: "--replace --replace"},
		{name: "edited", edited: "mine", scripts: []string{install, "prerm remove"}, profile: "mine", kernel: "--replace", says: "keeping your"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := t.TempDir()
			for name, text := range map[string]string{
				"bin/apparmor_parser": parser, "usr/share/agentflow/apparmor/agentflow": "shipped", active: c.edited,
				"etc/apparmor.d/tunables": "-", "sys/kernel/security/apparmor/profiles": "-",
			} {
				if path := filepath.Join(root, name); name != c.lacks && text != "" {
					treetest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
					treetest.Must(t, os.WriteFile(path, []byte(text), 0o755))
				}
			}
			var said []byte
			for _, script := range c.scripts {
				cmd := exec.Command("sh", strings.Fields(script)...)
				cmd.Env = []string{"PATH=" + root + "/bin:" + os.Getenv("PATH"), "DPKG_ROOT=" + root, "REFUSE=" + c.refuse}
				out, err := cmd.CombinedOutput()
				said = append(said, out...)
				if err != nil {
					t.Fatalf("%s: %v\n%s", script, err, out)
				}
			}
			profile, _ := os.ReadFile(filepath.Join(root, active))
			kernel, _ := os.ReadFile(filepath.Join(root, "kernel"))
			if string(profile) != c.profile || strings.TrimSpace(string(kernel)) != c.kernel {
				t.Errorf("the profile is %q and the kernel got %q; want %q and %q", profile, kernel, c.profile, c.kernel)
			}
			if !strings.Contains(string(said), c.says) || c.says == "" && len(said) > 0 {
				t.Errorf("it said %q, want %q", said, c.says)
			}
		})
	}
}
