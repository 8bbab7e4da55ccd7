package main

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestVersionSaysWhatIsKnownOfTheBuild(t *testing.T) {
	stamp := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef0123"}, {Key: "vcs.time", Value: "2026-03-01T09:15:00Z"},
			{Key: "vcs.modified", Value: modified},
		}
	}
	for _, c := range []struct {
		name, release, module string
		settings              []debug.BuildSetting
		want                  string
	}{
		{"a release", "1.2.0", "v0.0.0-2026-0123", stamp("false"), "1.2.0 (commit 0123456789ab of 2026-03-01T09:15:00Z"},
		{"an edited clone", "", "v1.2.0+dirty", stamp("true"), "1.2.0+dirty (commit 0123456789ab of 2026-03-01T09:15:00Z, modified"},
		{"no checkout", "", "(devel)", nil, "devel (commit unknown"},
		{"no module", "", "", nil, "devel (commit unknown"},
	} {
		info := &debug.BuildInfo{GoVersion: "go1.26.0", Main: debug.Module{Version: c.module}, Settings: c.settings}
		want(t, c.name, describeBuild(c.release, info).String(), "agentflow "+c.want+", go1.26.0, "+runtime.GOOS+"/"+runtime.GOARCH+")")
	}
}

func TestVersionFlagLeavesHelpAndUsageErrorsAlone(t *testing.T) {
	for args, c := range map[string]struct {
		status int
		starts string
	}{
		"--version":        {0, "agentflow devel ("},
		"--version --json": {0, `{"version":1,"release":"devel"`},
		"":                 {0, "Run coding agents"},
		"lanch":            {exitUsage, `agentflow: unknown command "lanch"`},
		"status --version": {exitUsage, "agentflow: unknown flag"},
	} {
		var out strings.Builder
		status := (&app{stdout: &out, stderr: &out}).execute(t.Context(), append([]string{}, strings.Fields(args)...))
		if status != c.status || !strings.HasPrefix(out.String(), c.starts) {
			t.Errorf("agentflow %s: status %d and %q, want %d and %q", args, status, &out, c.status, c.starts)
		}
	}
}
