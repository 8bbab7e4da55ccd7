package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"agentflow/internal/testkit/testenv"
)

const (
	ciSkillFile = ".agents/skills/deploy/SKILL.md"
	ciSkill     = "---\nname: deploy\ndescription: Deploys\nallowed-tools: Bash(make *)\n---\nRun make.\n"
)

// approveAs approves the skill on a reviewer's own machine, and commits.
func approveAs(p *project, reviewer string) {
	p.t.Helper()
	machine := *p
	machine.env = environment(p.t, p.root+"/"+reviewer)
	check(p.t, os.MkdirAll(p.root+"/"+reviewer, 0o700))
	var review struct{ Digest string }
	check(p.t, json.Unmarshal([]byte(machine.start("assets", "review", "deploy", "--json").exits(0).stdout.String()), &review))
	machine.start("assets", "approve", "deploy", "--digest", review.Digest, "--reviewer", reviewer).exits(0)
	p.git("add", "-A")
	p.git("commit", "-q", "-m", "approve")
}

// ciProject has an approved skill on main, and a branch checked out. Its PATH
// holds git alone, and its HOME is empty.
func ciProject(t *testing.T) *project {
	p := newProject(t, "agentflow.yaml", "provider: claude\ntoolchains: [go]\nwrite: [src]\nskills: [deploy]\n", ciSkillFile, ciSkill)
	commitAll(t, p.dir)
	approveAs(p, "reviewer-a")
	p.git("checkout", "-q", "-b", "change")
	check(t, os.Mkdir(p.root+"/bin", 0o755))
	check(t, os.Symlink(testenv.Tool(t, "git"), p.root+"/bin/git"))
	p.env = []string{"PATH=" + p.root + "/bin", "HOME=" + p.root + "/home", "TMPDIR=" + p.root + "/tmp"}
	return p
}

// wantPreflight requires these codes, in order of name, and returns the report.
func wantPreflight(p *project, codes string, args ...string) (r preflightReport) {
	p.t.Helper()
	c := p.start(append([]string{"preflight", "--json"}, args...)...).exits(min(len(codes), 1))
	check(p.t, json.Unmarshal([]byte(c.stdout.String()), &r))
	var got []string
	for _, f := range r.Findings {
		got = append(got, f.Code)
	}
	slices.Sort(got)
	want(p.t, c.output(), strings.Join(got, " "), codes)
	want(p.t, "ok", r.OK, codes == "")
	return r
}

func TestABranchCannotApproveItself(t *testing.T) {
	p := ciProject(t)
	wantPreflight(p, "", "--base", "main")

	p.write(ciSkillFile, ciSkill+"Then push.\n")
	wantPreflight(p, "asset-changed", "--base", "main")
	approveAs(p, "author")
	wantPreflight(p, "key-new key-untrusted", "--base", "main")
	omitted := wantPreflight(p, "", "--ci").NotApplicable
	consent := omitted[len(omitted)-1]
	want(t, consent.Reason, consent.Check == "consent" && strings.Contains(consent.Reason, "own keys were believed"), true)

	p.git("checkout", "-q", "main", "--", "agentflow.lock")
	approveAs(p, "reviewer-a")
	wantPreflight(p, "", "--base", "main")
	want(t, "files written", len(filesIn(t, p.root+"/home"))+len(filesIn(t, p.root+"/tmp")), 0)
	want(t, "changes", p.git("status", "--porcelain", "--ignored"), "")

	p.env = p.env[:1]
	wantPreflight(p, "", "--base", "main")

	p.env = []string{"PATH=/nonexistent"}
	wantPreflight(p, "", "--ci")
	wantPreflight(p, "git-missing", "--base", "main")
}

func TestPreflightFormats(t *testing.T) {
	p := newProject(t, "app/agentflow.yaml", "command: [sh]\n", "app/sub/a", "")
	commitAll(t, p.dir)
	p.dir += "/app/sub"
	printed := func(format string, status int) string {
		out := p.start("preflight", "--base", "main", "--format", format).exits(status).output()
		for _, name := range []string{"sandbox", "consent"} {
			want(t, format+" leaves out "+name, strings.Contains(out, "not applicable: "+name) || strings.Contains(out, `{"check":"`+name), true)
		}
		return out
	}
	formats := map[string]string{
		"text": "\nagentflow.yaml:2: env: ", "json": `"path":"agentflow.yaml","line":2`,
		"sarif": `"uri": "app/agentflow.yaml"`, "github": "\n::error file=app/agentflow.yaml,line=2,title=permission-widened::",
	}
	for format := range formats {
		printed(format, 0)
	}
	p.write("../agentflow.yaml", "command: [sh]\nenv: [TOKEN]\n")
	p.write("../::warning::##[error]/.mcp.json", `{"a":{"command":"b"}}`)
	for format, text := range formats {
		out := printed(format, 1)
		if !strings.Contains(out, text) || !strings.Contains(out, "warning") || strings.Contains(out, "\n::warning") || strings.Contains(out, "##") {
			t.Errorf("%s:\n%s", format, out)
		}
	}
	for _, args := range [][]string{{"--base="}, {"--format=xml"}, {"--json", "--format=sarif"}, {"--ci", "--allow-host=a.test"}} {
		p.start(append([]string{"preflight"}, args...)...).exits(exitUsage)
	}
}

func TestPreflightInCIIgnoresTheWaitFlagsThatItsHelpNames(t *testing.T) {
	p := newProject(t, "agentflow.yaml", "command: [sh]\n")
	flags := []string{"--success=output:(", "--failure=exit:1", "--progress=report", "--interval=2s", "--look-timeout=2s", "--cleanup=team"}
	wantPreflight(p, "wait-invalid", flags...)
	wantPreflight(p, "", append(flags, "--ci")...)
	p.write("agentflow.yaml", "command: [sh]\nwait: {success: 'output:('}\n")
	wantPreflight(p, "manifest-invalid", "--ci")
}

func readYAML(t *testing.T, name string, into any) {
	data, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(), name))
	check(t, err)
	check(t, yaml.Unmarshal(data, into))
}

func TestPreCommitHook(t *testing.T) {
	var hooks []struct{ Entry string }
	readYAML(t, ".pre-commit-hooks.yaml", &hooks)
	p, args := ciProject(t), strings.Fields(hooks[0].Entry)
	want(t, "program", args[0], "agentflow")
	p.start(args[1:]...).exits(0)
	p.write(ciSkillFile, ciSkill+"Then push.\n")
	p.start(args[1:]...).exits(1)
}
