package ciwatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"

	"agentflow/internal/base/finding"
)

// maxRulePages is the maximum number of pages of rules that are read for a branch.
const maxRulePages = maxChecks / pageSize

// A requirement is a check or a workflow that must succeed. Its name may come from GitHub, and is not
// yet cleaned.
type requirement struct {
	// name is a check's name, or a workflow's path.
	name     string
	workflow bool
	// source is the app that must report the check, or the repository that holds the workflow. It is 0 if
	// any will do.
	source int64
}

// named returns the requirements that --require gives.
func named(names []string) (all []requirement) {
	for _, name := range names {
		all = append(all, requirement{name: name})
	}
	return all
}

func (r requirement) String() string {
	switch {
	case r.workflow:
		return "the workflow " + r.name
	case r.source != 0:
		return fmt.Sprintf("%s (from app %d)", r.name, r.source)
	}
	return r.name
}

// candidates returns the checks or the workflow runs of s that can meet r.
func (r requirement) candidates(s snapshot) []check {
	if r.workflow {
		return slices.DeleteFunc(slices.Clone(s.workflows), func(run check) bool {
			// GitHub may put OWNER/NAME/ before the path, and @REF after it.
			path, _, _ := strings.Cut(run.path, "@")
			return !strings.HasSuffix("/"+path, "/"+r.name) || !r.allows(run.source) && run.source != 0
		})
	}
	return slices.DeleteFunc(slices.Clone(s.checks), func(c check) bool {
		sameName := c.name == r.name || c.commitStatus && strings.EqualFold(c.name, r.name)
		return !sameName || !r.allows(c.source)
	})
}

func (r requirement) allows(source int64) bool { return r.source == 0 || r.source == source }

// required returns what the protection and the rulesets of the pull request's base branch require.
func (g *GitHub) required(ctx context.Context, p pull) ([]requirement, error) {
	b, response, err := g.branch(ctx, p.base)
	// The base of a closed pull request may have been deleted.
	if deleted := p.closed && hasStatus(response, http.StatusNotFound); err != nil && !deleted && !beyondPlan(err) {
		return nil, g.explain("the protection of the branch "+g.line(p.base, longestName), response, err)
	}
	if err == nil && (b.Protected == nil || *b.Protected && b.Protection == nil) {
		return nil, unavailable("the base branch came without its protection")
	}
	// Rulesets also make a branch protected, so this is set if only they can explain that.
	hasRulesets := b.Protected != nil && *b.Protected && !b.Protection.Enabled
	all, err := g.rules(ctx, p.base, hasRulesets)
	all = append(all, b.Protection.requirements()...)
	slices.SortFunc(all, func(a, b requirement) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.source, b.source))
	})
	return slices.Compact(all), err
}

// A branch is the answer of "Get a branch". It shows the required checks to anyone who can read the
// repository, while the endpoints for branch protection need an administrator.
type branch struct {
	Protected  *bool       `json:"protected"`
	Protection *protection `json:"protection"`
}

type protection struct {
	Enabled  bool `json:"enabled"`
	Required struct {
		Enforcement string                       `json:"enforcement_level"`
		Contexts    []string                     `json:"contexts"`
		Checks      []github.RequiredStatusCheck `json:"checks"`
	} `json:"required_status_checks"`
}

// branch does not use the library's GetBranch, which drops the message of an error and the fields
// "enabled" and "enforcement_level".
func (g *GitHub) branch(ctx context.Context, name string) (b branch, _ *github.Response, _ error) {
	request, err := g.client.NewRequest(ctx, http.MethodGet, fmt.Sprintf("repos/%s/%s/branches/%s", g.owner, g.name, url.PathEscape(name)), nil)
	if err != nil {
		return b, nil, err
	}
	response, err := g.client.Do(request, &b)
	return b, response, err
}

func (p *protection) requirements() (all []requirement) {
	if p == nil || p.Required.Enforcement == "off" {
		return nil
	}
	// Contexts repeats the names in Checks, and an older server has only Contexts.
	withApp := map[string]bool{}
	for _, c := range p.Required.Checks {
		all, withApp[c.Context] = append(all, requirement{name: c.Context, source: max(c.GetAppID(), 0)}), true
	}
	return append(all, named(slices.DeleteFunc(p.Required.Contexts, func(name string) bool { return withApp[name] }))...)
}

// rules returns what the active rulesets of the repository and its organisation require of a branch.
// expected says that the branch is known to have some.
func (g *GitHub) rules(ctx context.Context, name string, expected bool) (all []requirement, _ error) {
	for page := 1; page <= maxRulePages; page++ {
		rules, response, err := g.client.Repositories.ListRulesForBranch(ctx, g.owner, g.name, name, &github.ListOptions{PerPage: pageSize, Page: page})
		switch {
		// Every token that can see a repository may read its rules, so 404 comes from a server without rulesets.
		case page == 1 && (beyondPlan(err) || hasStatus(response, http.StatusNotFound) && !expected):
			return nil, nil
		case err != nil:
			return nil, g.explain("the rules of the branch "+g.line(name, longestName), response, err)
		case rules == nil:
			return nil, unavailable("the base branch's rules came with no list")
		}
		for _, rule := range rules.RequiredStatusChecks {
			for _, c := range rule.Parameters.RequiredStatusChecks {
				all = append(all, requirement{name: c.GetContext(), source: max(c.GetIntegrationID(), 0)})
			}
		}
		for _, rule := range rules.Workflows {
			for _, w := range rule.Parameters.Workflows {
				all = append(all, requirement{name: w.GetPath(), workflow: true, source: w.GetRepositoryID()})
			}
		}
		if response.NextPage <= page {
			return all, nil
		}
	}
	return nil, finding.Finding{
		Code: finding.CITooManyChecks, Problem: fmt.Sprintf("the rules of the base branch exceed the limit of %d", maxChecks),
		Next: "remove rulesets that the branch does not need",
	}
}

func hasStatus(r *github.Response, status int) bool { return r != nil && r.StatusCode == status }

// beyondPlan reports whether GitHub refused because the owner's plan has no such feature for a private
// repository. Nothing is then required. Only the message tells that 403 from a lack of permission.
func beyondPlan(err error) bool {
	answer, ok := errors.AsType[*github.ErrorResponse](err)
	return ok && answer.Response.StatusCode == http.StatusForbidden && strings.HasPrefix(answer.Message, "Upgrade to GitHub ")
}
