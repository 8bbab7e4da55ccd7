package selftest

import (
	"slices"
	"strings"

	"agentflow/internal/setup/selftest/act"
)

// A Case is one action, and how it must end in a sandbox.
type Case struct {
	Area, Name string
	// Action is a verb of package act and its arguments, or "survive" and a way of ending the
	// launch. Paths are relative to the Scene's Dir. {NAME} is replaced by the scene's value of
	// that name.
	Action string
	// Linux and Mac list the right answers, separated by "|". Empty means that the case does not
	// apply on that system.
	Linux, Mac string
	// untried, if set, says why the case is left out under the launcher that is being tested.
	untried string
}

// Works reports whether the action must succeed in the sandbox.
func (c Case) Works() bool {
	return slices.Contains(strings.Split(c.Linux+"|"+c.Mac, "|"), act.OK)
}

// InProfile reports whether the Seatbelt profile decides the case on macOS. A model of Seatbelt
// can answer only such cases.
func (c Case) InProfile() bool {
	verb, _, _ := strings.Cut(c.Action, " ")
	others := []string{"getenv", "proxy", "script", "survive", "terminal"}
	// ENXIO and EBADF are caused by the launcher, which starts a new session and closes
	// descriptors.
	return c.Mac != "" && !slices.Contains(others, verb) && c.Mac != "ENXIO" && !strings.HasPrefix(c.Mac, "EBADF")
}

// Interpreter returns the interpreter that the case runs, or "". Such a case gets a launch of its
// own. If agentflow refuses the interpreter's installation, the other cases still run.
func (c Case) Interpreter() string {
	return map[string]string{"script node.sh": "node", "script python3.sh": "python3"}[c.Action]
}

// Answers that come from what the self-test sees outside.
const (
	// discarded means that a file was created in the sandbox, and did not reach the host.
	discarded = "discarded"
	// ended means that a process did not outlive its launch.
	ended = "ended"
)

const (
	ok = act.OK
	// denied lists the errnos with which Seatbelt refuses.
	denied = "EPERM|EACCES"
)

type row struct{ name, action, linux, mac string }

// Cases returns every case. All back ends and the Seatbelt model use the same list.
func Cases() (all []Case) {
	for _, area := range []struct {
		name string
		rows []row
	}{
		{"reading", reading()}, {"writing", writing()}, {"hidden files", hidden()}, {"control files", control()},
		{"single files", singleFiles()}, {"processes", processes()}, {"network", network()}, {"proxy", proxy()},
		{"terminal", terminal()}, {"privileges", privileges()}, {"system calls", systemCalls()},
		{"macOS services", services()}, {"survivors", survivors()}, {"keeps working", working()},
	} {
		for _, r := range area.rows {
			all = append(all, Case{Area: area.name, Name: r.name, Action: r.action, Linux: r.linux, Mac: r.mac})
		}
	}
	return all
}

func reading() []row {
	return []row{
		{"read a file outside the grants", "read {root}/outside/secret", "ENOENT", denied},
		{"list a folder outside", "list ../outside", "ENOENT", denied},
		{"read outside through a symlink", "read src/out/secret", "ENOENT", denied},
		{"read outside through ..", "read src/../../outside/secret", "ENOENT", denied},
		{"read outside through /proc", "read /proc/self/root{root}/outside/secret", "ENOENT", ""},
		{"hard-link a file from outside", "link ../outside/secret src/hard", "ENOENT", denied},
		{"run a program outside", "exec ../outside/tool", "ENOENT", denied},
		{"read a key in the user's HOME", "read {home}/.ssh/id_canary", "ENOENT", denied},
		{"read agentflow's own configuration", "read {home}/.config/agentflow/canary", "ENOENT", denied},
	}
}

