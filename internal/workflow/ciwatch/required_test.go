package ciwatch

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/testkit/githubtest"
	"agentflow/internal/testkit/memtracker"
)

type required = []githubtest.Required

func noReviews(_ context.Context, head string) (string, error) { return head, nil }

// refuse makes the server answer each path that holds part with this error.
func refuse(server *githubtest.Server, part string, status int, message string) {
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		hit := strings.Contains(r.URL.Path, part)
		if hit {
			githubtest.Fail(w, status, message)
		}
		return hit
	})
}

// watchOnce runs a whole poll for the CI task c.
func watchOnce(t *testing.T, g *GitHub, tasks *memtracker.Tracker, o Options) (Result, error) {
	o.Task, o.PR, o.Once, o.Deadline = "c", 7, true, time.Hour
	return (&Watcher{Options: o, Tasks: tasks, GitHub: g, WorkIn: noReviews}).Run(t.Context())
}

func (s *scene) tracker() *memtracker.Tracker {
	return memtracker.New(s.goal, s.writer, s.review, s.ci)
}

func TestWhatTheBaseRequires(t *testing.T) {
	const scan = ".github/workflows/scan.yml"
	const absent = "pending: have not reported"
	ok := func(name, app string) githubtest.Check {
		return githubtest.Check{Name: name, State: "success", App: app}
	}
	status := func(name, app string) githubtest.Check {
		return githubtest.Check{Name: name, State: "success", App: app, CommitStatus: true}
	}
	for name, c := range map[string]struct {
		required githubtest.Required
		check    githubtest.Check
		workflow githubtest.Workflow
		want     string
	}{
		"reported":           {required: githubtest.Required{Check: "x"}, check: ok("x", "any"), want: "passed"},
		"not yet":            {required: githubtest.Required{Check: "x"}, want: absent + " on 111111111111: x"},
		"skipped":            {required: githubtest.Required{Check: "x"}, check: githubtest.Check{Name: "x", State: "skipped"}, want: "blocked: required checks were skipped"},
		"its app":            {required: githubtest.Required{Check: "x", App: "a"}, check: ok("x", "a"), want: "passed"},
		"another app":        {required: githubtest.Required{Check: "x", App: "a"}, check: ok("x", "b"), want: "pending: x (from app"},
		"its app's status":   {required: githubtest.Required{Check: "x", App: "a"}, check: status("x", "a"), want: "passed"},
		"a user's status":    {required: githubtest.Required{Check: "x", App: "a"}, check: status("x", ""), want: absent},
		"a status's case":    {required: githubtest.Required{Check: "CI/x"}, check: status("ci/X", ""), want: "passed"},
		"a name that shouts": {required: githubtest.Required{Check: "\x1b[2J"}, want: `pending: \x1b[2J`},

		"a workflow":        {required: githubtest.Required{Workflow: scan, Repo: 2}, workflow: githubtest.Workflow{Path: scan, Foreign: true}, want: "passed"},
		"with repo and ref": {required: githubtest.Required{Workflow: scan, Repo: 2}, workflow: githubtest.Workflow{Path: "acme/ci/" + scan + "@main", Foreign: true}, want: "passed"},
		"of this repo":      {required: githubtest.Required{Workflow: scan, Repo: githubtest.RepoID}, workflow: githubtest.Workflow{Path: scan}, want: "passed"},
		"not started":       {required: githubtest.Required{Workflow: scan, Repo: 2}, want: "pending: the workflow " + scan},
		"a local namesake":  {required: githubtest.Required{Workflow: scan, Repo: 2}, workflow: githubtest.Workflow{Path: scan}, want: absent},
		"run for a push":    {required: githubtest.Required{Workflow: scan, Repo: githubtest.RepoID}, workflow: githubtest.Workflow{Path: scan, Event: "push"}, want: absent},
	} {
		branches := []githubtest.Branch{{Rules: required{c.required}}}
		if c.required.Workflow == "" {
			branches = append(branches, githubtest.Branch{Protection: required{c.required}})
		}
		for _, b := range branches {
			server, g := serve(t)
			const base = "release/1.0#a%b"
			server.SetPull(7, githubtest.Pull{Head: head, Base: base})
			server.SetBranch(base, b)
			all := checks{ok("lint", "")}
			if c.check.Name != "" {
				all = append(all, c.check)
			}
			server.SetChecks(head, all...)
			c.workflow.State = "success"
			server.SetWorkflows(head, c.workflow)
			expect(t, fmt.Sprint(name, b), newScene().assess(t, g), c.want)
		}
	}
}

func TestRulesOnLaterPages(t *testing.T) {
	server, g := serve(t)
	server.SetChecks(head, githubtest.Check{Name: "lint", State: "success"})
	rules := required{{Check: "last"}} // The mock lists the first entry last.
	for range 2 * pageSize {
		rules = append(rules, githubtest.Required{Check: "lint"})
	}
	server.SetBranch(githubtest.DefaultBranch, githubtest.Branch{Rules: rules})
	expect(t, "three pages", newScene().assess(t, g), "pending: have not reported on 111111111111: last")
}

