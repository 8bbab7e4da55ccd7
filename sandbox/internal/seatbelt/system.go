package seatbelt

import "strconv"

// defaults denies everything. (version 1) allows some operations whatever the default is, and only
// a deny with the operation's exact name overrides that: fs-snapshot* does not cover
// fs-snapshot-mount.
//
// Of those operations, file-test-existence stays allowed. Denying it would turn "no such file" into
// EPERM, which stops tools that look for settings in parent folders.
func (w *writer) defaults() {
	w.denyAll("default")
	w.comment("What the default misses.")
	w.denyAll("process-info* file-map-executable file-link file-clone")
	w.denyAll("nvram* iokit-get-properties fs-quota* fs-snapshot-mount")
	w.denyIfDefined("file-graft", "")
	w.denyIfDefined("file-ungraft", "")
}

func (w *writer) processes() {
	w.comment("Processes see and signal only each other.")
	w.allowAll("process-fork")
	for _, op := range []string{"signal", "process-info*"} {
		w.allowEach(op, fixed("(target self)"), fixed("(target same-sandbox)"))
	}
}

func (w *writer) network(sockets []string, ports []int) {
	w.comment("Beyond its own unix sockets, a process reaches only the launcher.")
	w.allowEach("system-socket", fixed("(socket-domain AF_UNIX)"))
	w.allowEach("network-outbound", wrapEach("remote unix-socket", w.paths("path-literal", sockets))...)
	for _, port := range ports {
		w.allowEach("network-outbound", fixed(`(remote tcp "localhost:`+strconv.Itoa(port)+`")`))
	}
}

// localServers allows listening on TCP and connecting to this machine. These are the three rules
// that srt uses, limited to TCP.
//
// Listening cannot be limited to loopback, since "localhost" matches every address of the machine.
// "*" adds the mapped address that Java binds, ::ffff:127.0.0.1. Connecting is filtered on the
// remote end, because a local filter would admit every destination.
func (w *writer) localServers() {
	w.comment("Listening on TCP, and connecting to any TCP port of this machine.")
	w.allowEach("network-bind", fixed(`(local tcp "*:*")`))
	w.allowEach("network-inbound", fixed(`(local tcp "*:*")`))
	w.allowEach("network-outbound", fixed(`(remote tcp "localhost:*")`))
}

// launchdJobs matches the folders whose files launchd runs.
const launchdJobs = `^(/Users/[^/]+)?/Library/Launch(Agents|Daemons)(/.*)?$`

// denyEscapes denies by name the known ways to have something done outside the sandbox. These rules
// come after the view's, so they hold whatever the view grants.
func (w *writer) denyEscapes() {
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
	w.comment("Ways out: other processes' arguments, and changing a file opened for reading.")
	w.deny("sysctl-read", fixed(`(sysctl-name-prefix "kern.procargs")`))
	w.denyIfDefined("system-fcntl", "(fcntl-command 80 110)")
}
