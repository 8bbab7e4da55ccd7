//go:build integration

package model

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/sandbox/internal/seatbelt"
)

// srtScript prints the command that srt would run on a Mac, with the options
// that match ours: terminals, local servers and certificate checks.
const srtScript = `
const {wrapCommandWithSandboxMacOS} = await import(process.argv[1] + "/macos-sandbox-utils.js");
const {getDefaultWritePaths} = await import(process.argv[1] + "/sandbox-utils.js");
process.stdout.write(wrapCommandWithSandboxMacOS({
	command: "true", binShell: "sh", needsNetworkRestriction: true,
	allowPty: true, allowLocalBinding: true, enableWeakerNetworkIsolation: true,
	writeConfig: {allowOnly: getDefaultWritePaths().filter(p => p.startsWith("/dev/"))},
}));`

func srtProfile(t *testing.T) string {
	cli, err := filepath.EvalSymlinks(testenv.Tool(t, "srt"))
	testenv.Check(t, err)
	node := exec.Command(testenv.Tool(t, "node"), "--input-type=module", "-e", srtScript, filepath.Join(filepath.Dir(cli), "sandbox"))
	node.Stderr = t.Output()
	command, err := node.Output()
	testenv.Check(t, err)
	// The command is only split into words. It is not run.
	words, err := exec.Command("sh", "-c", `printf '%s\0' `+string(command)).Output()
	testenv.Check(t, err)
	_, rest, found := strings.Cut(string(words), "/usr/bin/sandbox-exec\x00-p\x00")
	if !found {
		t.Fatalf("srt's command has no profile: %s", command)
	}
	profile, _, _ := strings.Cut(rest, "\x00")
	return profile
}

// An allowance is one operation with one filter of an allow rule, or with none.
type allowance struct{ op, filter, value string }

func (a allowance) String() string { return strings.TrimSpace(a.op + " " + a.filter + " " + a.value) }

// flatten writes nodes as words, without parentheses or quotes.
func flatten(nodes []node) string {
	var words []string
	for _, n := range nodes {
		words = append(words, n.text+flatten(n.items))
	}
	return strings.Join(words, " ")
}

func allowances(forms []node) (all []allowance) {
	for _, n := range forms {
		head, args := n.form()
		if head != "allow" {
			all = append(all, allowances(args)...)
			continue
		}
		args = slices.DeleteFunc(slices.Clone(args), isMessage)
		ops := slices.DeleteFunc(slices.Clone(args), func(a node) bool { return a.kind != symbolNode })
		for _, op := range ops {
			if len(ops) == len(args) {
				all = append(all, allowance{op: op.text})
			}
			for _, f := range args[len(ops):] {
				filter, value := f.form()
				all = append(all, allowance{op.text, filter, flatten(value)})
			}
		}
	}
	return all
}

// covers reports whether a plainly allows all that b does.
func (a allowance) covers(b allowance) bool {
	sameOp := a.op == b.op
	for op := operations()[b.op]; op != nil; op = op.parent {
		sameOp = sameOp || op == operations()[a.op]
	}
	kind, isPrefix := strings.CutSuffix(a.filter, "-prefix")
	switch {
	case !sameOp:
		return false
	case a.filter == "", a.filter == b.filter && a.value == b.value:
		return true
	case a.filter == "subpath" && b.filter == "literal":
		return a.value == b.value
	}
	return isPrefix && kind == strings.TrimSuffix(b.filter, "-prefix") && strings.HasPrefix(b.value, a.value)
}

// disagreements compares what only one profile allows with the reasons for it.
// Each reason is followed by its allowances, separated by commas.
func disagreements(one, other []allowance, reasons [][2]string) (problems []string) {
	only := map[string]bool{}
	for _, a := range one {
		if !slices.ContainsFunc(other, func(b allowance) bool { return b.covers(a) }) {
			only[a.String()] = true
		}
	}
	for _, reason := range reasons {
		for listed := range strings.SplitSeq(reason[1], ",") {
			listed = strings.TrimSpace(listed)
			if !only[listed] {
				problems = append(problems, "a stale reason: "+listed)
			}
			delete(only, listed)
		}
	}
	for a := range only {
		problems = append(problems, "no reason: "+a)
	}
	slices.Sort(problems)
	return problems
}

func TestEachDifferenceFromSrtHasAReason(t *testing.T) {
	text, _ := rendered(t, seatbelt.Config{LocalServers: true, Certificates: true, Preferences: []string{"com.example"}})
	ours, srt := allowances(read(t, text)), allowances(read(t, srtProfile(t)))
	for _, problem := range disagreements(srt, ours, onlySrtAllows) {
		t.Errorf("of what only srt allows, %s", problem)
	}
	for _, problem := range disagreements(ours, srt, onlyWeAllow) {
		t.Errorf("of what only agentflow allows, %s", problem)
	}
}

func TestDisagreementsAreFound(t *testing.T) {
	one := allowances(read(t, `(allow sysctl-read (sysctl-name "hw.ncpu") (sysctl-name "kern.a") (sysctl-name-prefix "vm."))
		(begin (allow ipc-posix-sem-open lsopen))(deny pseudo-tty)`))
	other := allowances(read(t, `(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name "vm."))(allow ipc-posix-sem)`))
	got := disagreements(one, other, [][2]string{{"a reason", "sysctl-read sysctl-name kern.a, pseudo-tty"}})
	want := []string{"a stale reason: pseudo-tty", "no reason: lsopen", "no reason: sysctl-read sysctl-name-prefix vm."}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
