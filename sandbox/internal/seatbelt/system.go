package seatbelt

import "strconv"

func (w *writer) defaults() {
	w.denyAll("default")
	w.comment("What the default misses, or is not known to cover.")
	w.denyAll("process-info* file-map-executable file-link file-clone")
	w.denyIfDefined("nvram*", "")
	w.denyIfDefined("iokit-get-properties", "")
}

func (w *writer) processes() {
	w.comment("Processes see and signal only each other.")
	w.allowAll("process-fork")
	for _, op := range []string{"signal", "process-info*"} {
		w.allow(op, fixed("(target self)"), fixed("(target same-sandbox)"))
	}
}

// services allows what the C library and the language runtimes ask of the
// system. Sysctls go by name, because a blanket rule would give away the
// arguments and environment of the user's other processes.
func (w *writer) services() {
	w.comment("Facts about the machine.")
	w.allow("sysctl-read", named("sysctl-name-prefix", "hw. machdep.cpu. kern.proc.pid. kern.proc.pgrp.")...)
	w.allow("sysctl-read", named("sysctl-name", `
		kern.argmax kern.boottime kern.hostname kern.ipc.somaxconn kern.maxfiles kern.maxfilesperproc
		kern.maxproc kern.ngroups kern.osproductversion kern.osrelease kern.ostype kern.osvariant_status
		kern.osversion kern.secure_kernel kern.tcsm_available kern.tcsm_enable kern.usrstack64 kern.version
		sysctl.proc_cputype sysctl.proc_native sysctl.proc_translated vm.loadavg`)...)
	w.comment("V8 and Java set these for their own process.")
	w.allow("sysctl-write", named("sysctl-name", "kern.tcsm_enable kern.grade_cputype")...)
	w.comment("Python's locks, user and group names, logging and file watching.")
	w.allowAll("ipc-posix-sem")
	w.allow("mach-lookup", named("global-name", `
		com.apple.system.opendirectoryd.libinfo com.apple.system.opendirectoryd.membership
		com.apple.bsd.dirhelper com.apple.logd com.apple.system.logger
		com.apple.system.notification_center com.apple.FSEvents`)...)
}

// devices comes after the view, so that a readable root does not expose the
// user's terminals. /dev/tty is never one of them: the supervisor starts a new
// session, so a process can control only a terminal that was opened inside.
func (w *writer) devices() {
	const use = "file-read* file-test-existence file-write-data file-ioctl"
	w.comment("Devices: only these, and the terminals that the sandbox itself opens.")
	w.deny(allOps, fixed(`(subpath "/dev")`))
	w.allow(statOps, named("literal", "/dev /dev/stdin /dev/stdout /dev/stderr")...)
	w.allow("file-read* file-test-existence", named("literal", "/dev/random /dev/urandom")...)
	w.allow(use, named("literal", "/dev/null /dev/zero /dev/tty /dev/dtracehelper")...)
	w.allow("file-read* file-test-existence file-write-data", fixed(`(subpath "/dev/fd")`))
	w.allowAll("pseudo-tty")
	w.allow("file-read* file-test-existence file-write* file-ioctl",
		fixed(`(literal "/dev/ptmx")`),
		fixed(`(require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty"))`))
}

func (w *writer) network(sockets []string, ports []int) {
	w.comment("Beyond its own unix sockets, a process reaches only the launcher.")
	w.allow("system-socket", fixed("(socket-domain AF_UNIX)"))
	targets := wrapEach("remote unix-socket", w.paths("path-literal", sockets))
	for _, port := range ports {
		targets = append(targets, fixed(`(remote tcp "localhost:`+strconv.Itoa(port)+`")`))
	}
	w.allow("network-outbound", targets...)
}

// launchdJobs matches the folders whose files launchd runs.
const launchdJobs = `^(/Users/[^/]+)?/Library/Launch(Agents|Daemons)(/.*)?$`

// waysOut denies by name the known ways to have something done outside the
// sandbox. Coming last, these hold whatever the view grants.
func (w *writer) waysOut() {
	w.comment("Ways out: starting or scripting programs, and posing as a service.")
	w.denyAll("lsopen appleevent-send job-creation mach-register")
	w.deny("file-write* file-write-create", fixed(`(regex #"`+launchdJobs+`")`))
	w.comment("Ways out: Launch Services, Apple events, the pasteboard, the keychain, DNS and certificate checks.")
	w.deny("mach-lookup", named("global-name", `
		com.apple.coreservices.launchservicesd com.apple.coreservices.appleevents
		com.apple.SecurityServer com.apple.secd com.apple.security.keychaind com.apple.security.agent
		com.apple.dnssd.service com.apple.TrustEvaluationAgent`)...)
	w.deny("mach-lookup", named("global-name-prefix", "com.apple.lsd. com.apple.pasteboard. com.apple.securityd com.apple.trustd")...)
	w.deny("mach-lookup", fixed(`(xpc-service-name-prefix "")`))
	w.comment("Ways out: the resolver's socket, and launchd's, which carry ssh-agent.")
	w.deny("network-outbound",
		fixed(`(remote unix-socket (path-literal "/private/var/run/mDNSResponder"))`),
		fixed(`(remote unix-socket (regex #"^/private/(tmp|var/run)/com\.apple\.launchd\.[^/]+/Listeners$"))`))
	w.comment("Ways out: other processes' arguments, typing into a terminal, and changing a file opened for reading.")
	w.deny("sysctl-read", fixed(`(sysctl-name-prefix "kern.procargs")`))
	w.deny("file-ioctl", fixed("(ioctl-command TIOCSTI)"))
	w.denyIfDefined("system-fcntl", "(fcntl-command 80 110)")
}
