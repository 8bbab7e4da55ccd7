package githubtest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

type object = map[string]any

const site = "https://github.example/" + Repo

// A Pull is a pull request. Updated defaults to an hour ago, as does every time in this package.
type Pull struct {
	// Base is DefaultBranch unless it is set.
	Head, Base     string
	Closed, Merged bool
	Updated        time.Time
}

// A Check is a check run, or a commit status.
type Check struct {
	Name string
	// State is a conclusion such as success or failure, or a status such as queued
	// or in_progress. For a commit status it is the state.
	State   string
	Summary string
	// CommitStatus selects the older API.
	CommitStatus bool
	// App is github-actions unless it is set. A commit status without one comes from a user.
	App string
	// A check with another Suite or Attempt gets a new and higher id.
	Suite, Attempt int
	At             time.Time
}

// A Workflow is one run of an Actions workflow, whose jobs are the checks of Suite.
type Workflow struct {
	Name, Event, State string
	Suite              int
	// Path is the workflow's file. Foreign is set if a ruleset runs it from another repository.
	Path    string
	Foreign bool
}

// SetHead opens the pull request, or moves its head.
func (s *Server) SetHead(number int, commit string) { s.SetPull(number, Pull{Head: commit}) }

// SetPull replaces a pull request.
func (s *Server) SetPull(number int, p Pull) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pulls[number] = p
}

// SetChecks replaces a commit's checks.
func (s *Server) SetChecks(commit string, checks ...Check) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checks[commit] = checks
	for _, c := range checks {
		s.checkID(commit, c)
	}
}

// SetWorkflows replaces a commit's workflow runs.
func (s *Server) SetWorkflows(commit string, runs ...Workflow) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workflows[commit] = runs
}

func (s *Server) id(key ...any) int {
	name := fmt.Sprintln(key...)
	if s.ids[name] == 0 {
		s.ids[name] = len(s.ids) + 1
	}
	return s.ids[name]
}

func (s *Server) checkID(commit string, c Check) int {
	return s.id(commit, c.Name, c.CommitStatus, c.App, c.Suite, c.Attempt)
}

func (s *Server) stamp(at time.Time) string {
	return cmp.Or(at, s.longAgo).UTC().Format(time.RFC3339)
}

func (s *Server) pull(_ http.Header, r *http.Request) any {
	number, _ := strconv.Atoi(r.PathValue("number"))
	p, ok := s.pulls[number]
	if !ok {
		return nil
	}
	state := "open"
	if p.Closed || p.Merged {
		state = "closed"
	}
	return object{
		"id": s.id("pull", number), "number": number, "state": state, "merged": p.Merged, "draft": false, "updated_at": s.stamp(p.Updated),
		"html_url": fmt.Sprintf("%s/pull/%d", site, number), "head": object{"ref": "topic", "sha": p.Head}, "base": object{"ref": cmp.Or(p.Base, DefaultBranch)},
	}
}

// progress splits a state into a status and a conclusion, which may be null.
func progress(state string) (status string, conclusion any) {
	if slices.Contains([]string{"queued", "in_progress", "waiting", "requested", "pending"}, state) {
		return state, nil
	}
	return "completed", state
}

// firstSuite keeps suite 0 from having the id 0.
const firstSuite = 1000

func (s *Server) checkRuns(h http.Header, r *http.Request) any {
	commit, runs := r.PathValue("sha"), []object{}
	for _, c := range s.checks[commit] {
		replaced := slices.ContainsFunc(s.checks[commit], func(o Check) bool {
			return o.Name == c.Name && o.App == c.App && o.Suite == c.Suite && o.Attempt > c.Attempt
		})
		if c.CommitStatus || replaced && r.FormValue("filter") != "all" {
			continue
		}
		id, app := s.checkID(commit, c), cmp.Or(c.App, "github-actions")
		run := object{
			"id": id, "name": c.Name, "head_sha": commit, "html_url": fmt.Sprintf("%s/runs/%d", site, id), "started_at": s.stamp(c.At), "completed_at": nil,
			"output":      object{"title": nil, "summary": c.Summary, "text": nil, "annotations_count": 0},
			"check_suite": object{"id": firstSuite + c.Suite}, "app": object{"id": AppID(app), "slug": app},
		}
		run["status"], run["conclusion"] = progress(c.State)
		if run["conclusion"] != nil {
			run["completed_at"] = s.stamp(c.At)
		}
		runs = append(runs, run)
	}
	return object{"total_count": len(runs), "check_runs": s.page(h, r, runs)}
}

