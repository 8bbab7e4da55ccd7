// Package modeltest is a scripted model server on loopback, for running the
// real agent CLIs in tests. It speaks Anthropic's messages and OpenAI's
// responses and chat completions. Only tests import it.
//
// The place in the script is read from the conversation that a request
// carries, so one server can serve any number of runs, even at once.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Every answer reports this usage. InputTokens includes CachedTokens.
const (
	InputTokens  = 100
	CachedTokens = 40
	OutputTokens = 10
)

// A Server plays a script and records what it was asked.
type Server struct {
	// URL has no path. Model calls are recognised by how their path ends, so
	// any prefix, such as /v1, may be added.
	URL string
	// CodexModels, if set before the first request, is the list of the account's models for Codex.
	CodexModels []json.RawMessage

	script   []Step
	mu       sync.Mutex
	requests []Request
	// failures is how many more calls get failure.
	failures int
	failure  Step
}

// Start starts a server that stops when the test ends.
func Start(tb testing.TB, script ...Step) *Server {
	tb.Helper()
	s := &Server{script: script}
	listener := httptest.NewServer(s)
	tb.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// Requests returns every request so far, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Calls returns the requests that asked the model for an answer.
func (s *Server) Calls() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool { return formatOf(r.Path) == nil })
}

// Received reports whether text was in the body of any request. text must have no character that
// JSON escapes.
func (s *Server) Received(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool { return strings.Contains(r.Body, text) })
}

// Last returns the last of Calls, whose conversation holds every earlier step.
// If there was none, it is empty.
func (s *Server) Last() Request {
	calls := s.Calls()
	if len(calls) == 0 {
		return Request{}
	}
	return calls[len(calls)-1]
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req := parse(r, body)
	s.mu.Lock()
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	switch write := formatOf(req.Path); {
	case write != nil && r.Method == http.MethodPost:
		s.answer(w, req, write)
	case r.Header.Get("Upgrade") != "": // With this status, Codex turns to plain HTTP at once.
		writeError(w, http.StatusUpgradeRequired, "no WebSockets")
	case strings.HasSuffix(req.Path, "/count_tokens"):
		writeJSON(w, http.StatusOK, object{"input_tokens": InputTokens})
	case strings.HasSuffix(req.Path, "/models") && s.CodexModels != nil:
		writeJSON(w, http.StatusOK, object{"models": s.CodexModels})
	case strings.HasSuffix(req.Path, "/models"):
		writeJSON(w, http.StatusOK, catalogue())
	case strings.HasSuffix(req.Path, "/copilot_internal/user"):
		writeJSON(w, http.StatusOK, copilotUser())
	case strings.HasSuffix(req.Path, "/copilot/mcp_registry"):
		writeJSON(w, http.StatusOK, object{"mcp_registries": []object{}})
	default:
		writeError(w, http.StatusNotFound, "no such path")
	}
}

func (s *Server) answer(w http.ResponseWriter, req Request, write format) {
	step := s.stepFor(req)
	if step.trouble != nil && !step.trouble(w, req) {
		return
	}
	a := answer{text: step.say}
	if step.call != nil {
		a = step.call(req)
	}
	a.model, a.id = req.Model, fmt.Sprintf("%s%d", callPrefix, req.calls)
	write(events{w}, a)
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

// writeError writes an error in a shape that the clients of all three formats accept.
func writeError(w http.ResponseWriter, status int, message string) {
	kind := "api_error"
	switch status {
	case http.StatusUnauthorized:
		kind = "authentication_error"
	case http.StatusTooManyRequests:
		kind = "rate_limit_error"
	}
	writeJSON(w, status, object{"type": "error", "error": object{"type": kind, "message": message}})
}

// Env returns the variables that sign a provider's CLI in with this key, and point it at the
// server.
func (s *Server) Env(provider, key string) []string {
	return map[string][]string{
		"claude":  {"ANTHROPIC_API_KEY=" + key, "ANTHROPIC_BASE_URL=" + s.URL},
		"codex":   {"OPENAI_API_KEY=" + key, "OPENAI_BASE_URL=" + s.URL + "/v1"},
		"copilot": {"COPILOT_PROVIDER_API_KEY=" + key, "COPILOT_PROVIDER_BASE_URL=" + s.URL + "/v1", "COPILOT_MODEL=gpt-4.1"},
	}[provider]
}
