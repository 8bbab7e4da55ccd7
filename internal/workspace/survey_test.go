package workspace

import (
	"errors"
	"os"
	"path"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type tree = treetest.Tree

func hides(rel string, folder bool) bool {
	return path.Base(rel) == ".env" || folder && path.Base(rel) == ".aws"
}

// withRepository adds what makes git take dir for a repository.
func withRepository(dir string, files tree) tree {
	files[dir+"/HEAD"], files[dir+"/objects/x"], files[dir+"/refs/x"] = "ref: refs/heads/main", "", ""
	return files
}

func want(t *testing.T, what string, got []string, list string) {
	t.Helper()
	if strings.Join(got, " ") != list {
		t.Errorf("%s: got %q, want %q", what, got, list)
	}
}

func TestSurvey(t *testing.T) {
	for name, c := range map[string]struct {
		files             tree
		rules             Rules
		hidden, protected string
	}{
		"ordinary files": {files: tree{"hooks/a": "", "skills/a": "", ".github/workflows/a": "", ".gitignore": "", "HEAD": "", "settings.local.json": "", ".aws": ""}},
		"control files at any depth": {
			files:     tree{".git/": "", "a/b/AGENTS.md": "", ".github/hooks/x": "", "a/.git": "gitdir: x"},
			protected: ".git .github/hooks a/.git a/b/AGENTS.md",
		},
		"letter case": {
			files:  tree{".Claude/Settings.Local.JSON": "", ".BEADS/": "", "a/.GIT/": "", ".vſcode/": "", ".GitHub/Skills/": ""},
			hidden: ".BEADS .Claude/Settings.Local.JSON", protected: ".Claude .GitHub/Skills .vſcode a/.GIT",
		},
		"linked configuration": {
			files:  tree{".claude": "-> hop", "hop": "-> conf", "conf/hook": "-> ../bin/hook", "bin/hook": "", "bin/other": "", "conf/settings.local.json": ""},
			hidden: "conf/settings.local.json", protected: ".claude bin/hook conf conf/hook hop",
		},
		"a link for .github":    {files: tree{".github": "-> meta", "meta/hooks/a": ""}, protected: ".github meta"},
		"a dangling link":       {files: tree{".mcp.json": "-> conf/mcp"}, protected: ".mcp.json conf/mcp"},
		"a loop and a way out":  {files: tree{".claude": "-> .claude", ".codex": "-> /usr"}, protected: ".claude .codex"},
		"a linked secret":       {files: tree{".env": "-> conf/prod", "conf/prod": "", "conf/dev": ""}, hidden: ".env conf/prod"},
		"a linked secret place": {files: tree{".aws": "-> cloud", "cloud/credentials": ""}, hidden: ".aws cloud"},
		"a linked graph":        {files: tree{".beads": "-> hop", "hop": "-> graph", "graph/": ""}, hidden: ".beads graph", protected: ".beads graph hop"},
		"a bare repository":     {files: withRepository("remote", tree{"half/HEAD": "", "half/refs/": ""}), protected: "remote"},
		"a hook that links into the tree": {
			files:     withRepository(".git", tree{".git/hooks/pre-commit": "-> ../../bin/lint", "bin/lint": "", "bin/other": ""}),
			protected: ".git .git/hooks/pre-commit bin/lint",
		},
		"dependencies": {files: tree{"node_modules/a/.env": "", "node_modules/a/.claude/": ""}, rules: Rules{Write: []string{"."}}},
		"the project's patterns among dependencies": {
			files: tree{"vendor/a/.env": "", "vendor/a/.claude/": ""}, rules: Rules{Own: hides}, hidden: "vendor/a/.env",
		},
		"repositories among writable dependencies": {
			files: withRepository("vendor/a/bare", tree{"vendor/a/.git": "gitdir: x", "vendor/b/.git": "gitdir: y", "lib/venv/c/.git/": ""}),
			rules: Rules{Write: []string{"vendor/a", "lib"}}, protected: "lib/venv/c/.git vendor/a/.git vendor/a/bare vendor/b/.git",
		},
		"named paths": {files: tree{"policy": "-> conf/p", "conf/p": ""}, rules: Rules{Protect: []string{"policy"}}, protected: "conf/p policy"},
	} {
		t.Run(name, func(t *testing.T) {
			c.rules.Hides = hides
			s, err := Take(treetest.New(t, c.files), c.rules)
			treetest.Must(t, err)
			want(t, "hidden", s.Hidden, c.hidden)
			want(t, "protected", s.Protected, c.protected)
		})
	}
}

func TestSurveyHidesPipesAndWhatItCannotEnter(t *testing.T) {
	root := treetest.New(t, tree{"open/a": "", "closed/a": "", "listable/in/a": "", "enterable/.env": ""})
	treetest.Unprivileged(t, root)
	treetest.Must(t, errors.Join(syscall.Mkfifo(root+"/AGENTS.md", 0o600), os.Symlink("AGENTS.md", root+"/CLAUDE.md"),
		os.Chmod(root+"/closed", 0), os.Chmod(root+"/listable", 0o600), os.Chmod(root+"/enterable", 0o100)))
	s, err := Take(root, Rules{Hides: hides})
	treetest.Must(t, err)
	want(t, "hidden", s.Hidden, "AGENTS.md closed enterable listable")

	treetest.Must(t, os.Chmod(root, 0o100))
	if _, err := Take(root, Rules{Hides: hides}); !errors.Is(err, os.ErrPermission) {
		t.Errorf("an unreadable root: %v", err)
	}
}
