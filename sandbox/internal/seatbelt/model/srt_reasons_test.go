//go:build integration

package model

// onlySrtAllows says why agentflow leaves out each of these.
var onlySrtAllows = [][2]string{
	{"Reading and running go by the job's grants.", "file-read*, process-exec"},
	{"These reach the Keychain.", `
		mach-lookup global-name com.apple.SecurityServer,
		mach-lookup global-name com.apple.securityd.xpc`},
	{"Launch Services lists the user's applications, and starts them outside the sandbox.", `
		mach-lookup global-name com.apple.coreservices.launchservicesd,
		mach-lookup global-name com.apple.lsd.mapdb`},
	{"These send messages to the user's other programs.", `
		distributed-notification-post,
		mach-lookup global-name com.apple.distributed_notifications@Uv3`},
	{"Fonts, sound and graphics are for programs with windows. Codex's base profile does without.", `
		mach-lookup global-name com.apple.FontObjectsServer,
		mach-lookup global-name com.apple.fonts,
		mach-lookup global-name com.apple.audio.systemsoundserver,
		iokit-open iokit-registry-entry-class IOSurfaceRootUserClient,
		iokit-open iokit-user-client-class IOSurfaceSendRight`},
	{"The properties include the machine's serial number.", "iokit-get-properties"},
	{"Every application's preferences would be readable. We name the domains.", "user-preference-read"},
	{"The names are shared with all of the user's processes. We name the prefixes.", "ipc-posix-sem, ipc-posix-shm"},
	{"These list the user's other processes.", `
		sysctl-read sysctl-name-prefix kern.proc.all,
		sysctl-read sysctl-name-prefix kern.proc.pgrp.`},
	{"This is for debuggers. The Linux sandbox has no ptrace either.", "mach-priv-task-port target same-sandbox"},
	{"Codex's base profile does without, and we know of no tool that needs them.", `
		sysctl-read sysctl-name kern.bootargs,
		sysctl-read sysctl-name kern.willshutdown,
		sysctl-read sysctl-name machdep.ptrauth_enabled,
		sysctl-read sysctl-name security.mac.lockdown_mode_state,
		system-socket require-all socket-domain AF_SYSTEM socket-protocol 2,
		file-ioctl literal /dev/random,
		file-ioctl literal /dev/urandom,
		file-write* subpath /dev/autofs_nowait`},
	{"These include UDP, which would reach a DNS server on the machine.", `
		network-bind local ip *:*,
		network-inbound local ip *:*,
		network-outbound remote ip localhost:*`},
	{"These open the user's own terminals. We allow only new ones.", `
		file-read* regex ^/dev/ttys,
		file-write* regex ^/dev/ttys`},
	{"We allow writing data to these devices, and no other change. The standard streams are links into /dev/fd.", `
		file-write* subpath /dev/dtracehelper,
		file-write* subpath /dev/null,
		file-write* subpath /dev/stderr,
		file-write* subpath /dev/stdout,
		file-write* subpath /dev/tty`},
	{"We allow the same with another filter.", `
		file-ioctl regex ^/dev/ttys,
		file-ioctl require-all literal /dev/null vnode-type CHARACTER-DEVICE,
		file-read-data require-all literal /dev/null vnode-type CHARACTER-DEVICE,
		file-write-data require-all literal /dev/null vnode-type CHARACTER-DEVICE`},
}

// onlyWeAllow says why agentflow adds each of these.
var onlyWeAllow = [][2]string{
	{"These are narrower forms of srt's rules.", `
		file-ioctl regex ^/dev/ttys[0-9]+$,
		file-write* require-all regex ^/dev/ttys[0-9]+$ extension com.apple.sandbox.pty,
		network-bind local tcp *:*,
		network-inbound local tcp *:*,
		network-outbound remote tcp localhost:*`},
	{"srt never denies mapping, so it need not allow it.", `
		file-map-executable subpath /System/Cryptexes/OS,
		file-map-executable subpath /System/Library,
		file-map-executable subpath /System/Volumes/Preboot/Cryptexes/OS,
		file-map-executable subpath /usr/lib`},
	{"Bash 3.2 needs these for here-documents when the current folder is read-only.", `
		file-write-data literal /private/var/tmp,
		file-write-create require-all regex ^/private/var/tmp/sh-thd-[0-9]+$ vnode-type REGULAR-FILE,
		file-write-data require-all regex ^/private/var/tmp/sh-thd-[0-9]+$ vnode-type REGULAR-FILE,
		file-write-unlink require-all regex ^/private/var/tmp/sh-thd-[0-9]+$ vnode-type REGULAR-FILE`},
	{"Codex's minimal profile has these. Process substitution writes to /dev/fd.", `
		file-write-data literal /dev/zero,
		file-write-data subpath /dev/fd`},
	{"LMDB locks with these, so Parcel needs them.", "ipc-sysv-sem"},
	{"File watchers need this.", "mach-lookup global-name com.apple.FSEvents"},
	{"Codex exits without these. srt confines an agent's commands, and we confine the agent too.", `
		mach-lookup global-name com.apple.cfprefsd.agent,
		mach-lookup global-name com.apple.cfprefsd.daemon,
		mach-lookup local-name com.apple.cfprefsd.agent`},
	{"same-sandbox is not known to include the process itself.", "process-info* target self, signal target self"},
	{"These are facts about the machine. srt lists most of hw. name by name.", `
		sysctl-read sysctl-name-prefix hw.,
		sysctl-read sysctl-name kern.boottime,
		sysctl-read sysctl-name sysctl.proc_native,
		sysctl-read sysctl-name sysctl.proc_translated`},
	{"Without these, `sysctl -n hw.ncpu` fails: https://github.com/openai/codex/issues/46656. They give no setting's value.", `
		sysctl-read sysctl-name sysctl.name2oid,
		sysctl-write sysctl-name sysctl.name2oid,
		sysctl-read sysctl-name-prefix sysctl.name.,
		sysctl-read sysctl-name-prefix sysctl.oidfmt.`},
	{"Go reads this when it listens.", "sysctl-read sysctl-name kern.ipc.somaxconn"},
	{"Python's process pools read this.", "sysctl-read sysctl-name kern.sysv.semmns"},
	{"Java needs this, and Codex allows it.", "sysctl-write sysctl-name kern.grade_cputype"},
	{"A worker reports over a unix socket. In srt they are an option.", "system-socket socket-domain AF_UNIX"},
}
