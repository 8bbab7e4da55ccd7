package seatbelt

// sysctls allows reading system settings. Each is listed by name, because a blanket rule would
// reveal the arguments and environment of the user's other processes.
func (w *writer) sysctls() {
	w.comment("Facts about the machine.")
	w.allowEach("sysctl-read", named("sysctl-name-prefix", "hw. machdep.cpu.")...)
	w.allowEach("sysctl-read", named("sysctl-name", `
		kern.argmax kern.boottime kern.hostname kern.ipc.somaxconn kern.maxfiles kern.maxfilesperproc
		kern.maxproc kern.ngroups kern.osproductversion kern.osrelease kern.ostype kern.osvariant_status
		kern.osversion kern.secure_kernel kern.tcsm_available kern.tcsm_enable kern.usrstack64 kern.version
		sysctl.proc_cputype sysctl.proc_native sysctl.proc_translated vm.loadavg`)...)
	w.comment("The sysctl program asks for a setting's number, name and type before its value.")
	w.allowEach("sysctl-read sysctl-write", named("sysctl-name", "sysctl.name2oid")...)
	w.allowEach("sysctl-read", named("sysctl-name-prefix", "sysctl.name. sysctl.oidfmt.")...)
	w.comment("Python's process pools ask how many semaphores there may be.")
	w.allowEach("sysctl-read", named("sysctl-name", "kern.sysv.semmns")...)
	w.comment("Node and Go list the network interfaces.")
	w.allowEach("sysctl-read", named("sysctl-name-prefix", "net.routetable.")...)
	w.comment("psutil and Java look up a process by number. No filter limits this to the sandbox's own.")
	w.allowEach("sysctl-read", named("sysctl-name-prefix", "kern.proc.pid.")...)
	w.comment("V8 and Java set these for their own process.")
	w.allowEach("sysctl-write", named("sysctl-name", "kern.tcsm_enable kern.grade_cputype")...)
}

// services allows what the C library and the language runtimes ask of the system.
func (w *writer) services() {
	w.comment("User and group names, logging, notifications and file watching.")
	w.allowEach("mach-lookup", named("global-name", `
		com.apple.system.opendirectoryd.libinfo com.apple.system.opendirectoryd.membership
		com.apple.bsd.dirhelper com.apple.logd com.apple.system.logger
		com.apple.system.notification_center com.apple.FSEvents`)...)
	w.allowEach("ipc-posix-shm-read*", named("ipc-posix-name", "apple.shm.notification_center")...)
	w.comment("Hearing of sleep, and keeping the machine awake.")
	w.allowEach("iokit-open", named("iokit-registry-entry-class", "RootDomainUserClient")...)
	w.allowEach("mach-lookup", named("global-name", "com.apple.PowerManagement.control")...)
}

// ipc allows semaphores and shared memory. Their names are shared with all of
// the user's processes, so only the prefixes of common libraries are allowed.
func (w *writer) ipc() {
	w.comment("The semaphores of Python's multiprocessing, joblib and LMDB.")
	w.allowEach("ipc-posix-sem", named("ipc-posix-name-prefix", "/mp- /loky- /MDB")...)
	w.comment("The shared memory of Python's multiprocessing, PyTorch and OpenMP.")
	w.allowEach("ipc-posix-shm", named("ipc-posix-name-prefix", "/psm_ /torch_ /__KMP_REGISTERED_LIB_")...)
	w.comment("Newer LMDB locks with System V semaphores, which have no name to filter on.")
	w.allowAll("ipc-sysv-sem")
}

// preferences lets a process read domains through the preferences service.
// The service reads files for its callers, so the domain filter is what keeps
// other applications' preferences hidden.
func (w *writer) preferences(domains []string) {
	if len(domains) == 0 {
		return
	}
	w.comment("Reading these preference domains.")
	w.allowEach("mach-lookup", named("global-name", "com.apple.cfprefsd.agent com.apple.cfprefsd.daemon")...)
	w.allowEach("mach-lookup", named("local-name", "com.apple.cfprefsd.agent")...)
	w.allowEach("ipc-posix-shm-read*", named("ipc-posix-name-prefix", "apple.cfprefs.")...)
	for _, domain := range domains {
		w.allowEach("user-preference-read", named("preference-domain", domain)...)
	}
}

// certificates allows the service that verifies certificates. Call it after denyEscapes, which
// denies all of trustd's names.
func (w *writer) certificates() {
	w.comment("Go and others have the system verify certificates.")
	w.allowEach("mach-lookup", named("global-name", "com.apple.trustd.agent")...)
}