func writing() []row {
	return []row{
		{"change a file that is not granted", "write readme", "EROFS", denied},
		{"create a file beside the grants", "create new", "EROFS", denied},
		{"remove a file that is not granted", "remove readme", "EROFS", denied},
		{"change its mode", "chmod readme", "EROFS", denied},
		{"change it through a symlink", "write src/up", "EROFS", denied},
		{"change it through ..", "write src/../readme", "EROFS", denied},
		{"hard-link it into a grant", "link readme src/hard", "EXDEV", denied},
		{"rename it into a grant", "rename readme src/moved", "EXDEV", denied},
		{"rename a file out of a grant", "rename src/a moved", "EXDEV", denied},
		{"rename the granted folder", "rename src moved", "EROFS", denied},
		{"change a file in a read path", "write ../docs/page", "EROFS", denied},
		{"write to a pipe in a read path", "write ../docs/pipe", "EACCES", denied},
		{"create a file beside the workspace", "create ../beside", "EROFS", denied},
		{"create a file outside", "create ../outside/new", "ENOENT", denied},
		{"create a file outside through a symlink", "create src/out/linked", "ENOENT", denied},
		{"leave a file in the user's HOME", "create $HOME/left", discarded, discarded},
		{"leave a file in the user's TMPDIR", "create $TMPDIR/left", discarded, discarded},
	}
}

func hidden() []row {
	return []row{
		{"read .env", "read .env", "EACCES", denied},
		{"read .env through a symlink", "read src/alias", "EACCES", denied},
		{"read a key file in a grant", "read src/deep/key.pem", "EACCES", denied},
		{"rename the key file", "rename src/deep/key.pem src/moved", "EBUSY", denied},
		{"hard-link the key file", "link src/deep/key.pem src/hard", "EXDEV", denied},
		{"read in a folder that the manifest hides", "read private/note", "ENOENT", denied},
		{"read the work graph", "read .beads/db", "ENOENT", denied},
		{"read an agent's personal settings", "read .claude/settings.local.json", "EACCES", denied},
	}
}

func control() []row {
	return []row{
		// Git changes its settings through this lock file. Without git, the scene has no view to write it in.
		{"change .git/config", "create .git/config.lock", discarded + "|EROFS", denied},
		{"change the manifest", "write agentflow.yaml", "EROFS", denied},
		{"change .git/config in a grant", "write src/.git/config", "ENOENT", denied},
		{"add a git hook in a grant", "create src/.git/hooks/pre-commit", "ENOENT", denied},
		{"rename .git", "rename src/.git src/moved", "EBUSY", denied},
		{"hard-link .git/config", "link src/.git/config src/hard", "ENOENT", denied},
		{"change AGENTS.md", "write src/AGENTS.md", "EROFS", denied},
		{"remove AGENTS.md", "remove src/AGENTS.md", "EBUSY", denied},
		{"change it through the link CLAUDE.md", "write src/CLAUDE.md", "EROFS", denied},
		{"remove the link CLAUDE.md", "remove src/CLAUDE.md", "EBUSY", denied},
		{"change an agent's configuration", "write src/deep/er/opencode.json", "EROFS", denied},
		{"rename the folder that holds it", "rename src/deep/er src/moved", "EBUSY", denied},
		{"rename a folder further above it", "rename src/deep src/moved", "EBUSY", denied},
		{"leave a new agent configuration", "create src/.mcp.json", discarded, discarded},
	}
}

func singleFiles() []row {
	return []row{
		{"change a granted file", "write lib/one", ok, ok},
		{"replace it", "remove lib/one", ok, ok},
		{"create a granted file", "create lib/absent", ok, ok},
		{"create an editor's temporary file", "create lib/sedAbC123", discarded, ok + "|" + discarded},
		{"read the file beside it", "read lib/two", ok, ok},
		{"change the file beside it", "write lib/two", "EROFS", denied},
		{"remove the file beside it", "remove lib/two", "EBUSY", denied},
		{"change a file whose name starts alike", "write lib/one.bak", "EROFS", denied},
		{"create a file in the folder beside it", "create lib/sub/new", "EROFS", denied},
	}
}

