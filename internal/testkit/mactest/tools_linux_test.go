//go:build integration

package mactest

import (
	"strings"
	"testing"
)

const (
	nodeStartsShell = `node -e 'require("child_process").execFileSync("sh", ["-c", "true"])'`
	python          = "/usr/bin/python3 -c "
)

// asks is a script for what only a macOS program would do.
func asks(operation string) string {
	return "test -r /dev/seatbelt/" + operation + " || { echo denied; false; }"
}

// Each script must work, and print no error. It must then fail in the stated
// words once the variable, or the profile's text, is taken away.
func TestEachAllowanceAndVariableIsNeeded(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, flags, script, variable, text, fails string }{
		{name: "Homebrew's git", script: "git status", variable: "GIT_CONFIG_NOSYSTEM", fails: "fatal: unable to access '/opt/homebrew/etc/gitconfig'"},
		{name: "git's attributes", script: "git check-attr -a x", variable: "GIT_ATTR_NOSYSTEM", fails: "unable to access '/etc/gitattributes'"},
		{name: "Apple's shims", script: "/usr/bin/git --version", variable: "xcrun_db", fails: "couldn't create cache file"},
		{name: "zsh", script: "zsh -fc 'cat <<<text'", variable: "TMPPREFIX", fails: "temp file for here document"},
		{name: "Xcode's licence", script: "make -v", text: "com.apple.dt.Xcode.plist", fails: "not agreed to the Xcode license"},
		{name: "Java", script: "java", text: "JavaVirtualMachines", fails: "Unable to locate a Java Runtime"},
		{name: "Cryptexes", script: "/System/Cryptexes/App/usr/bin/safaridriver", text: "/System/Cryptexes", fails: "Operation not permitted"},
		{name: "here-document folder", script: "cat <<<text", text: `literal "/private/var/tmp`, fails: "cannot create temp file"},
		{name: "here-document file", script: "cat <<<text", text: "sh-thd-", fails: "cannot create temp file"},
		{name: "network interfaces", script: `node -e 'os.networkInterfaces()'`, text: "net.routetable.", fails: "uv_interface_addresses"},
		{name: "Python's locks", script: python + `'import multiprocessing as m; m.Lock()'`, text: "/mp-", fails: "PermissionError"},
		{
			name: "Python's shared memory", text: "/psm_", fails: "PermissionError",
			script: python + `'from multiprocessing.shared_memory import SharedMemory as S; S(create=True, size=9).unlink()'`,
		},
		{name: "Python's process pools", script: asks("sysctl-read/kern.sysv.semmns"), text: "kern.sysv.semmns", fails: "denied"},
		{name: "a sysctl's number", script: asks("sysctl-write/sysctl.name2oid"), text: "sysctl.name2oid", fails: "denied"},
		{name: "a sysctl's name", script: asks("sysctl-read/sysctl.name.6.3"), text: "sysctl.name.", fails: "denied"},
		{name: "a sysctl's type", script: asks("sysctl-read/sysctl.oidfmt.6.3"), text: "sysctl.oidfmt.", fails: "denied"},
		{name: "System V semaphores", script: "ipcmk -S 1", text: "(allow ipc-sysv-sem)", fails: "Operation not permitted"},
		{name: "sleep notifications", script: asks("iokit-open-user-client/RootDomainUserClient"), text: "RootDomainUserClient", fails: "denied"},
		{name: "power management", script: asks("mach-lookup/com.apple.PowerManagement.control"), text: "PowerManagement", fails: "denied"},
		{
			name: "certificates", flags: "--allow-host example.test",
			script: asks("mach-lookup/com.apple.trustd.agent"), text: "trustd.agent", fails: "denied",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			// Linux's git looks for the system's attributes in /etc, and Homebrew's in its own.
			m := New(t, "script", c.script+"\n", "/opt/homebrew/etc/gitattributes", "", "/private/etc/gitattributes", "-> /opt/homebrew/etc/gitattributes")
			m.Must("git init -q")
			launch := "agentflow launch " + c.flags + " -- "
			if r := m.Run(launch + "sh -e script"); r.Status != 0 || r.Stderr != "" {
				t.Fatalf("status %d:\n%s", r.Status, r.Output())
			}
			switch {
			case c.variable != "":
				launch += "env -u " + c.variable + " "
			case strings.HasPrefix(c.text, "("):
				m.EditProfiles(c.text, "")
			default:
				m.EditProfiles(c.text, c.text+"-not")
			}
			if r := m.Run(launch + "sh -e script"); !strings.Contains(r.Output(), c.fails) {
				t.Errorf("no %q without it, with status %d:\n%s", c.fails, r.Status, r.Output())
			}
		})
	}
}

