package testenv

import "os"

// Runtimes returns the OCI runtimes that must work on this machine.
func Runtimes() []string {
	if MixedCgroups() {
		return []string{"runc", "runsc"}
	}
	return []string{"runc", "crun", "runsc"}
}

// MixedCgroups reports whether cgroups v1 and v2 are both mounted. crun refuses to run then.
func MixedCgroups() bool {
	_, err := os.Stat("/sys/fs/cgroup/unified/cgroup.procs")
	return err == nil
}
