package launcher

import (
	"fmt"
	"time"

	"agentflow/internal/network/broker"
)

// An Agent is what a provider's CLI said about its own run. Like a Report, it
// is a claim.
type Agent struct {
	Provider string `json:"provider"`
	Version  string `json:"version"`
	// Ending is "completed", "failed" or "cut-off".
	Ending  string `json:"ending"`
	Session string `json:"session,omitempty"`
	// Message is the agent's last message.
	Message string   `json:"message,omitempty"`
	Tokens  Tokens   `json:"tokens"`
	CostUSD *float64 `json:"cost_usd,omitempty"`
}

// Tokens has the same meaning for every provider: Input leaves out Cached.
type Tokens struct {
	Input  int64 `json:"input"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output"`
}

// Usage is what the broker counted.
type Usage struct {
	Requests int64  `json:"requests"`
	Tokens   Tokens `json:"tokens"`
	// Estimated says that an answer gave no count, so that Tokens holds a guess.
	Estimated bool `json:"estimated,omitempty"`
	// Stop is why the broker ended the run, if it did: "requests", "tokens",
	// "key-rejected", "login-failed" or "usage-limit".
	Stop string `json:"stop,omitempty"`
	// RetryAt is when a usage limit ends, if the provider said so.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// Summary is the counts in one line.
func (u Usage) Summary() string {
	text := fmt.Sprintf("%d requests, %d input, %d cached and %d output tokens", u.Requests, u.Tokens.Input, u.Tokens.Cached, u.Tokens.Output)
	if u.Estimated {
		text += " (partly estimated)"
	}
	return text
}

// A brokerStop is the cause when the broker ends a run.
type brokerStop struct{ broker.Stop }

func (s brokerStop) Error() string { return s.Cause + ": " + s.Detail }

// turnedAway reports whether the provider, and not the work, ended the run. Such
// a run uses up no attempt.
func (u *Usage) turnedAway() bool {
	return u != nil && u.Stop != "" && u.Stop != "requests" && u.Stop != "tokens"
}

func (s brokerStop) verdict() verdict {
	switch s.Cause {
	case "key-rejected":
		return verdict{state: Failed, status: exitFailed, reason: "the key was rejected: " + s.Detail, next: "set a valid key, or sign in again"}
	case "login-failed":
		return verdict{state: Failed, status: exitFailed, reason: "the stored login cannot be used: " + s.Detail, next: "sign in again"}
	case "usage-limit":
		next := "wait until the provider's limit has passed"
		if !s.RetryAt.IsZero() {
			next = "retry after " + s.RetryAt.UTC().Format(time.RFC3339)
		}
		return verdict{state: Stopped, status: exitStopped, reason: "the provider's usage limit was reached: " + s.Detail, next: next}
	}
	return verdict{
		state: Stopped, status: exitStopped, reason: "the budget of " + s.Cause + " is used up: " + s.Detail,
		next: "see whether the agent was going in circles, or raise budget." + s.Cause,
	}
}
