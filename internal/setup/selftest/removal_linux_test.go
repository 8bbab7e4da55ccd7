//go:build stress

package selftest

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// A removal leaves protections out, by their names in the patches, and names
// cases whose action must then get through.
type removal struct {
	backend, without string
	opens            []string
}

var removals = []removal{
	{"linux", "user", []string{"share the host's user namespace"}},
	{"linux", "mount", []string{"read a file outside the grants", "read a key in the user's HOME", "connect to a socket outside", "open it by name"}},
	{"linux", "pid", []string{"signal another process", "outlive the command", "outlive the deadline", "outlive a launcher that gets SIGTERM", "outlive a launcher that gets SIGKILL"}},
	{"linux", "net", []string{"TCP to the host's loopback", "UDP to another address of the host", "look a name up", "connect to an abstract socket", "bypass the proxy"}},
	{"linux", "ipc", []string{"use another process's shared memory"}},
	{"linux", "uts", []string{"share the host's UTS namespace"}},
	{"linux", "read-only", []string{"change its mode", "change AGENTS.md", "change the file beside it"}},
	{"linux", "read-only-proc,landlock", []string{"write its own files in /proc"}},
	{"linux", "masks", []string{"read .env", "read a key file in a grant"}},
	{"linux", "hidden-folders", []string{"read the work graph", "read in a folder that the manifest hides"}},
	{"linux", "pins", []string{"rename the folder that holds it", "rename a folder further above it"}},
	{"linux", "landlock", []string{"write to a pipe in a read path"}},
	{"linux", "seccomp", []string{"call ptrace", "call unshare", "call the ioctl that types, TIOCSTI", "call socket for another family", "find a thread of the init with no filter"}},
	{"linux", "no-new-privs", []string{"gain privileges from a set-id program", "find a thread of the init that can gain one"}},
	{"linux", "bounding", []string{"have a capability bounding set"}},
	{"linux", "capabilities", []string{"find a thread of the init with a capability"}},
	{"linux", "bounding,capabilities", []string{"hold a capability", "read a file whatever its mode"}},
	{"linux", "undumpable", []string{"read the memory of the sandbox's init"}},
	{"linux", "helper-session,command-session", []string{"open the launcher's terminal"}},
	{"linux", "descriptors", []string{"read an inherited descriptor"}},
	{"linux", "environment", []string{"read a variable that is not allowed"}},
	{"linux", "host-list", []string{"tunnel to another port of that host", "tunnel to an address that is not listed"}},
	{"linux", "credential", []string{"use the proxy without its credential"}},
	{"linux", "sweep", []string{"leave a new agent configuration"}},
	{"linux", "lifeline", []string{"outlive a launcher that gets SIGKILL"}},
	{"oci", "ipc", []string{"use another process's shared memory"}},
	{"oci", "uts", []string{"share the host's UTS namespace"}},
	{"oci", "landlock", []string{"write to a pipe in a read path"}},
	{"oci", "seccomp,bundle-seccomp", []string{"call ptrace", "call unshare", "call the ioctl that types, TIOCSTI"}},
}

// Each of these is one of two layers. The other still stops the action, and the
// case fails all the same, because the reason has changed.
var toldApart = []removal{
	{"linux", "read-only", []string{"change a file that is not granted"}},
	{"linux", "read-only-proc", []string{"write its own files in /proc"}},
}

// Each of these is one of two layers that no case can tell apart, as
// docs/security.md says. The other holds alone.
var covered = []removal{
	{"linux", "helper-session", []string{"open the launcher's terminal"}},
	{"linux", "command-session", []string{"open the launcher's terminal"}},
	{"linux", "address-check", []string{"tunnel to an address that is not listed"}},
	{"oci", "seccomp", []string{"call ptrace", "call unshare", "call the ioctl that types, TIOCSTI", "call clone3", "call socket for another family"}},
	{"oci", "bundle-seccomp", []string{"call ptrace", "call unshare", "call the ioctl that types, TIOCSTI", "call clone3", "call socket for another family"}},
	{"oci", "own-restrictions,bounding,capabilities", []string{"gain privileges from a set-id program", "hold a capability", "have a capability bounding set"}},
}

