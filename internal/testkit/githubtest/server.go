// Package githubtest is a loopback mock of the parts of GitHub's REST API that
// describe a pull request's checks, and what its base requires. It pages with Link headers, answers
// If-None-Match, counts a rate limit, and fails the test on anything but a read.
package githubtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Repo is the one repository, and Token the one token, that a Server knows.
const (
	Repo  = "acme/app"
	Token = "made-up-github-token"
)

// TB is the part of testing.TB that a Server needs.
type TB interface {
	Errorf(format string, args ...any)
	Cleanup(func())
}

// A Request is a request that the server has answered.
type Request struct {
	URI, Authorization string
	Status             int
}

// A Server is safe for concurrent use. Its repository is private.
type Server struct {
	URL string

	tb TB
	// longAgo is the default for every time that a test does not set.
	longAgo time.Time

	mu        sync.Mutex
	pulls     map[int]Pull
	checks    map[string][]Check
	workflows map[string][]Workflow
	branches  map[string]Branch
	ids       map[string]int
	used      int
	requests  []Request
	intercept func(http.ResponseWriter, *http.Request) bool
}

// New starts a server, which ends with the test.
func New(tb TB) *Server {
	s := &Server{
		tb: tb, longAgo: time.Now().Add(-time.Hour),
		pulls: map[int]Pull{}, checks: map[string][]Check{}, workflows: map[string][]Workflow{}, ids: map[string]int{},
		branches: map[string]Branch{DefaultBranch: {}},
	}
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(http.Header, *http.Request) any{
		"/pulls/{number}": s.pull, "/commits/{sha}/check-runs": s.checkRuns, "/commits/{sha}/status": s.statuses, "/actions/runs": s.workflowRuns,
		"/commits/{sha}/check-suites": s.checkSuites, "/branches/{branch...}": s.branch, "/rules/branches/{branch...}": s.rules,
	} {
		mux.HandleFunc("/repos/"+Repo+pattern, func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, answer) })
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { Fail(w, http.StatusNotFound, "Not Found") })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, mux) }))
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Env points agentflow at the server.
func (s *Server) Env() []string { return []string{"GITHUB_API_URL=" + s.URL, "GH_TOKEN=" + Token} }

// Intercept makes the server pass each later GET request to f first. f reports whether it has
// answered the request, and may call the server's methods.
func (s *Server) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// Requests returns the requests that have been answered so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// A recorder is a ResponseWriter that logs the request before the client can see the answer.
type recorder struct {
	http.ResponseWriter
	s *Server
	r *http.Request
}

func (w recorder) WriteHeader(status int) {
	w.s.mu.Lock()
	w.s.requests = append(w.s.requests, Request{w.r.RequestURI, w.r.Header.Get("Authorization"), status})
	w.s.mu.Unlock()
	w.ResponseWriter.WriteHeader(status)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, routes http.Handler) {
	w = recorder{w, s, r}
	s.mu.Lock()
	intercept := s.intercept
	s.mu.Unlock()
	switch credential := r.Header.Get("Authorization"); {
	case r.Method != http.MethodGet:
		s.tb.Errorf("GitHub was sent %s %s, which is not a read", r.Method, r.RequestURI)
		Fail(w, http.StatusForbidden, "Resource not accessible by personal access token")
	case intercept != nil && intercept(w, r):
	case credential == "":
		Fail(w, http.StatusNotFound, "Not Found")
	case credential != "Bearer "+Token:
		Fail(w, http.StatusUnauthorized, "Bad credentials")
	default:
		routes.ServeHTTP(w, r)
	}
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, answer func(http.Header, *http.Request) any) {
	s.mu.Lock()
	value := answer(w.Header(), r)
	body, _ := json.Marshal(value) // It holds only plain values.
	tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(body))
	unchanged := r.Header.Get("If-None-Match") == tag
	if !unchanged {
		s.used++
	}
	quota(w, s.used, s.longAgo.Add(2*time.Hour))
	s.mu.Unlock()
	switch {
	case value == nil:
		Fail(w, http.StatusNotFound, "Not Found")
	case unchanged:
		w.Header().Set("ETag", tag)
		w.Header().Del("Link")
		w.WriteHeader(http.StatusNotModified)
	default:
		w.Header().Set("ETag", tag)
		send(w, http.StatusOK, body)
	}
}

func send(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(body) // The client may have gone.
}

const hourly = 5000

func quota(w http.ResponseWriter, used int, reset time.Time) {
	for name, value := range map[string]int{"Limit": hourly, "Used": used, "Remaining": max(hourly-used, 0), "Reset": int(reset.Unix())} {
		w.Header().Set("X-RateLimit-"+name, strconv.Itoa(value))
	}
	w.Header().Set("X-RateLimit-Resource", "core")
}

// Fail answers with an error in GitHub's shape.
func Fail(w http.ResponseWriter, status int, message string) {
	body, _ := json.Marshal(object{"message": message, "documentation_url": "https://docs.github.com/rest", "status": strconv.Itoa(status)})
	send(w, status, body)
}

// PrimaryLimit answers that the hour's requests are used up until reset.
func PrimaryLimit(w http.ResponseWriter, reset time.Time) {
	quota(w, hourly, reset)
	Fail(w, http.StatusForbidden, "API rate limit exceeded for user ID 1.")
}

// SecondaryLimit answers that requests came too fast. With 0 seconds it does not
// say how long to wait.
func SecondaryLimit(w http.ResponseWriter, status, seconds int) {
	quota(w, 1, time.Now().Add(time.Hour))
	if seconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	Fail(w, status, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.")
}
