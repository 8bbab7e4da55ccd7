//go:build integration

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/doctest"
	"agentflow/internal/testkit/githubtest"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

// The pages show what Linux prints.
func TestDocsCommandsDoWhatIsShown(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		if !page.Runs() {
			continue
		}
		t.Run(filepath.Base(page.Name), func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			shell := doctest.Shell{
				Home: p.root + "/home", Env: append(p.env, "USER=me"),
				Notes: docsNotes(t), Rewrite: testenv.Rewriting(),
			}
			p.write("../home/.gitconfig", "[init]\ndefaultBranch = main\n[user]\nname = me\nemail = me@example.test\n")
			source, err := shell.Run(t.Context(), page)
			if err != nil {
				t.Error(err)
			}
			testenv.Generated(t, page.Name, source, "run make docs")
		})
	}
}

// docsNotes stand in for what a page takes as given. CONTRIBUTING.md describes them.
func docsNotes(t *testing.T) map[string]func(*doctest.Shell, string) error {
	return map[string]func(*doctest.Shell, string) error{
		"tasks": func(s *doctest.Shell, rows string) error {
			commitAll(t, s.Dir())
			testenv.StoreWithPrefix(t, s.Dir(), "app")
			if rows != "" {
				testenv.AddTasks(t, s.Dir(), strings.Split(rows, "\n")...)
			}
			return nil
		},
		"model": func(s *doctest.Shell, command string) error {
			server := modeltest.Start(t, modeltest.Shell(command), modeltest.Say("Done."))
			s.Env = append(s.Env, "ANTHROPIC_API_KEY="+madeUpKey, "ANTHROPIC_BASE_URL="+server.URL)
			return nil
		},
		"github": func(s *doctest.Shell, text string) error {
			words := strings.Fields(text)
			server, head := githubtest.New(t), testenv.Git(t, s.Dir(), "rev-parse", words[0])
			server.SetHead(52, head)
			server.SetChecks(head, checksOf(words[1:])...)
			s.Env = append(s.Env, server.Env()...)
			return nil
		},
	}
}
