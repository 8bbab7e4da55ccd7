package selftest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// A patch rewrites every match in a package's Linux files, of which there must be one.
type patch struct{ pkg, pattern, replacement string }

func replace(pkg, text, replacement string) patch {
	return patch{pkg, regexp.QuoteMeta(text), replacement}
}

// first makes a function start with code if a protection is left out.
func first(pkg, function, protection, code string) patch {
	return patch{pkg, `(?m)^func (\([^)]*\) )?` + function + `\(.*?\{( |$)`, fmt.Sprintf("${0} if without.Is(%q) { %s };", protection, code)}
}

func patches() []patch {
	const confine, bundle, reexec = "sandbox/internal/confine", "sandbox/internal/bundle", "internal/base/reexec"
	all := []patch{
		// The probe would refuse some of these launches, and no case would be tried.
		{"sandbox/internal/probe", `(?m)^func Judge\(.*?\{( |$)`, `${0} if !without.Is("nothing") { return Blocked, "" };`},

		first(reexec, "Start", "user", "attr.UidMappings, attr.GidMappings, attr.AmbientCaps = nil, nil, nil"),
		// Landlock's rules name folders that only the new root has.
		first(confine, "startRoot", "mount", "return nil, nil"),
		first(confine, "finish", "mount", "return nil"),
		first(confine, "restrictFiles", "mount", "return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)"),
		replace(confine, "os.Getpid() != 1", `$0 && !without.Is("pid")`),
		replace(confine, "unix.Kill(-1,", "without.Kill(-1,"),
		first(confine, "proc", "pid", `m, err := clone(unix.AT_FDCWD, "/proc", readOnly); return errors.Join(err, b.place(m, "/proc", true))`),
		first(confine, "raiseLoopback", "net", "return nil"),
		// The allowed port is the canary's own, and taken.
		first(confine, "listen", "net", "ports = make([]int, len(ports))"),
		first(confine, "openGateway", "net", "f, err := socket(unix.AF_INET, unix.SOCK_DGRAM, 0); return []*os.File{f}, err"),

		first(confine, "prepare", "read-only", "s.Writable = true"),
		replace(confine, "readOnly|unix.MOUNT_ATTR_NOEXEC", `without.Unless[int](readOnly, "read-only-proc")|unix.MOUNT_ATTR_NOEXEC`),
		first(confine, "step", "masks", "if s.Kind == mounts.Mask { return nil }"),
		first(confine, "step", "hidden-folders", "if s.Kind == mounts.Memory && !s.Make { return nil }"),
		// The watch would put back what these leave out.
		first("launcher", "addWatch", "masks", "return"),
		first("launcher", "addWatch", "hidden-folders", "return"),
		first("sandbox", "watchGuards", "mount", "return nil, func() {}, nil"),
		first(confine, "step", "pins", "if s.Kind == mounts.Pin { return nil }"),

		first(confine, "restrictFiles", "landlock", "return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)"),
		first(confine, "filterSystemCalls", "seccomp", "return nil"),
		// Landlock sets it. A filter can do without, while the init has its capabilities.
		first(confine, "restrictFiles", "no-new-privs", "return filterSystemCalls()"),
		first(confine, "filterSystemCalls", "no-new-privs", "if without.Again() { return nil }"),
		first(confine, "restrictFiles", "own-restrictions", "return nil"),
		replace(confine, "held != 0", `$0 && !without.Is("bounding")`),
		replace(confine, "unix.SYS_CAPSET", `map[bool]uintptr{false: $0, true: unix.SYS_GETPID}[without.Is("capabilities")]`),
		replace(confine, "unix.PR_SET_DUMPABLE, 0,", `unix.PR_SET_DUMPABLE, 1-without.Unless(uintptr(1), "undumpable"),`),
		replace(bundle, "seccomp(),", `without.Unless(seccomp(), "bundle-seccomp"),`),
		replace(bundle, "addLimits(&spec, c)", `$0; for i := len(spec.Linux.Namespaces) - 1; i >= 0; i-- {
			if all := spec.Linux.Namespaces; without.Is(string(all[i].Type)) { spec.Linux.Namespaces = append(all[:i], all[i+1:]...) } }`),

		replace(reexec, "attr.Setsid = true", `attr.Setsid = !without.Is("helper-session")`),
		replace(confine, "Setsid: true", `Setsid: !without.Is("command-session")`),
		first(confine, "closeOnExec", "descriptors", "return nil"),
		first("preflight/internal/facts", "environment", "environment", "allowed = append(os.Environ(), allowed...)"),
		first("internal/network/hosts", "Allows", "host-list", "return true"),
		first("internal/network/hosts", "AllowsAddress", "address-check", "return true"),
		first("internal/network/proxy", "authenticate", "credential", "return true"),
		first("internal/workspace", "remove", "sweep", "return nil"),
		first("sandbox/internal/owner", "end", "lifeline", "time.Sleep(time.Hour)"),
		first(confine, "killAll", "lifeline", "time.Sleep(time.Hour)"),
	}
	for name, flag := range map[string]string{"user": "USER", "mount": "NS", "pid": "PID", "net": "NET", "ipc": "IPC", "uts": "UTS"} {
		all = append(all, first(reexec, "Start", name, "attr.Cloneflags &^= syscall.CLONE_NEW"+flag))
	}
	return all
}

// The mutation run is in the stress tier. This test notices much sooner that a protection has moved.
func TestEveryPatchStillMatches(t *testing.T) { patchedFiles(t) }

// patchedFiles returns the new text of each file that the patches change. It fails
// the test if a patch matches nothing.
func patchedFiles(t *testing.T) map[string]string {
	changed := map[string]string{}
	for _, p := range patches() {
		files, _ := filepath.Glob(filepath.Join(testenv.ModuleRoot(), p.pkg, "*.go"))
		pattern, matched := regexp.MustCompile(p.pattern), false
		for _, file := range files {
			source, err := os.ReadFile(file)
			check(t, err)
			text, seen := changed[file]
			if !seen {
				text = regexp.MustCompile(`(?m)^package \w+$`).ReplaceAllString(string(source), `$0; import "agentflow/internal/setup/selftest/testdata/without"`)
			}
			if !strings.HasSuffix(file, "_test.go") && !strings.HasSuffix(file, "_darwin.go") && pattern.MatchString(text) {
				changed[file], matched = pattern.ReplaceAllString(text, p.replacement), true
			}
		}
		if !matched {
			t.Fatalf("nothing in %s matches %s any more; move the patch to where that protection is now", p.pkg, p.pattern)
		}
	}
	return changed
}

// marker starts the list in package without.
const marker = "protections left out:"

func TestTheReleaseCannotLeaveAnythingOut(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(testenv.Agentflow(t))
	check(t, err)
	if bytes.Contains(program, []byte(marker)) || bytes.Contains(program, []byte("testdata/without")) {
		t.Error("the released program holds package without")
	}
}
