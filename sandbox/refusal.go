package sandbox

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/confine"
)

const (
	inContainer = "in Docker or Podman, start the container with --security-opt seccomp=unconfined " +
		"--security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	onUbuntu = "on Ubuntu 24.04 and later, give agentflow an AppArmor profile that allows userns (see docs/install.md)"
)

// refusal turns an error from building a sandbox into a finding with the cause and the fix. sysctl
// reads a setting of the host's kernel.
func refusal(err error, sysctl func(name string) string) error {
	if _, explained := errors.AsType[finding.Finding](err); explained {
		return err
	}
	if _, explained := errors.AsType[finding.List](err); explained {
		return err
	}
	f := finding.Finding{
		Code: finding.SandboxFailed, Problem: "the sandbox could not be set up: " + err.Error(),
		Next: "remove that cause; nothing runs unconfined",
	}
	failure, _ := errors.AsType[confine.Failure](err)
	denied := failure.Errno == syscall.EPERM || failure.Errno == syscall.EACCES
	early := failure.Stage == confine.StageNamespaces || failure.Stage == confine.StageRoot || failure.Stage == confine.StageNetwork
	set := func(code, problem, next string) {
		f = finding.Finding{Code: code, Problem: problem + " (" + err.Error() + ")", Next: next}
	}
	switch {
	case failure.Stage == confine.StageRuntime:
		set(finding.RuntimeFailed, "the OCI runtime could not start the container",
			"name a runtime that works with --runtime (see docs/oci.md), or leave out --backend")
	case failure.Stage == confine.StageImage:
		set(finding.ImageUnsafe, "the image has an account file that is unsafe for the OCI runtime to read",
			"use another image, and tell its publisher")
	case failure.Stage == confine.StageLandlock, failure.Stage == confine.StageSeccomp, failure.Errno == syscall.ENOSYS:
		set(finding.KernelUnsupported, "this kernel lacks a mechanism that the sandbox needs",
			"use Linux 5.19 or later with seccomp, and with landlock in its lsm= boot parameter")
	case failure.Stage == confine.StageProc && denied:
		set(finding.ProcRefused, "a new /proc cannot be mounted, as in a container that masks parts of its own", inContainer)
	case early && denied && sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		set(finding.UserNSRefused, "AppArmor restricts user namespaces on this host", onUbuntu)
	case early && denied && sysctl("kernel/unprivileged_userns_clone") == "0":
		set(finding.UserNSRefused, "user namespaces are switched off on this host", "run as root: sysctl kernel.unprivileged_userns_clone=1")
	case early && denied:
		set(finding.UserNSRefused, "user namespaces are refused here, by a container, another sandbox or AppArmor", inContainer+"; "+onUbuntu)
	case early && failure.Errno == syscall.ENOSPC:
		set(finding.UserNSRefused, "the limit on namespaces is zero or used up", "raise the sysctls user.max_user_namespaces and user.max_net_namespaces")
	}
	return f
}

func hostSysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name) // A setting that is absent explains nothing.
	return strings.TrimSpace(string(value))
}