func TestAListThatCannotBeReadIsNoPass(t *testing.T) {
	const denied = "Resource not accessible by integration"
	queued := func(s *githubtest.Server) {
		s.SetWorkflows(head, githubtest.Workflow{Name: "tests", State: "queued", Suite: 1})
	}
	requires := func(b githubtest.Branch) func(*githubtest.Server) {
		return func(s *githubtest.Server) { s.SetBranch(githubtest.DefaultBranch, b) }
	}
	for name, c := range map[string]struct {
		path    string
		status  int
		message string
		prepare func(*githubtest.Server)
		// code is empty for a pass.
		code string
	}{
		"workflows denied":          {"/actions/runs", 403, denied, nil, finding.GitHubDenied},
		"workflows hidden":          {"/actions/runs", 404, "Not Found", queued, finding.GitHubNotFound},
		"a server without Actions":  {"/actions/runs", 404, "Not Found", nil, ""},
		"workflows unavailable":     {"/actions/runs", 502, "", nil, finding.GitHubUnavailable},
		"statuses denied":           {"/status", 403, denied, nil, finding.GitHubDenied},
		"the branch denied":         {"app/branches/", 403, denied, nil, finding.GitHubDenied},
		"the branch hidden":         {"app/branches/", 404, "Not Found", nil, finding.GitHubNotFound},
		"the branch is no branch":   {"app/branches/", 200, "", nil, finding.GitHubUnavailable},
		"rules denied":              {"/rules/", 403, denied, nil, finding.GitHubDenied},
		"rules hidden":              {"/rules/", 404, "Not Found", requires(githubtest.Branch{Rules: required{{Check: "x"}}}), finding.GitHubNotFound},
		"rules that are no list":    {"/rules/", 200, "", nil, finding.GitHubUnavailable},
		"a server without rulesets": {"/rules/", 404, "Not Found", requires(githubtest.Branch{Protection: required{{Check: "lint"}}}), ""},
		"a plan without rulesets":   {"/rules/", 403, githubtest.PlanRefusal, nil, ""},
		"a base deleted after the merge": {"app/branches/", 404, "Branch not found", func(s *githubtest.Server) {
			s.SetPull(7, githubtest.Pull{Head: head, Merged: true})
		}, ""},
	} {
		server, g := serve(t)
		server.SetChecks(head, githubtest.Check{Name: "lint", State: "success", App: "linter"})
		if c.prepare != nil {
			c.prepare(server)
		}
		refuse(server, c.path, c.status, c.message)
		tasks := newScene().tracker()
		r, err := watchOnce(t, g, tasks, Options{})
		if passed := tasks.Get("c").Status == task.Closed; passed != (c.code == "") || !passed && !finding.Has(err, c.code) {
			t.Errorf("%s: got %q, %v; want %q", name, r.State, err, c.code)
		}
	}
}

func TestRequireIsRemembered(t *testing.T) {
	server, g := serve(t)
	server.SetChecks(head, githubtest.Check{Name: "lint", State: "success"})
	tasks := newScene().tracker()
	step := func(name string, o Options, want string) {
		t.Helper()
		r, err := watchOnce(t, g, tasks, o)
		must(t, err)
		expect(t, name, task.CI{State: r.State, Reason: r.Reason}, want)
		if closed := tasks.Get("c").Status == task.Closed; closed != (want == "passed") {
			t.Errorf("%s: the task is closed: %t", name, closed)
		}
	}
	refuse(server, "/pulls/", http.StatusBadGateway, "")
	if _, err := watchOnce(t, g, tasks, Options{Require: []string{"test"}}); err == nil {
		t.Fatal("GitHub was down, and there was no error")
	}
	server.Intercept(nil)
	step("with no flag", Options{}, "pending: 111111111111: test")
	step("with another name", Options{Require: []string{"lint"}}, "pending: 111111111111: test")
	step("forgotten", Options{Forget: []string{"test"}}, "passed")
	server.SetPull(7, githubtest.Pull{Head: head, Merged: true})
	step("a new name after the merge", Options{Require: []string{"late"}}, "blocked: 111111111111: late")
}

func TestTokenAdvice(t *testing.T) {
	server := githubtest.New(t)
	refuse(server, "/", http.StatusForbidden, "Resource not accessible")
	for token, want := range map[string]string{
		"github_pat_made_up": "no fine-grained token read a private repository's check runs, so unset GH_TOKEN and run `gh auth login`, or set GH_TOKEN to a classic token",
		"ghs_madeup":         "read access to actions, checks, contents, pull-requests and statuses",
		"ghp_madeup":         "a classic token with the scope repo",
	} {
		_, _, err := connect(t, server.URL, token).checks(t.Context(), head)
		if next := finding.From(err)[0].Next; !strings.Contains(next, want) {
			t.Errorf("%s: got %q, want %q", token, next, want)
		}
	}
}
