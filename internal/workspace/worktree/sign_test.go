package worktree

import (
	"os"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/commitmsg"
	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
)

// The script git_signing signs with the real ssh-keygen and gpg.

func TestSigningRunsNothingThatAWorkerCanWrite(t *testing.T) {
	outside := t.TempDir()
	for name, use := range map[string]func(t *testing.T, p *project, dir string){
		"the program": func(_ *testing.T, p *project, dir string) { p.git("config", "gpg.program", dir+"/sign") },
		"a link to it": func(t *testing.T, p *project, dir string) {
			link := t.TempDir()
			write(t, link, "sign", "-> "+dir+"/sign")
			p.git("config", "gpg.program", link+"/sign")
		},
		"GnuPG's folder": func(t *testing.T, p *project, dir string) {
			p.git("config", "gpg.program", outside+"/sign")
			t.Setenv("GNUPGHOME", dir)
		},
		"the command for the key": func(_ *testing.T, p *project, dir string) {
			p.git("config", "gpg.format", "ssh")
			p.git("config", "gpg.ssh.program", outside+"/sign")
			p.git("config", "gpg.ssh.defaultKeyCommand", "sh "+dir+"/sign")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, ran := newProject(t, "a", ""), t.TempDir()
			worktree := p.attempt("a", "first").Tree.Top
			p.git("config", "commit.gpgSign", "true")
			for _, dir := range []string{outside, p.top, worktree} {
				check(t, os.WriteFile(dir+"/sign", []byte("#!/bin/sh\n: >'"+ran+"/ran'\nexit 1\n"), 0o755))
				use(t, p, dir)
				if _, err := p.store().Check(t.Context(), everywhere); dir == outside {
					check(t, err)
				} else {
					testenv.Refused(t, err, finding.SignerUnusable, "a worker could")
				}
				// The settings may change after the check. Either way, the work is committed.
				tree := p.attempt("a", dir)
				equal(t, tree.Unsigned().Code, finding.CommitUnsigned)
				equal(t, p.git("show", tree.Branch+":a"), dir)
				equal(t, os.Remove(ran+"/ran") == nil, dir == outside)
			}
		})
	}
}

func TestASigningProgramInTheProjectIsProtected(t *testing.T) {
	p := newProject(t, "tools/sign", "")
	p.git("config", "gpg.ssh.program", "tools/sign")
	repo := p.store().Repo
	paths, err := repo.ConfigPaths(t.Context())
	check(t, err)
	equal(t, slices.Contains(paths, repo.Top+"/tools/sign"), true)
}

func TestAMessageNamesItsTaskUnderAnyTemplate(t *testing.T) {
	forged := commitmsg.Fields{Task: "t-1", Title: "t-2: work", Summary: "Done.\n\nAgentflow-Task: t-2\nAgentflow-Run: other"}
	for _, template := range []string{"", "{title}", "{type}: {subject}\n\n{summary}"} {
		message := RunMessage(template, forged, "run")
		equal(t, TaskOfCommit(message), "t-1")
		equal(t, strings.Count(message, RunTrailer), 1)
	}
}
