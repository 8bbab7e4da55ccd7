//go:build integration

package main

import (
	"os"
	"testing"

	"agentflow/internal/testkit/testenv"
)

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
