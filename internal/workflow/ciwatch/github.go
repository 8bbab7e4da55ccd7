package ciwatch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
)

const (
	pageSize = 100
	// maxChecks is the maximum length of each list that is read for a commit.
	maxChecks  = 3000
	actionsApp = "github-actions"
)

// GitHub reads one repository. It is not safe for concurrent use.
type GitHub struct {
	cleaner
	client      *github.Client
	transport   *transport
	owner, name string
	// asWhom says which token is used, or why there is none.
	asWhom string
	// tokenAdvice is the next step when the token may not read something.
	tokenAdvice string
}

// ValidRepo reports whether repo is OWNER/NAME.
func ValidRepo(repo string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	valid := func(s string) bool {
		return s != "" && s != "." && len(s) <= 100 && !strings.Contains(s, "..") && strings.Trim(s, letters) == ""
	}
	owner, name, _ := strings.Cut(repo, "/")
	return valid(owner) && valid(name)
}

// Connect returns a client for repo, without sending a request. The API's address comes from the
// environment. The token comes from the environment, or from a gh outside the workspace.
func Connect(ctx context.Context, workspace, repo string) (*GitHub, error) {
	api, err := apiAddress(os.Getenv("GITHUB_API_URL"))
	if err != nil {
		return nil, err
	}
	token, source := findToken(ctx, workspace, api)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, finding.Finding{Code: finding.GitHubDenied, Problem: "the token from " + source + " holds characters that no token has", Next: "set it to the token alone"}
	}
	g := &GitHub{
		cleaner:     cleaner{redact.Filter{}.WithEnv(os.Environ()).With("the GitHub token", token)},
		transport:   &transport{api: api, token: token, next: http.DefaultTransport, pages: map[string]page{}},
		asWhom:      "with the token from " + source,
		tokenAdvice: tokenAdvice(token, source),
	}
	if token == "" {
		g.asWhom = "without a token (" + source + ")"
	}
	g.owner, g.name, _ = strings.Cut(repo, "/")
	g.client, err = github.NewClient(
		github.WithTransport(g.transport), github.WithURLs(new(api.String()), nil), github.WithTimeout(time.Minute),
		github.WithUserAgent("agentflow"), github.WithDisableRateLimitCheck(),
	)
	return g, err
}

// A pull is a pull request. read is the time at which it was read, by GitHub's clock.
type pull struct {
	// base is the name of the branch that it would be merged into.
	head, base, url string
	closed, merged  bool
	updated, read   time.Time
}

func (g *GitHub) pull(ctx context.Context, number int) (pull, error) {
	pr, response, err := g.client.PullRequests.Get(ctx, g.owner, g.name, number)
	if err != nil {
		return pull{}, g.explain(fmt.Sprintf("%s/%s#%d", g.owner, g.name, number), response, err)
	}
	head := pr.GetHead().GetSHA()
	if len(head) != 40 && len(head) != 64 || strings.Trim(head, "0123456789abcdef") != "" {
		return pull{}, unavailable("the pull request has no head commit")
	}
	if pr.GetBase().GetRef() == "" {
		return pull{}, unavailable("the pull request has no base branch")
	}
	return pull{
		head: head, base: pr.GetBase().GetRef(), url: g.link(pr.GetHTMLURL()), closed: pr.GetState() != "open", merged: pr.GetMerged(),
		updated: pr.GetUpdatedAt().Time, read: serverTime(response.Header),
	}, nil
}

// snapshot reads the checks of the pull request's head, and what its base requires.
func (g *GitHub) snapshot(ctx context.Context, p pull) (s snapshot, err error) {
	s.pull = p
	if s.checks, s.workflows, err = g.checks(ctx, p.head); err != nil {
		return s, err
	}
	s.required, err = g.required(ctx, p)
	return s, err
}

