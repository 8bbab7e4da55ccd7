package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/setup/doctor"
	"agentflow/internal/testkit/testenv"
)

// diagnose checks the exit status and rows such as "git failed git-missing".
func (p *project) diagnose(status int, rows ...string) {
	p.t.Helper()
	c := p.start("doctor", "--json").exits(status)
	var r doctor.Report
	check(p.t, json.Unmarshal([]byte(c.stdout.String()), &r))
	want(p.t, "version and ok", r.Version == 1 && r.OK == (status == 0), true)
	got := ""
	for _, row := range r.Checks {
		got += "\n" + row.Name + " " + row.Status
		for _, f := range row.Findings {
			got += " " + f.Code
			want(p.t, f.Code+" has a remedy", f.Next != "", true)
		}
	}
	for _, row := range rows {
		if !strings.Contains(got, "\n"+row) {
			p.t.Errorf("no row %q in:%s\n%s", row, got, c.output())
		}
	}
}

// installs leaves only these programs on PATH.
func (p *project) installs(names ...string) {
	bin := p.t.TempDir()
	for _, name := range names {
		check(p.t, os.Symlink(testenv.Tool(p.t, name), filepath.Join(bin, name)))
	}
	p.env = append(p.env, "PATH="+bin)
}

func TestDoctorFailsOnlyForWhatTheProjectNeeds(t *testing.T) {
	t.Parallel()
	p := newProject(t, "file", "")
	p.installs()
	p.diagnose(0, "backend ok", "probe ok", "project absent", "git absent", "bd absent bd-missing", "claude absent", "codex absent", "copilot absent")
	p.start("doctor").exits(0).await("codex    absent").await("next: install")

	p.write("agentflow.yaml", "provider: claude\nstages: {review: {provider: codex}}\n")
	p.withTasks(true, "t-1")
	p.diagnose(1, "project ok", "git failed git-missing", "bd failed bd-missing", "claude failed provider-missing", "codex failed", "copilot absent")

	p.installs("git", "bd", "claude", "codex")
	p.write("agentflow.yaml", "provider: claude\n")
	p.diagnose(1, "git ok", "bd ok", "claude failed", "codex unready")
	p.env = append(p.env, "ANTHROPIC_API_KEY=made-up-key")
	p.diagnose(0, "claude ok", "codex unready")

	check(t, os.Symlink(testenv.Tool(t, "claude"), p.dir+"/claude"))
	p.env = append(p.env, "PATH="+p.dir)
	p.diagnose(1, "claude failed provider-in-workspace")

	p.installs("git", "bd")
	p.write("agentflow.yaml", "wirte: [src]\n")
	check(t, os.RemoveAll(p.dir+"/.beads/embeddeddolt"))
	p.diagnose(1, "project failed", "bd failed")
	want(t, "files left in TMPDIR", len(filesIn(t, p.root+"/tmp")), 0)
}

func TestDoctorWorksInHome(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.installs("git", "bd")
	p.dir = p.root + "/home"
	p.diagnose(0, "probe ok", "project absent workspace-unsafe", "git ok", "bd absent beads-store-missing")
}
