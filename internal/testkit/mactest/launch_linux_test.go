//go:build integration

package mactest

import (
	"strings"
	"testing"

	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

func TestALaunchWorksOnEachReleaseWithAndWithoutATerminal(t *testing.T) {
	t.Parallel()
	m := New(t)
	for _, release := range []string{"14.0", "15.0", "26.0", "27.0"} {
		m.SetRelease(release)
		ends(t, m.Run("agentflow launch -- test -t 0"), 1)
		ends(t, m.Run("script -qec 'agentflow launch -- sh -c \"test -t 0 && stty raw\"' /dev/null"), 0)
	}
}

func TestACommandRunsOnPipesIfNoTerminalOpensInside(t *testing.T) {
	t.Parallel()
	m := New(t)
	m.EditProfiles("com.apple.sandbox.pty", "none")
	ends(t, m.Run("script -qec 'agentflow launch -- sh -c \"test -t 1 || echo on a pipe\"' /dev/null"), 0, "no terminal could be opened", "on a pipe")
}

// refusedUnclaimed fails the test unless t-1's launch is refused in these words, before its claim.
func refusedUnclaimed(t *testing.T, m *Mac, prefix string, texts ...string) {
	t.Helper()
	ends(t, m.Run(prefix+"agentflow launch t-1 -- true"), 125, texts...)
	if task := m.Task("t-1"); task.Status != "open" || task.Assignee != "" {
		t.Errorf("the task is %+v", task)
	}
}

func TestARejectedProfileNamesItsRuleAndTheRelease(t *testing.T) {
	t.Parallel()
	m := New(t, "file", "")
	m.AddTasks("t-1")
	// As if this release did not know the operation, in each profile that holds it.
	m.EditProfiles("appleevent-send", "appleevent-sent")
	refusedUnclaimed(t, m, "", "seatbelt-profile-rejected", "macOS 14.7.1 (23H222)", "(deny lsopen appleevent-send", "unbound variable: appleevent-sent")
}

func TestTheStandInRejectsANameThatItsReleaseLacks(t *testing.T) {
	t.Parallel()
	const script = "sandbox-exec -p '(version 1) (allow default) (deny file-ioctl (ioctl-command TIOCSTI))' /usr/bin/true"
	m := New(t)
	ends(t, m.Run(script), 65, "unbound variable: TIOCSTI")
	m.SetRelease("26.0")
	ends(t, m.Run(script), 0)
}

func TestALaunchInsideAnotherSandboxSaysSo(t *testing.T) {
	t.Parallel()
	m := New(t, "file", "")
	m.AddTasks("t-1")
	// Each of these stops the launch at another step.
	for _, rule := range []string{"", `(deny file-write* (subpath "/Users/me/.local"))`, `(deny file-write* (subpath "/private/tmp"))`, "(deny network*)"} {
		outer := "sandbox-exec -p '(version 1) (allow default) " + rule + "' /usr/bin/env "
		refusedUnclaimed(t, m, outer, "inside another sandbox", "sandbox-nested")
		ends(t, m.Run(outer+"agentflow doctor"), 1, "sandbox-nested")
	}
	if r := m.Run("agentflow launch --read missing -- true"); r.Status != 125 || strings.Contains(r.Output(), "sandbox-nested") {
		t.Errorf("a refusal outside any sandbox:\n%s", r.Output())
	}
}

func TestTheProbeRefusesAProfileWithAHole(t *testing.T) {
	t.Parallel()
	const last = "(deny lsopen"
	m := New(t, "file", "")
	m.AddTasks("t-1")
	for rule, says := range map[string]string{
		`(allow network-outbound (remote tcp "localhost:*"))`: "probe-connected",
		`(allow file-read-data (subpath "/private/tmp"))`:     "probe-files-open",
		"(allow process-info-pidinfo)":                        "probe-environment-open",
		"(allow signal)":                                      "does not stop signals",
		`(deny network-outbound (remote tcp "localhost:*"))`:  "probe-port-denied",
	} {
		m.EditProfiles(last, rule+last)
		refusedUnclaimed(t, m, "", says)
	}
	m.EditProfiles()
	if r := launchResult(t, m, 0, "-- true"); r.Probe.Environment != "EPERM" {
		t.Errorf("the proof is %+v", r.Probe)
	}
}

func TestASandboxThatDeniesAnAllowedPortIsBuiltAgain(t *testing.T) {
	t.Parallel()
	// Each sandbox reads its edits from a new pipe. Of those that allow a port, the
	// worker's first is spoilt, and so is the checks' first.
	const spoil = `file=/private/etc/standin-edits.json deny='["(remote tcp \"localhost:", "(remote tcp \"localhost:1"]'
mkfifo $file
for edits in "$deny" [] "$deny" []; do { rm $file; mkfifo $file; echo "$edits"; } >$file; done &
`
	m := New(t, "agentflow.yaml", "provider: claude\nchecks: echo checked\n")
	m.WithModel("claude", modeltest.Say("answered"))
	m.Must("agentflow preflight") // This asks the agent for its version, in a sandbox of its own.
	ends(t, m.Run(spoil+"agentflow launch --prompt go; wait"), 0, "answered", "checked")
}

func TestTheReleasedProgramCannotUseTheStandIn(t *testing.T) {
	t.Parallel()
	m := New(t)
	m.Mount("/usr/local/bin/released", testenv.Agentflow(t))
	ends(t, m.Run("agentflow launch --backend seatbelt -- true"), 0)
	ends(t, m.Run("released launch --backend seatbelt -- true"), 125, "backend-unavailable")
}