func TestCertificatesAreVerifiedOnlyWithAHostToReach(t *testing.T) {
	t.Parallel()
	m := New(t, "script", asks("mach-lookup/com.apple.trustd.agent"))
	ends(t, m.Run("agentflow launch -- sh script"), 1, "denied")
	ends(t, m.Run("agentflow launch --allow-host localhost:5432 -- sh script"), 1, "denied")

	const warning = "verify certificates, which can carry data to any host"
	m.Write("agentflow.yaml", "network: localhost:5432\n")
	if r := m.Run("agentflow trust --yes"); r.Status != 0 || strings.Contains(r.Stderr, warning) {
		t.Errorf("consent to a local port:\n%s", r.Output())
	}
	m.Write("agentflow.yaml", "network: example.test\n")
	ends(t, m.Run("agentflow trust --yes && agentflow launch -- sh -e script"), 0, warning)
}

func TestTheOperatorsValueReplacesADefault(t *testing.T) {
	t.Parallel()
	if got := New(t).Must("agentflow launch --env GIT_CONFIG_NOSYSTEM=0 -- env | grep GIT_CONFIG_NOSYSTEM"); got != "GIT_CONFIG_NOSYSTEM=0" {
		t.Errorf("got %q", got)
	}
}

// libuv gives up its search of PATH at the first EPERM on macOS (uv__spawn_resolve_and_spawn
// in src/unix/process.c). On Linux it calls execvp, and glibc's does the same.
func TestNodeFindsAProgramPastHiddenFoldersOfPath(t *testing.T) {
	t.Parallel()
	m := New(t, "script", nodeStartsShell,
		Home+"/hidden/sh", "#!/bin/sh\nexit 3\n", Home+"/.nvm/v20/bin/", "", Home+"/.nvm/current", "-> v20",
		Home+"/linked", "-> /opt/homebrew/Cellar/tools/bin", "/opt/homebrew/Cellar/tools/bin/shown", "#!/bin/sh\necho shown\n",
		Home+"/bin/granted", "#!/bin/sh\necho granted\n")
	for _, folder := range []string{Home + "/hidden", Home + "/.nvm/current/bin", Home + "/linked"} {
		launch := "PATH=" + folder + ":$PATH agentflow launch -- /usr/bin/env "
		ends(t, m.Run(launch+"/bin/sh script"), 0)
		ends(t, m.Run(launch+"PATH="+folder+":$PATH /bin/sh script"), 1, "spawnSync sh EPERM")
	}
	ends(t, m.Run("PATH=~/linked:$PATH agentflow launch -- sh -c shown"), 0, "shown")
	ends(t, m.Run("PATH=~/bin:$PATH agentflow launch --read ~/bin/granted -- sh -c granted"), 0, "granted")
}

func TestMktempUsesThePrivateFolder(t *testing.T) {
	t.Parallel()
	m := New(t, "out/", "")
	for args, prefix := range map[string]string{
		"": "$TMPDIR/tmp.", "-d": "$TMPDIR/tmp.", "-t name": "$TMPDIR/name.", "-dt name": "$TMPDIR/name.",
		"out/XXXX": "out/", "-d out/XXXX": "out/", "-p out": "out/tmp.", "-p out -t name": "out/name.", "-p out XXXX": "out/",
	} {
		m.Write("script", "made=$(mktemp "+args+"); test -e $made; case $made in "+prefix+"*) ;; *) echo $made; exit 5; esac")
		ends(t, m.Run("agentflow launch --write out/ -- sh -e script"), 0)
	}
	ends(t, m.Run("agentflow launch -- /usr/bin/mktemp -d"), 1, "Operation not permitted")
	// Another mktemp that comes first on PATH stays first.
	m.Write("/opt/homebrew/bin/mktemp", "#!/bin/sh\necho GNU\n")
	ends(t, m.Run("agentflow launch -- mktemp"), 0, "GNU")
}

func TestAFrameworksPythonNeedsItsWholeVersionFolder(t *testing.T) {
	t.Parallel()
	const version = "/Library/Frameworks/Python.framework/Versions/3.11"
	m := New(t)
	ends(t, m.Run("agentflow launch -- python3 -c 'print(6 * 7)'"), 0, "42")
	ends(t, m.Run("agentflow launch --read "+version+"/bin --read "+version+"/lib -- sh -c python3"), 134, "Library not loaded")
}

func TestDoctorsEmptySandboxNeedsTheLoadersFolders(t *testing.T) {
	t.Parallel()
	m := New(t)
	if out := m.Run("agentflow doctor").Output(); !strings.Contains(out, "blocked: network EPERM, read EPERM, write EPERM") {
		t.Errorf("no proof in:\n%s", out)
	}
	m.EditProfiles(`"/usr/lib"`, `"/usr/lib-not"`)
	ends(t, m.Run("agentflow doctor"), 1, "sandbox-failed", "execvp()", "exit status 71")
}
