package broker

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/ui"
)

const (
	shortWait = time.Minute // a rate limit with at most this wait is left for the agent to retry
	// maxQuoted is the maximum length of the provider's words in a Stop.
	maxQuoted = 300
)

// A failure is a request that failed because of the provider, the account or the network. A request
// that was itself at fault, such as one that is too long, is not a failure.
type failure struct {
	Stop
	// lasting is set if a retry cannot help, so that the run stops at once.
	lasting bool
	// unauthorized is set for a 401.
	unauthorized bool
}

// errorCause returns the cause that an error's type or code stands for, or "" if it may be the
// request's own fault. lasting is set for a quota that is used up, as opposed to a brief rate limit.
func errorCause(word string) (cause string, lasting bool) {
	switch word {
	case "usage_limit_reached", "usage_not_included", "insufficient_quota", "quota_exceeded", "billing_error", "billing_hard_limit_reached":
		return UsageLimit, true
	case "rate_limit_exceeded", "rate_limit_error":
		return UsageLimit, false
	case "overloaded_error", "api_error", "timeout_error", "server_error", "server_is_overloaded", "slow_down", "service_unavailable_error":
		return Unavailable, false
	}
	return "", false
}

// accountCause returns the cause that the message of a 400 stands for, or "". Anthropic reports these
// states of an account with the same status and type as a malformed request. Only the start counts,
// because the rest of a message may quote the request.
func accountCause(message string) string {
	starts := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.HasPrefix(message, phrase) })
	}
	switch {
	case starts("Your credit balance is too low", "You're out of extra usage",
		"You have reached your specified API usage limits", "You have reached your specified workspace API usage limits"):
		return UsageLimit
	case starts("This organization has been disabled"):
		return KeyRejected
	}
	return ""
}

// failureIn returns the failure that an answer reports, or nil. The meter must have read the error.
func (x *exchange) failureIn(resp *http.Response) *failure {
	m, status := &x.meter, resp.StatusCode
	named, lasting := errorCause(m.errorWord)
	f := &failure{Stop: Stop{Detail: fmt.Sprintf("%s answered %d", x.host, status)}}
	switch {
	case lasting, status == http.StatusPaymentRequired:
		f.Cause, f.lasting = UsageLimit, true
	case status/100 == 2:
		f.Cause = named
	case resp.Header.Get("Cf-Mitigated") == "challenge":
		f.Cause = Challenged
	case status == http.StatusTooManyRequests:
		f.Cause = UsageLimit
	case status >= 500, status == http.StatusRequestTimeout:
		f.Cause = Unavailable
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		f.Cause, f.unauthorized = KeyRejected, status == http.StatusUnauthorized
	case status == http.StatusBadRequest:
		f.Cause = accountCause(m.errorMessage)
	}
	if f.Cause == "" {
		return nil
	}
	if f.Cause == UsageLimit {
		now := time.Now()
		f.RetryAt = retryAt(resp.Header, m, now)
		f.lasting = f.lasting || f.RetryAt.Sub(now) > shortWait
	}
	if lasting || status/100 == 2 {
		f.Detail += " with " + m.errorWord
	}
	if m.errorMessage != "" {
		f.Detail += ": " + x.quote(m.errorMessage)
	}
	return f
}

// unavailable returns a failure whose detail is the host followed by what.
func (x *exchange) unavailable(what string) *failure {
	return &failure{Stop: Stop{Cause: Unavailable, Detail: x.host + " " + what}}
}

// quote returns someone else's words as one short line with no secret.
func (x *exchange) quote(text string) string {
	return ui.Cut(strings.Join(strings.Fields(x.redactor.text(text)), " "), maxQuoted)
}
