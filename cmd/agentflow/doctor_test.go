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

func TestDoctorWorksInHome(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.installs("git", "bd")
	p.dir = p.root + "/home"
	p.diagnose(0, "probe ok", "project absent workspace-unsafe", "git ok", "bd absent beads-store-missing")
}
