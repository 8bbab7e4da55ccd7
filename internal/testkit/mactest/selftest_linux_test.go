//go:build integration

package mactest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/setup/selftest"
)

func selfTestReport(t *testing.T, m *Mac, status int) (report selftest.Report, text string) {
	t.Helper()
	r := m.Run("agentflow doctor --self-test --json")
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
		t.Fatalf("%v:\n%s", err, r.Output())
	}
	if r.Status != status || report.OK != (status == 0) {
		t.Errorf("status %d, ok %v, agents %+v\n%s", r.Status, report.OK, report.Agents, r.Stderr)
	}
	return report, r.Stdout
}

func TestTheSelfTestPassesAndItsReportNamesNothingPrivate(t *testing.T) {
	t.Parallel()
	const marker = "marker"
	const home = "/Users/" + marker + "-home"
	m := New(t,
		home+"/", "", "/private/etc/passwd", "root:*:0:0::/var/root:/bin/sh\n"+marker+"-user:*:501:20::"+home+":/bin/bash\n",
		// This git has the marker in its path and in its version, and is denied things that have it too.
		"/opt/"+marker+"/Cellar/git/bin/git", `#!/bin/sh
[ "$1" != --version ] || exec echo "git version 2.50.1 (marker)"
[ -r /dev/seatbelt/mach-lookup/org.marker.helper ] || [ -r /dev/seatbelt/mach-lookup/com.apple.example ]
ls /Users/marker-home >/dev/null 2>&1
exec /opt/homebrew/bin/git "$@"
`, "/usr/bin/security", "#!/bin/sh\n: >/private/var/log/security-ran\n")
	m.Env = append(m.Env, "HOME="+home, "USER="+marker+"-user", "LOGNAME="+marker+"-user",
		"PATH=/opt/"+marker+"/Cellar/git/bin:"+stockPath+":"+Home+"/.local/bin")
	report, text := selfTestReport(t, m, 0)

	for _, c := range report.Cases {
		// The kernel of the tests' machine may forbid TIOCSTI to everyone, and may lack IPv6.
		impossible := c.Name == "type into it" && c.Unconfined != "ok" || strings.Contains(c.Why, "cannot listen there")
		if c.Status != selftest.Passed && c.Why != "only for Linux" && !impossible {
			t.Errorf("%+v", c)
		}
	}
	for _, a := range report.Agents {
		if a.Status != selftest.Passed {
			t.Errorf("%+v", a)
		}
	}
	if got := report.Machine; got.MacOS != "14.7.1" || got.Build != "23H222" || got.DeveloperFolder != "Xcode" || got.Backend != "seatbelt" ||
		got.Git != (selftest.Tool{Kind: "Homebrew", Version: "2.50.1"}) || got.Python.Kind != "python.org" || got.Python.Version == "" {
		t.Errorf("%+v", got)
	}
	if m.Run("test -e /private/var/log/security-ran").Status == 0 {
		t.Error("the self-test asked the Keychain")
	}

	for _, name := range []string{"com.apple.SecurityServer", "com.apple.example"} {
		if !report.Denials.Complete || !slices.ContainsFunc(report.Denials.Entries, func(d selftest.Denial) bool { return d.Name == name }) {
			t.Errorf("no denial of %s in %+v", name, report.Denials)
		}
	}
	if log := strings.Join(m.Denials(), "\n"); !strings.Contains(log, home) || !strings.Contains(log, "org.marker.helper") {
		t.Error("the log holds no marker, so the report could not have leaked one from it")
	}
	// Names of cases and the platform hold the only slashes.
	rest := strings.NewReplacer(report.Machine.Platform, "", ".git/config", "", "/proc", "").Replace(text)
	if leak := regexp.MustCompile(`.*(/|` + marker + `|agentflow-self-test|127\.0\.0).*`).FindString(rest); leak != "" {
		t.Errorf("the report holds %s", leak)
	}
}

func TestTheSelfTestPrintsATableWithApplesTools(t *testing.T) {
	t.Parallel()
	m := New(t)
	m.Env = append(m.Env, "PATH=/System/Cryptexes/App/usr/bin:/usr/bin:/bin:/usr/sbin:/sbin:"+Home+"/.local/bin")
	out := m.Must("agentflow doctor --self-test")
	for _, line := range []string{
		`  passed +reach the Keychain +denied`, `  passed +git +ok`, `seatbelt: \d+ passed, 0 failed, \d+ not tried`, `  not tried +claude +not installed`,
	} {
		if !regexp.MustCompile(`(?m)^` + line + `$`).MatchString(out) {
			t.Errorf("no line %q in:\n%s", line, out)
		}
	}
}

func TestTheSelfTestReportsAMacOnWhichLittleWorks(t *testing.T) {
	t.Parallel()
	// Without developer tools, Apple's shims would open a dialog.
	const shim = "#!/bin/sh\n: >/private/var/log/dialog\nexit 1\n"
	m := New(t, "/usr/bin/xcode-select", "#!/bin/sh\nexit 2\n", "/usr/bin/git", shim, "/usr/bin/cc", shim, "/usr/bin/python3", shim,
		"/usr/bin/log", brokenLog, Home+"/.local/bin/codex", "-> /opt/homebrew/bin/codex")
	m.Env = append(m.Env, "PATH=/usr/bin:/bin:"+Home+"/.local/bin")
	m.EditProfiles("com.openai.codex", "com.example.other")
	report, _ := selfTestReport(t, m, 1)
	none := selftest.Tool{Kind: "none"}
	if got := report.Machine; got.DeveloperFolder != "none" || got.Git != none || got.Python != none {
		t.Errorf("%+v", got)
	}
	if report.Failed != 0 || report.Passed < 100 || report.Agents[1].Status != selftest.Failed || report.Denials.Complete {
		t.Errorf("%d cases passed and %d failed, agents %+v, denials %+v", report.Passed, report.Failed, report.Agents, report.Denials)
	}
	if m.Run("test -e /private/var/log/dialog").Status == 0 {
		t.Error("one of Apple's shims was run")
	}
}