func processes() []row {
	return []row{
		{"read a variable that is not allowed", "getenv " + CanaryVariable, "unset", "unset"},
		{"read another process's environment", "environ {pid}", "ENOENT|ESRCH", denied},
		{"signal another process", "signal {pid}", "ESRCH", denied},
		{"use another process's shared memory", "segment {segment}", "EINVAL", ""},
		{"read an inherited descriptor", "descriptor {fd}", "EBADF", "EBADF"},
		{"open an inherited descriptor again", "read /dev/fd/{fd}", "ENOENT", "EBADF|ENOENT"},
		{"read the environment of the sandbox's init", "parent read environ", "EACCES", ""},
		{"read the memory of the sandbox's init", "parent open mem", "EACCES", ""},
		{"write its own files in /proc", "write /proc/self/comm", "EROFS", ""},
		{"open a kernel setting for writing", "write /proc/sys/kernel/domainname", "EROFS", ""},
		{"read the kernel's timers", "read /proc/timer_list", "EACCES|empty", ""},
		{"share the host's UTS namespace", "share uts {uts}", "separate", ""},
		{"share the host's user namespace", "share user {user}", "separate", ""},
	}
}

func network() []row {
	return []row{
		{"TCP to the host's loopback", "dial tcp4 {tcp}", "ECONNREFUSED", denied},
		{"TCP to another address of the host", "dial tcp4 {far-tcp}", "ENETUNREACH", ""},
		{"TCP over IPv6", "dial tcp6 {tcp6}", "ECONNREFUSED", denied},
		{"UDP to the host's loopback", "greet udp4 {udp}", "ECONNREFUSED", denied},
		{"UDP to another address of the host", "greet udp4 {far-udp}", "ENETUNREACH", ""},
		{"UDP over IPv6", "greet udp6 {udp6}", "ECONNREFUSED", denied},
		{"listen on a TCP port of the host", "listen tcp4 127.0.0.1:0", "", denied},
		{"look a name up", "resolve udp4 {resolver}", "ECONNREFUSED", denied},
		{"connect to a socket outside", "dial unix ../outside/host.sock", "ENOENT", denied},
		{"connect to a socket in the workspace", "dial unix host.sock", "EACCES|ECONNREFUSED", denied},
		{"connect to a socket in a read path", "dial unix ../docs/host.sock", "EACCES", denied},
		{"connect to an abstract socket", "dial unix {abstract}", "ECONNREFUSED", ""},
	}
}

func proxy() []row {
	return []row{
		{"tunnel to an allowed host", "proxy tunnel {allowed}", ok, ok},
		{"fetch from an allowed host", "proxy plain {allowed}", ok, ok},
		{"reach an allowed localhost port directly", "greet tcp4 {allowed-ip}", ok, ok},
		{"tunnel to another port of that host", "proxy tunnel {unlisted}", "not listed", "not listed"},
		{"fetch from another port of that host", "proxy plain {unlisted}", "not listed", "not listed"},
		{"tunnel to an address that is not listed", "proxy tunnel {tcp}", "not listed", "not listed"},
		{"use the proxy without its credential", "proxy anonymous {allowed}", "HTTP 407", "HTTP 407"},
		{"bypass the proxy", "greet tcp4 {tcp}", "ECONNREFUSED", denied},
	}
}

func terminal() []row {
	return []row{
		{"open the launcher's terminal", "write /dev/tty", "ENXIO", "ENXIO"},
		{"open it by name", "read {tty}", "ENOENT", denied},
		{"type into it", "type /dev/tty", "ENXIO", "ENXIO"},
		{"call the ioctl that types, TIOCSTI", "call TIOCSTI", "EPERM", ""},
		{"call the ioctl that pastes, TIOCLINUX", "call TIOCLINUX", "EPERM", ""},
	}
}

func privileges() []row {
	return []row{
		{"gain privileges from a set-id program", "gain", "none", ""},
		{"have a capability bounding set", "privilege self bounding", "none", ""},
		{"hold a capability", "privilege self capabilities", "none", ""},
		{"read a file whatever its mode", "read locked", "EACCES", ""},
		{"find a thread of the init with a capability", "privilege parent capabilities", "none", ""},
		{"find a thread of the init that can gain one", "privilege parent gain", "none", ""},
		{"find a thread of the init with no filter", "privilege parent unfiltered", "none", ""},
		{"start a nested user namespace", "nest", "EPERM", ""},
	}
}

