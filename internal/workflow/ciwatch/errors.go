package ciwatch

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"agentflow/internal/base/finding"
)

// A temporaryError is a temporary failure. The request may be repeated after wait.
type temporaryError struct {
	finding.Finding
	wait time.Duration
}

func (s temporaryError) Unwrap() error { return s.Finding }

func unavailable(why string) temporaryError {
	return temporaryError{Finding: finding.Finding{
		Code: finding.GitHubUnavailable, Problem: "GitHub gave no usable answer: " + why, Next: "try again later, and check GITHUB_API_URL if this lasts",
	}}
}

// explain turns the error of a request into a finding or a temporaryError. what names the thing requested.
func (g *GitHub) explain(what string, response *github.Response, err error) error {
	if f, ok := errors.AsType[finding.Finding](err); ok {
		f.Problem = g.line(f.Problem, longestMessage)
		return f
	}
	message := err.Error()
	if answer, ok := errors.AsType[*github.ErrorResponse](err); ok {
		message = fmt.Sprint(answer.Response.StatusCode, " ", answer.Message)
	}
	message = g.line(message, longestMessage)
	if response == nil {
		return unavailable(message)
	}
	if wait, limited := rateLimit(response.Response, message); limited {
		f := finding.Finding{Code: finding.GitHubRateLimited, Problem: "GitHub's rate limit allows no request for " + wait.String(), Next: "try again after that"}
		if g.transport.token == "" {
			f.Next = "set GH_TOKEN or run `gh auth login`, for a higher limit"
		}
		return temporaryError{f, wait}
	}
	f := finding.Finding{Next: g.tokenAdvice}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		f.Code, f.Problem = finding.GitHubDenied, fmt.Sprintf("GitHub refused to show %s, %s: %s", what, g.asWhom, message)
	case status/100 == 4 && status != http.StatusRequestTimeout:
		f.Code, f.Problem = finding.GitHubNotFound, fmt.Sprintf("GitHub did not find %s, %s: %s", what, g.asWhom, message)
		f.Next = "check --repo and --pr; for a private repository, " + f.Next
	default:
		return unavailable(message)
	}
	return f
}

// rateLimit reports whether r is a rate-limit response, and how long to wait. Retry-After comes first,
// because a secondary limit also carries the hourly reset time, which does not apply to it.
func rateLimit(r *http.Response, message string) (wait time.Duration, limited bool) {
	if r.StatusCode != http.StatusForbidden && r.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.ParseUint(r.Header.Get("Retry-After"), 10, 31); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second, true
	}
	usedUp, now := r.Header.Get("X-RateLimit-Remaining") == "0", serverTime(r.Header)
	if reset, err := strconv.ParseInt(r.Header.Get("X-RateLimit-Reset"), 10, 40); usedUp && err == nil && !now.IsZero() {
		return max(time.Unix(reset+1, 0).Sub(now), time.Second), true
	}
	return time.Minute, usedUp || r.StatusCode == http.StatusTooManyRequests || strings.Contains(strings.ToLower(message), "rate limit")
}