func (s *Server) checkSuites(h http.Header, r *http.Request) any {
	commit, apps, suites := r.PathValue("sha"), map[int]string{}, []object{}
	for _, c := range s.checks[commit] {
		if !c.CommitStatus {
			apps[c.Suite] = cmp.Or(c.App, "github-actions")
		}
	}
	for _, w := range s.workflows[commit] {
		apps[w.Suite] = "github-actions"
	}
	for _, suite := range slices.Sorted(maps.Keys(apps)) {
		suites = append(suites, object{"id": firstSuite + suite, "head_sha": commit, "app": object{"id": AppID(apps[suite]), "slug": apps[suite]}})
	}
	return object{"total_count": len(suites), "check_suites": s.page(h, r, suites)}
}

func (s *Server) statuses(h http.Header, r *http.Request) any {
	commit, statuses, states := r.PathValue("sha"), []object{}, map[string]bool{}
	for _, c := range s.checks[commit] {
		if c.CommitStatus {
			id := s.checkID(commit, c)
			states[c.State] = true
			avatar := "u/1"
			if c.App != "" {
				avatar = fmt.Sprint("in/", AppID(c.App))
			}
			statuses = append(statuses, object{
				"id": id, "context": c.Name, "state": c.State, "description": c.Summary, "target_url": fmt.Sprintf("https://ci.example/builds/%d", id),
				"created_at": s.stamp(c.At), "updated_at": s.stamp(c.At), "avatar_url": "https://avatars.github.example/" + avatar + "?v=4",
			})
		}
	}
	state := "success"
	if states["failure"] || states["error"] {
		state = "failure"
	} else if states["pending"] || len(statuses) == 0 {
		state = "pending"
	}
	return object{"state": state, "sha": commit, "total_count": len(statuses), "statuses": s.page(h, r, statuses)}
}

func (s *Server) workflowRuns(h http.Header, r *http.Request) any {
	commit, runs := r.FormValue("head_sha"), []object{}
	for _, w := range s.workflows[commit] {
		id := s.id("run", commit, w.Suite)
		run := object{
			"id": id, "name": w.Name, "head_sha": commit, "event": cmp.Or(w.Event, "pull_request"), "workflow_id": s.id("workflow", w.Name),
			"check_suite_id": firstSuite + w.Suite, "html_url": fmt.Sprintf("%s/actions/runs/%d", site, id), "updated_at": s.stamp(time.Time{}),
		}
		kind := "workflows"
		if w.Foreign {
			kind = "required_workflows"
		}
		run["path"], run["repository"] = w.Path, object{"id": RepoID, "full_name": Repo}
		run["workflow_url"] = fmt.Sprintf("%s/repos/%s/actions/%s/%d", s.URL, Repo, kind, run["workflow_id"])
		run["status"], run["conclusion"] = progress(w.State)
		runs = append(runs, run)
	}
	return object{"total_count": len(runs), "workflow_runs": s.page(h, r, runs)}
}

// page returns the part of all that r asks for, newest first, and links to the other parts.
func (s *Server) page(h http.Header, r *http.Request, all []object) []object {
	slices.Reverse(all)
	query := r.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	at, _ := strconv.Atoi(query.Get("page"))
	size, at = min(cmp.Or(size, 30), 100), max(at, 1)
	var links []string
	link := func(rel string, page int) {
		query.Set("page", strconv.Itoa(page))
		links = append(links, fmt.Sprintf("<%s%s?%s>; rel=%q", s.URL, r.URL.Path, query.Encode(), rel))
	}
	if at > 1 {
		link("prev", at-1)
		link("first", 1)
	}
	if last := (len(all) + size - 1) / size; at < last {
		link("next", at+1)
		link("last", last)
	}
	if len(links) > 0 {
		h.Set("Link", strings.Join(links, ", "))
	}
	return all[min((at-1)*size, len(all)):min(at*size, len(all))]
}
