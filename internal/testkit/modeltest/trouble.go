package modeltest

import (
	"maps"
	"net/http"
	"strings"
	"time"
)

// A trouble takes the place of an answer. It reports whether the answer should follow after all.
type trouble func(w http.ResponseWriter, req Request) (answer bool)

// Fail answers this request and every retry with an HTTP error. The headers
// are pairs of name and value.
func Fail(status int, headers ...string) Step {
	return FailWith(status, "scripted failure", headers...)
}

// FailWith is Fail with a message.
func FailWith(status int, message string, headers ...string) Step {
	header := http.Header{}
	for i := 0; i+1 < len(headers); i += 2 {
		header.Add(headers[i], headers[i+1])
	}
	return Step{trouble: func(w http.ResponseWriter, _ Request) bool {
		maps.Copy(w.Header(), header)
		writeError(w, status, message)
		return false
	}}
}

// FailInStream answers with the status 200, and then reports an error in the stream, as OpenAI's
// responses do.
func FailInStream(code, message string) Step {
	return Step{trouble: func(w http.ResponseWriter, _ Request) bool {
		events{w}.named("response.created", object{"response": object{"id": "resp_failed", "status": "in_progress"}})
		events{w}.named("response.failed", object{"response": object{
			"id": "resp_failed", "status": "failed", "usage": nil, "error": object{"code": code, "message": message},
		}})
		return false
	}}
}

// Drop closes the connection with no answer.
func Drop() Step {
	return Step{trouble: func(http.ResponseWriter, Request) bool { panic(http.ErrAbortHandler) }}
}

// AfterReasoning is s, with reasoning of this length before it. It needs OpenAI's responses.
func (s Step) AfterReasoning(length time.Duration) Step {
	s.trouble = func(w http.ResponseWriter, req Request) bool {
		for end := time.Now().Add(length); time.Now().Before(end) && strings.HasSuffix(req.Path, "/responses"); time.Sleep(200 * time.Millisecond) {
			events{w}.named("response.in_progress", object{"response": object{"id": "resp_reasoning", "status": "in_progress"}})
		}
		return true
	}
	return s
}

// FailFirst answers the next n model calls with the failure, wherever in the script they are.
func (s *Server) FailFirst(n int, failure Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures, s.failure = n, failure
}

// stepFor returns a failure that is due, or else the script's step.
func (s *Server) stepFor(req Request) Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failures > 0 {
		s.failures--
		return s.failure
	}
	return nextStep(s.script, req)
}
