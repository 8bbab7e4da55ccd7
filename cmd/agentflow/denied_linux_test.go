//go:build integration

package main

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/run/denials"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

func deniedIn(r launcher.Result) string {
	var all []string
	for _, d := range r.Denied {
		all = append(all, d.String())
	}
	return strings.Join(all, "; ")
}

// deniedProject may write src. It has files that are hidden, ignored, and outside.
func deniedProject(t *testing.T) *project {
	p := newProject(t, "agentflow.yaml", "write: [src]\n", "src/a", "a\n", "CHANGES.md", "a\n", "docs/a.md", "a\n", "lib/a/b", "",
		".gitignore", ".env\nlocal.json\n", ".env", "A=1\n", "local.json", "{}", "app/.env", "A=1\n", "../home/notes", "", "../home/.toolrc", "")
	return p
}

// apply makes the changes of a fix, and returns its flags. The manifest has one field to a line.
func (p *project) apply(fix denials.Fix) []string {
	text, err := os.ReadFile(p.dir + "/agentflow.yaml")
	check(p.t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range fix.Manifest {
		field, _, _ := strings.Cut(line, ":")
		lines = append(slices.DeleteFunc(lines, func(old string) bool { return strings.HasPrefix(old, field+":") }), line)
	}
	p.write("agentflow.yaml", strings.Join(lines, "\n")+"\n")
	if fix.Trust {
		p.start("trust", "--yes").exits(0)
	}
	return fix.Flags
}

func TestEachRemedyForADenialWorks(t *testing.T) {
	t.Parallel()
	h := newHost(t, (*httptest.Server).Start)
	local := strings.Replace(h.entry(), "127.0.0.1", "localhost", 1)
	for script, denied := range map[string]string{
		"exec 2>&-; echo x >>CHANGES.md; echo x >>CHANGES.md": "write CHANGES.md",
		"exec 2>&-; cd docs; echo x >new.md":                  "write docs/new.md",
		"sed -i s/a/b/ docs/a.md 2>/dev/null":                 "write docs/a.md",
		"exec 2>&-; rm docs/a.md":                             "write docs/a.md",
		"exec 2>&-; mkdir -p dist/js && echo x >dist/js/a":    "write dist/",
		"exec 2>&-; echo x >src/b; mv src/b CHANGES.md":       "write CHANGES.md",
		"echo x >a.md.tmp.41.17 && mv a.md.tmp.41.17 a.md":    "write a.md",
		"cp src/a docs/copy.md":                               "write docs/copy.md",
		"cp -r docs site":                                     "write site/",
		"cat .env":                                            "read .env",
		"cd src; cat ../app/.env":                             "read app/.env",
		"cat ../home/notes":                                   "read ~/notes",
		"cat ~/.toolrc":                                       "read ~/.toolrc",
		"curl -fs http://" + local:                            "connect to " + local,
		"curl -fs --noproxy '' " + h.URL:                      "connect to " + h.entry(),
	} {
		t.Run(strings.ReplaceAll(script, "/", " "), func(t *testing.T) {
			t.Parallel()
			launch := func(p *project, status int, flags ...string) launcher.Result {
				args := slices.Concat([]string{"launch", "--json"}, flags, []string{"--", "sh", "-c", "(" + script + ") || exit 9"})
				return p.start(args...).exits(status).result()
			}
			r := launch(deniedProject(t), 9)
			if deniedIn(r) != denied || len(r.Denied[0].Fixes) == 0 {
				t.Fatalf("want %q with a fix, got %+v", denied, r.Denied)
			}
			for _, fix := range r.Denied[0].Fixes {
				p := deniedProject(t)
				want(t, "denied after: "+fix.String(), deniedIn(launch(p, 0, p.apply(fix)...)), "")
			}
		})
	}
}

func TestWhatNothingCanAllowIsSaidToBe(t *testing.T) {
	t.Parallel()
	p := deniedProject(t)
	p.becomeUser()
	r := p.start("launch", "--json", "--", "sh", "-c", "exec 2>&-; echo >>agentflow.yaml; echo >/usr/new; true").exits(0).result()
	want(t, "denied", deniedIn(r), "write agentflow.yaml; write /usr/new")
	for _, d := range r.Denied {
		if len(d.Fixes) > 0 || !strings.HasPrefix(d.Unfixable, "nothing can allow it: ") {
			t.Errorf("got %+v", d)
		}
	}
}

func TestAnUnprivilegedUsersDeniedPortIsSeen(t *testing.T) {
	t.Parallel()
	h, p := newHost(t, (*httptest.Server).Start), newProject(t)
	p.becomeUser()
	r := p.start("launch", "--json", "--", "curl", "-s", h.URL).exits(7).result()
	want(t, "denied", deniedIn(r), "connect to "+strings.Replace(h.entry(), "127.0.0.1", "localhost", 1))
	want(t, "requests", h.requests.Load(), 0)
}

func TestDenialsReachTheTaskAndItsReviewer(t *testing.T) {
	t.Parallel()
	p := deniedProject(t)
	p.write("agentflow.yaml", fmt.Sprintf("write: [src, docs]\nchecks: cat %s/home/notes || true\n", p.root))
	p.withTasks(true, `t-1 "metadata":{"owns":["src"]}`, `t-2 "labels":["stage:review"],"dependencies":[{"issue_id":"t-2","depends_on_id":"t-1","type":"blocks"}]`, "t-3")
	const work = "echo x >src/a; cat .env local.json; echo x >>docs/a.md; echo x >>CHANGES.md"
	c := p.start("launch", "t-1", "--actor", "writer", "--", "sh", "-c", work+"; read go; true").await("agentflow: denied: write CHANGES.md")
	p.start("runs", "show", filepath.Base(p.onlyRun())).exits(0).await("write CHANGES.md")
	c.send("go").exits(0)
	const changelog = "write CHANGES.md; to allow it, "
	shown := p.start("runs", "show", filepath.Base(p.onlyRun())).exits(0).output()
	for _, text := range []string{c.stdout.String(), shown} {
		if !strings.Contains(text, changelog+"pass --write CHANGES.md") || !strings.Contains(text, "read ~/notes, in the checks; to allow it") {
			t.Errorf("a denial is missing from:\n%s", text)
		}
	}
	brief := p.start("launch", "t-2", "--actor", "reviewer", "--", "sh", "-c", `cat "$AGENTFLOW_BRIEF"; agentflow report approve`).exits(0).output()
	// The check's own text, which comes before and after, names the file outside.
	_, brief, _ = strings.Cut(brief, "The sandbox denied")
	brief, _, _ = strings.Cut(brief, "\n## ")
	_, comment, _ := strings.Cut(p.task("t-1").Comments[0].Text, "\nDenied")
	for _, text := range []string{comment, brief} {
		for part, wanted := range map[string]bool{
			changelog + "set `write: [\"src\", \"docs\", \"CHANGES.md\"]` in the manifest and set the task's metadata `owns` to `[\"src\",\"CHANGES.md\"]`": true,
			"write docs/a.md; to allow it, set the task's metadata `owns` to `[\"src\",\"docs/a.md\"]`\n":                                                   true,
			"1 file outside the project": true, "notes": false,
		} {
			if strings.Contains(text, part) != wanted {
				t.Errorf("want %q to be there: %v\n%s", part, wanted, text)
			}
		}
	}

	// A worktree lacks the files that Git ignores, so their remedies must bring them in too.
	p.write("agentflow.yaml", "write: [src]\n")
	for _, file := range []string{".env", "local.json"} {
		read := []string{"launch", "t-3", "--retry", "--json", "--", "sh", "-c", "cat " + file + " && agentflow report blocked enough"}
		r := p.start(read...).exits(1).result()
		want(t, "denied", deniedIn(r), "read "+file)
		fixes := r.Denied[0].Fixes
		p.apply(fixes[len(fixes)-1])
		want(t, "denied afterwards", deniedIn(p.start(read...).exits(3).result()), "")
	}
}

func (p *project) onlyRun() string {
	runs, err := filepath.Glob(p.state + "/runs/2*")
	check(p.t, err)
	want(p.t, "runs", len(runs), 1)
	return runs[0]
}

func TestDenialsAreBoundedAndStayText(t *testing.T) {
	t.Parallel()
	const key = "made-up-key-3f9a1c77e2"
	p := deniedProject(t)
	p.env = append(p.env, "DEPLOY_KEY="+key)
	c := p.start("launch", "--env", "DEPLOY_KEY", "--", "sh", "-c", `exec 2>&-
		for n in $(seq 100); do echo >docs/$n; done
		echo >"$(printf 'a\033[2J\nagentflow: done')"; echo >$DEPLOY_KEY; echo >>CHANGES.md; true`).exits(0)
	c.await(`write a\x1b[2J\nagentflow: done;`).await("write CHANGES.md;").await("at least 96 more")
	want(t, "lines with a remedy", strings.Count(c.output(), "; to allow it")+strings.Count(c.output(), "; nothing can"), 7)
	journal, err := os.ReadFile(p.onlyRun() + "/journal.jsonl")
	check(t, err)
	want(t, "a key or an escape is shown", strings.Contains(c.output()+string(journal), key) || strings.Contains(c.output(), "\x1b"), false)
}

func TestOrdinaryWorkIsDeniedNothing(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"npm", "pytest", "python3"} {
		testenv.Tool(t, tool)
	}
	// The worker waits for a server of its own, on a port that the host uses too.
	h := newHost(t, (*httptest.Server).Start)
	_, port, _ := strings.Cut(h.entry(), ":")
	p := deniedProject(t)
	for name, content := range map[string]string{
		"agentflow.yaml": "write: [src]\ntoolchains: [go]\nrequires: [node, npm]\n", "go.mod": "module m\n\ngo 1.24\n", "a.go": "package m\n",
		"package.json": `{"scripts": {"test": "node -e 0"}}`, "test_a.py": "def test_a(): import helper\n", "helper.py": "",
	} {
		p.write(name, content)
	}
	commitAll(t, p.dir)
	p.start("trust", "--yes").exits(0)
	r := p.start("launch", "--json", "--", "sh", "-ec", `go build ./... && npm test && PATH=/usr/bin pytest -q && git status && git grep -q a
		mkdir -p docs; rm -f absent; ! cat absent /absent ~/absent; ! (echo >absent/a); ! no-such-program; cd src; ! cat .env
		! curl -s localhost:1; /usr/bin/python3 -m http.server -b 127.0.0.1 `+port+` &
		until curl -s localhost:`+port+` >/dev/null; do sleep 0.1; done`).exits(0).result()
	want(t, "denied", deniedIn(r), "")
}

func TestAnAgentIsDeniedOnlyWhatItsCommandsTried(t *testing.T) {
	eachAgent(t, func(t *testing.T, name string) {
		p := deniedProject(t)
		p.write("agentflow.yaml", "provider: "+name+"\nwrite: [src]\n")
		commitAll(t, p.dir)
		p.withModel(name, modeltest.Retried("echo x >>CHANGES.md; cat .env; echo x >src/a; agentflow report done --summary mended"), modeltest.Say("Done."))
		want(t, "denied", deniedIn(p.start("launch", "--json", "--prompt", "Work.").exits(0).result()), "write CHANGES.md; read .env")
	})
}