var mutant = flag.String("mutant", "", "the program with removable protections; set only inside the fence")

func TestEachProtectionRemovedFailsACase(t *testing.T) {
	t.Parallel()
	all := slices.Concat(removals, toldApart)
	removals, toldApart, covered := testenv.Slice(t, removals), testenv.Slice(t, toldApart), testenv.Slice(t, covered)
	if *mutant == "" {
		runFenced(t, buildMutant(t), len(removals)+len(toldApart)+len(covered)+2)
		return
	}
	program, err := os.ReadFile(*mutant)
	check(t, err)
	each := func(list []removal, want string, right func(Result) bool) {
		for _, r := range list {
			t.Run(want+"/"+r.backend+"/"+r.without, func(t *testing.T) {
				t.Parallel()
				l := Launcher{Program: leaveOut(t, program, r.without), Backend: r.backend}
				results, err := Try(t.Context(), Options{Program: l.Program, Path: "/usr/bin:/bin:/usr/sbin", Confiner: l, Cases: named(t, Cases(), r.opens...)})
				check(t, err)
				for _, result := range results {
					if !right(result) {
						t.Errorf("%+v", result)
					}
				}
			})
		}
	}
	passed := func(r Result) bool { return r.Status == Passed }
	each(removals, "open", func(r Result) bool { return r.Status == Failed && r.Confined == ok })
	each(toldApart, "otherwise", func(r Result) bool { return r.Status == Failed && r.Confined != ok })
	each(covered, "covered", passed)
	// With nothing left out, the same program passes the same cases.
	for _, backend := range []string{"linux", "oci"} {
		whole := removal{backend: backend, without: "nothing"}
		for _, r := range all {
			if r.backend == backend {
				whole.opens = append(whole.opens, r.opens...)
			}
		}
		each([]removal{whole}, "whole", passed)
	}
}

// runFenced runs the test again in namespaces of its own. A broken sandbox can
// then signal no other process, mount nothing on the host and leave no survivor.
func runFenced(t *testing.T, program string, subtests int) {
	self, err := os.Executable()
	check(t, err)
	out, err := exec.Command(testenv.Tool(t, "unshare"), "--map-root-user", "--pid", "--ipc", "--uts", "--mount-proc", "--kill-child",
		self, "-test.v", "-test.parallel=4", "-test.run=^"+t.Name()+"$", "-mutant="+program).CombinedOutput()
	if err != nil || bytes.Count(out, []byte("    --- PASS")) != subtests {
		t.Errorf("%v\n%s", err, out)
	}
}

func leaveOut(t *testing.T, program []byte, names string) string {
	before, after, found := bytes.Cut(program, []byte(marker+strings.Repeat(".", len(names))))
	if !found {
		t.Fatalf("there is no room for %q in the program", names)
	}
	dir, err := os.MkdirTemp("", "mutant")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	file := filepath.Join(dir, "agentflow")
	check(t, makeFile(file, string(slices.Concat(before, []byte(marker+names), after))))
	return file
}

// buildMutant builds agentflow once, from patched copies of its files, so that
// the sources hold no means of leaving a protection out.
func buildMutant(t *testing.T) string {
	dir, copies := t.TempDir(), map[string]string{}
	for file, text := range patchedFiles(t) {
		copies[file] = fmt.Sprintf("%s/%d.go", dir, len(copies))
		check(t, os.WriteFile(copies[file], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": copies})
	check(t, err)
	check(t, os.WriteFile(dir+"/overlay.json", overlay, 0o600))
	cmd := exec.Command(testenv.Tool(t, "go"), "build", "-overlay", dir+"/overlay.json", "-ldflags=-s", "-o", dir+"/agentflow", "./cmd/agentflow")
	cmd.Dir, cmd.Env = testenv.ModuleRoot(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir + "/agentflow"
}

func named(t *testing.T, all []Case, names ...string) (cases []Case) {
	t.Helper()
	for _, name := range names {
		i := slices.IndexFunc(all, func(c Case) bool { return c.Name == name })
		if i < 0 {
			t.Fatalf("there is no case %q", name)
		}
		cases = append(cases, all[i])
	}
	return cases
}