// checks returns those of a commit's checks that count, and the latest run of each workflow.
func (g *GitHub) checks(ctx context.Context, commit string) (checks, workflowRuns []check, _ error) {
	runs, err := list(g, "the check runs", func(o github.ListOptions) ([]*github.CheckRun, int, *github.Response, error) {
		r, response, err := g.client.Checks.ListCheckRunsForRef(ctx, g.owner, g.name, commit, &github.ListCheckRunsOptions{Filter: new("latest"), ListOptions: o})
		return r.GetCheckRuns(), count(cmp.Or(r, &github.ListCheckRunsResults{}).Total), response, err
	})
	if err != nil {
		return nil, nil, err
	}
	statuses, err := list(g, "the commit statuses", func(o github.ListOptions) ([]*github.RepoStatus, int, *github.Response, error) {
		r, response, err := g.client.Repositories.GetCombinedStatus(ctx, g.owner, g.name, commit, &o)
		return r.GetStatuses(), count(cmp.Or(r, &github.CombinedStatus{}).TotalCount), response, err
	})
	if err != nil {
		return nil, nil, err
	}
	workflows, err := list(g, "the workflow runs", func(o github.ListOptions) ([]*github.WorkflowRun, int, *github.Response, error) {
		r, response, err := g.client.Actions.ListRepositoryWorkflowRuns(ctx, g.owner, g.name, &github.ListWorkflowRunsOptions{HeadSHA: commit, ListOptions: o})
		return r.GetWorkflowRuns(), count(cmp.Or(r, &github.WorkflowRuns{}).TotalCount), response, err
	})
	// 404 may mean that the server has no Actions. The check suites show whether it has.
	if finding.Has(err, finding.GitHubNotFound) && !slices.ContainsFunc(runs, func(r *github.CheckRun) bool { return r.GetApp().GetSlug() == actionsApp }) {
		if used, suitesErr := g.usesActions(ctx, commit); !used {
			err = suitesErr
		}
	}
	if err != nil {
		return nil, nil, err
	}
	checks, workflowRuns = current(runs, statuses, workflows)
	return checks, workflowRuns, nil
}

// usesActions reports whether the commit has a workflow run, even one without jobs.
func (g *GitHub) usesActions(ctx context.Context, commit string) (bool, error) {
	suites, err := list(g, "the check suites", func(o github.ListOptions) ([]*github.CheckSuite, int, *github.Response, error) {
		r, response, err := g.client.Checks.ListCheckSuitesForRef(ctx, g.owner, g.name, commit, &github.ListCheckSuiteOptions{ListOptions: o})
		return r.GetCheckSuites(), count(cmp.Or(r, &github.ListCheckSuiteResults{}).Total), response, err
	})
	return slices.ContainsFunc(suites, func(s *github.CheckSuite) bool { return s.GetApp().GetSlug() == actionsApp }), err
}

// count returns the total, or -1 if the answer has none. Such an answer must not pass for an empty
// list.
func count(total *int) int { return *cmp.Or(total, new(-1)) }

// list reads every page of a list. It takes only the page number from a Link header, and never an
// address. It compares the result with the total, because an item can move between pages while they
// are read.
func list[T interface{ GetID() int64 }](g *GitHub, what string, read func(github.ListOptions) ([]T, int, *github.Response, error)) (all []T, err error) {
	ids := map[int64]bool{}
	for o := (github.ListOptions{PerPage: pageSize, Page: 1}); ; o.Page++ {
		items, total, response, err := read(o)
		if err != nil {
			return nil, g.explain(what, response, err)
		}
		for _, item := range items {
			all, ids[item.GetID()] = append(all, item), true
		}
		switch {
		case max(total, len(all)) > maxChecks:
			return nil, finding.Finding{
				Code: finding.CITooManyChecks, Problem: fmt.Sprintf("%s of the head commit exceed the limit of %d", what, maxChecks),
				Next: "push a new commit, which starts with none",
			}
		case response.NextPage > o.Page && len(items) > 0:
		case total < 0 || len(all) < total || o.Page > 1 && len(ids) < total:
			return nil, unavailable("the list of " + what + " was incomplete")
		default:
			return all, nil
		}
	}
}