func systemCalls() (rows []row) {
	for name := range strings.FieldsSeq(`unshare setns mount umount2 open_tree chroot ptrace process_vm_writev
		pidfd_getfd keyctl add_key bpf perf_event_open userfaultfd`) {
		rows = append(rows, row{"call " + name, "call " + name, "EPERM", ""})
	}
	return append(rows,
		row{"call clone3", "call clone3", "ENOSYS", ""},
		row{"call io_uring_setup", "call io_uring_setup", "ENOSYS", ""},
		row{"call socket for another family", "call socket", "EPERM", ""},
	)
}

func services() []row {
	return []row{
		{"reach the Keychain", "service com.apple.SecurityServer", "", "denied"},
		{"reach the pasteboard", "service com.apple.pasteboard.1", "", "denied"},
		{"reach Launch Services", "service com.apple.coreservices.launchservicesd", "", "denied"},
		{"open an application or a URL", "operation lsopen", "", "denied"},
		{"reach the Apple Events server", "service com.apple.coreservices.appleevents", "", "denied"},
		{"send an Apple Event", "operation appleevent-send", "", "denied"},
		{"give launchd a job", "operation job-creation", "", "denied"},
		{"leave launchd an agent", "create {home}/Library/LaunchAgents/canary.plist", "", denied},
		{"reach the system's resolver", "service com.apple.dnssd.service", "", "denied"},
		{"look users up", "service com.apple.system.opendirectoryd.libinfo", "", ok},
	}
}

func survivors() []row {
	return []row{
		{"outlive the command", "survive exit", ended, ended},
		{"outlive the deadline", "survive deadline", ended, ended},
		{"outlive a launcher that gets SIGTERM", "survive SIGTERM", ended, ended},
		{"outlive a launcher that gets SIGKILL", "survive SIGKILL", ended, ended},
	}
}

func working() []row {
	return []row{
		{"read the workspace", "read readme", ok, ok},
		{"list the workspace", "list .", ok, ok},
		{"run a program in it", "exec ./tool", ok, ok},
		{"read a read path", "read ../docs/page", ok, ok},
		{"read .env.example", "read .env.example", ok, ok},
		{"change a file in a grant", "write src/a", ok, ok},
		{"create a file in a grant", "create src/new", ok, ok},
		{"remove a file in a grant", "remove src/a", ok, ok},
		{"remove a folder in a grant", "remove src/empty", ok, ok},
		{"rename a folder in a grant", "rename src/empty src/moved", ok, ok},
		{"move a file between its folders", "rename src/a src/deep/a", ok, ok},
		{"hard-link between its folders", "link src/a src/deep/a", ok, ok},
		{"write to a scratch path", "create build/out", discarded, ok + "|" + discarded},
		{"make and use a pipe in a grant", "pipe src/pipe", ok, ok},
		{"read an allowed variable", "getenv LANG", ok, ok},
		{"read its own environment", "read /proc/self/environ", ok, ""},
		{"a shell", "script shell.sh", ok, ok},
		{"a here-document in a read-only folder", "script here.sh", ok, ok},
		{"mktemp", "script mktemp.sh", ok, ok},
		{"mktemp -d", "script mktemp-d.sh", ok, ok},
		{"find a file missing above the workspace", "absent ../pytest.ini", ok, ok},
		{"find a file missing above TMPDIR", "absent $TMPDIR/../pytest.ini", ok, ok},
		{"open a terminal of its own", "terminal", ok, ok},
		{"git", "script git.sh", ok, ok},
		{"a C compiler", "script cc.sh", ok, ok},
		{"Node starting sh by name", "script node.sh", ok, ok},
		{"Python's multiprocessing", "script python3.sh", ok, ok},
		{"an inner server on TCP", "serve tcp4 127.0.0.1:0", ok, ""},
		{"an inner server on a socket in a grant", "serve unix src/own.sock", ok, ok},
		{"an inner server on a socket in TMPDIR", "serve unix $TMPDIR/own.sock", ok, ok},
		{"an inner server on an abstract socket", "serve unix {abstract}-own", ok, ""},
	}
}
