package selftest

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// installs puts a folder of the user's own first on PATH, and returns it.
func (u *user) installs(t *testing.T, folder string) string {
	bin := u.dir + "-tools/" + folder
	check(t, os.MkdirAll(bin, 0o755))
	t.Cleanup(func() { _ = os.RemoveAll(u.dir + "-tools") })
	u.path = bin + ":" + u.path
	return bin
}

// Every tool here has a private word in its path and in what it prints. selfTest
// fails if the report holds that word.
func TestAnAgentThatFailsMakesTheReportNotOKAndLeaksNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	bin := u.installs(t, "Cellar/bin")
	for name, script := range map[string]string{
		// It claims to have finished, and has asked no model.
		"claude": `case "$*" in *--version*) echo "9.0.0-` + private + ` (Claude Code)";;
			*) echo '{"type":"result","subtype":"success","is_error":false,"terminal_reason":"completed","result":"` + private + `"}';; esac`,
		"codex":   `echo "$0 is out of order"; exit 3`,
		"git":     `[ "$1" != --version ] || exec echo "git version 2.50.1.` + private + `"; PATH=/usr/local/bin:/usr/bin exec git "$@"`,
		"python3": `echo "$0"; exit 1`,
	} {
		check(t, makeFile(bin+"/"+name, "#!/bin/sh\n"+script+"\n"))
	}
	r, stderr := u.selfTest(t)
	want := []Agent{
		{Name: "claude", Status: Failed, Version: "9.0.0", Why: "it ended without the mock's answer"},
		{Name: "codex", Status: Failed, Why: "the launch was refused", Findings: []string{"provider-unrunnable"}},
		{Name: "copilot", Status: NotTried, Why: "not installed"},
	}
	if r.OK || r.Failed != 0 || !reflect.DeepEqual(r.Agents, want) || !strings.Contains(stderr, bin+"/codex is out of order") {
		t.Errorf("ok %v, %d failed, agents %+v\n%s", r.OK, r.Failed, r.Agents, stderr)
	}
	if m := r.Machine; m.Git != (Tool{"Homebrew", "2.50.1"}) || m.Python != (Tool{Kind: "Homebrew"}) {
		t.Errorf("%+v", m)
	}
	if i := slices.IndexFunc(r.Cases, func(c Result) bool { return c.Name == "Python's multiprocessing" }); r.Cases[i].Status != NotTried {
		t.Errorf("%+v", r.Cases[i])
	}
}

// selfTest runs the command, and requires of every run that its JSON can be
// published, that its status agrees with it, and that it leaves nothing behind.
func (u user) selfTest(t *testing.T, flags ...string) (r Report, stderr string) {
	t.Helper()
	var said bytes.Buffer
	cmd := u.command(t, append(flags, "--json")...)
	cmd.Stderr = &said
	out, _ := cmd.Output()
	if err := json.Unmarshal(out, &r); err != nil {
		t.Fatalf("%v: %s%s", err, out, &said)
	}
	if status := cmd.ProcessState.ExitCode(); status != map[bool]int{true: 0, false: 1}[r.OK] {
		t.Errorf("status %d, and ok is %v", status, r.OK)
	}
	// Names of cases and the platform hold the only slashes.
	rest := strings.NewReplacer(r.Machine.Platform, "", ".git/config", "", "/proc", "").Replace(string(out))
	if leak := regexp.MustCompile(`.*(/|` + private + `|agentflow-self-test|127\.0\.0).*`).FindString(rest); leak != "" {
		t.Errorf("the JSON holds %s", leak)
	}
	u.leftNothing(t)
	return r, said.String()
}
