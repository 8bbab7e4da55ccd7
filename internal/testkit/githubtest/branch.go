package githubtest

import (
	"hash/crc32"
	"net/http"
)

const (
	// DefaultBranch exists on every Server, and starts with no protection.
	DefaultBranch = "main"
	// RepoID is the id of Repo.
	RepoID = 1
	// PlanRefusal is the message of the 403 for a feature that a free plan lacks in a private repository.
	PlanRefusal = "Upgrade to GitHub Pro or make this repository public to enable this feature."
)

// AppID returns the id of the app with this slug.
func AppID(slug string) int64 { return int64(crc32.ChecksumIEEE([]byte(slug))) }

// A Branch is what a branch requires of a pull request.
type Branch struct {
	// Protection holds the checks of a branch protection rule.
	Protection []Required
	// Rules holds one rule of a ruleset for each entry.
	Rules []Required
}

// A Required is a required check, or in a ruleset a required workflow.
type Required struct {
	// App is the slug of the app that must report the check. Any will do if it is empty.
	Check, App string
	// Workflow is the path of a file in the repository whose id is Repo.
	Workflow string
	Repo     int
}

// SetBranch creates or replaces a branch.
func (s *Server) SetBranch(name string, b Branch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.branches[name] = b
}

// branch shows nothing of rulesets, except that they make the branch protected.
func (s *Server) branch(_ http.Header, r *http.Request) any {
	b, ok := s.branches[r.PathValue("branch")]
	if !ok {
		return nil
	}
	level, contexts, checks := "off", []string{}, []object{}
	for _, required := range b.Protection {
		check := object{"context": required.Check, "app_id": nil}
		if required.App != "" {
			check["app_id"] = AppID(required.App)
		}
		level, contexts, checks = "non_admins", append(contexts, required.Check), append(checks, check)
	}
	return object{
		"name": r.PathValue("branch"), "protected": len(b.Protection)+len(b.Rules) > 0,
		"protection": object{"enabled": len(b.Protection) > 0, "required_status_checks": object{"enforcement_level": level, "contexts": contexts, "checks": checks}},
	}
}

// rules answers for a branch that does not exist too.
func (s *Server) rules(h http.Header, r *http.Request) any {
	rules := []object{}
	for at, required := range s.branches[r.PathValue("branch")].Rules {
		check := object{"context": required.Check}
		if required.App != "" {
			check["integration_id"] = AppID(required.App)
		}
		kind, parameters := "required_status_checks", object{"strict_required_status_checks_policy": false, "required_status_checks": []object{check}}
		if required.Workflow != "" {
			kind, parameters = "workflows", object{"workflows": []object{{"path": required.Workflow, "repository_id": required.Repo, "ref": "refs/heads/main"}}}
		}
		rules = append(rules, object{"type": kind, "parameters": parameters, "ruleset_source_type": "Repository", "ruleset_source": Repo, "ruleset_id": at + 1})
	}
	return s.page(h, r, rules)
}
