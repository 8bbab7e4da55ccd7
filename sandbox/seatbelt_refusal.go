package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/platform"
	"agentflow/sandbox/internal/seatbelt"
)

// statusBadProfile is how sandbox-exec exits if it cannot compile a profile.
const statusBadProfile = 65

// tryProfile runs a program that does nothing under a profile. It returns the
// exit status, and the first line that sandbox-exec printed.
func tryProfile(p seatbelt.Profile) (status int, output string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	argv := p.Command([]string{"/usr/bin/true"})
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = "/", []string{}
	out, _ := cmd.CombinedOutput() // The status says how it failed.
	output, _, _ = strings.Cut(strings.TrimSpace(string(out)), "\n")
	return cmd.ProcessState.ExitCode(), output
}

// CheckNotNested returns the finding "sandbox-nested" if this process is inside
// a macOS sandbox, where no other can be opened. It starts a process to find out,
// so call it to explain a failure. On other systems it returns nil.
func CheckNotNested() error {
	if Native() != Seatbelt {
		return nil
	}
	if _, output := tryProfile(seatbelt.Profile{Text: "(version 1)\n(allow default)\n"}); strings.Contains(output, "sandbox_apply") {
		return finding.Finding{
			Code: finding.SandboxNested, Problem: "agentflow is running inside another sandbox, and macOS cannot put one inside another",
			Next: "run it from a terminal; if an agent runs it, let that agent run agentflow outside its own sandbox",
		}
	}
	return nil
}

// checkCompiles returns a finding if this macOS rejects the profile, and names the rejected rule if
// it can. Retrying without the rule would be unsafe, since the rule may be a deny.
func checkCompiles(p seatbelt.Profile) error {
	status, output := tryProfile(p)
	if status != statusBadProfile {
		return nil
	}
	version, build := platform.Release()
	what := "the sandbox's profile"
	if rule, found := p.Culprit(func(trial seatbelt.Profile) bool {
		status, _ := tryProfile(trial)
		return status != statusBadProfile
	}); found {
		what = "the sandbox's rule " + rule
	}
	return finding.Finding{
		Code:    finding.SeatbeltProfileRejected,
		Problem: fmt.Sprintf("macOS %s (%s) rejects %s: %s", cmp.Or(version, "of unknown version"), build, what, output),
		Next:    "use macOS 14 or later and the newest agentflow; if you do, report this message as a fault in agentflow",
	}
}
