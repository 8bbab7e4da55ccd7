package platform

import "syscall"

// Release returns the version and build of macOS, such as "14.7.1" and "23H222".
// Each is empty if it cannot be read, and on other systems.
func Release() (version, build string) {
	version, _ = syscall.Sysctl("kern.osproductversion")
	build, _ = syscall.Sysctl("kern.osversion")
	return version, build
}
