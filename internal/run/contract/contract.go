// Package contract defines the wait contract: the time limits and the conditions, called
// predicates, that end a wait. It parses and validates a contract. Package wait evaluates one.
package contract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"agentflow/internal/base/finding"
)

// The roles that a predicate can have.
const (
	Progress = "progress"
	Success  = "success"
	Failure  = "failure"
)

// Launcher is the default cleanup owner.
const Launcher = "launcher"

// The default time limits.
const (
	Silence  = 10 * time.Minute
	Deadline = 30 * time.Minute
	Interval = time.Second
	Timeout  = 10 * time.Second
	// LaunchDeadline replaces Deadline for a worker. An agent's session often takes over an hour.
	LaunchDeadline = 2 * time.Hour
)

// Terms are a contract as the user wrote it, in flags or in the manifest. An empty field means the
// default.
type Terms struct {
	Progress, Success, Failure []string
	Silence, Deadline          time.Duration
	// Interval is the pause between two polls of a file, command or port. Timeout is the time limit
	// of one poll.
	Interval, Timeout time.Duration
	Cleanup           string
}

// Over returns t, with base's value for each term that t leaves empty.
func (t Terms) Over(base Terms) Terms {
	or := func(a, b []string) []string {
		if len(a) > 0 {
			return a
		}
		return b
	}
	return Terms{
		Progress: or(t.Progress, base.Progress), Success: or(t.Success, base.Success), Failure: or(t.Failure, base.Failure),
		Silence: cmp.Or(t.Silence, base.Silence), Deadline: cmp.Or(t.Deadline, base.Deadline),
		Interval: cmp.Or(t.Interval, base.Interval), Timeout: cmp.Or(t.Timeout, base.Timeout), Cleanup: cmp.Or(t.Cleanup, base.Cleanup),
	}
}

// A Contract says when a wait ends. Any one Progress predicate counts as progress, and any one
// Failure predicate fails the wait. Success needs every Success predicate to have held.
type Contract struct {
	Progress, Success, Failure []Predicate
	// Silence is zero for no limit.
	Silence, Deadline, Interval, Timeout time.Duration
	Cleanup                              string
}

// maxPredicates is the maximum number of predicates in one role. It limits the work for each line
// of output, and the number of concurrent polls.
const maxPredicates = 16

// Contract parses and validates the terms, and fills in the defaults. The Path of each finding is
// the name of the invalid term. The caller should replace it with the flag or field that set the
// term.
func (t Terms) Contract(hasCommand bool) (Contract, finding.List) {
	var found finding.List
	refuse := func(term, problem, next string) {
		found = append(found, finding.Finding{Code: finding.WaitInvalid, Path: term, Problem: problem, Next: next})
	}
	parse := func(role string, texts []string) (list []Predicate) {
		if len(texts) > maxPredicates {
			refuse(role, fmt.Sprintf("there are more than %d predicates", maxPredicates), "join some into one pattern or command")
			return nil
		}
		for _, text := range texts {
			p, err := Parse(text)
			if err = cmp.Or(err, p.Fits(role)); err != nil {
				refuse(role, err.Error(), "write one of "+Spellings)
			} else if !hasCommand && (p.Kind == Output || p.Kind == Exit || p.Kind == Report) {
				refuse(role, fmt.Sprintf("%s can never hold, since there is no command", p), "give a command after --")
			}
			list = append(list, p)
		}
		return list
	}
	c := Contract{
		Progress: parse(Progress, t.Progress), Success: parse(Success, t.Success), Failure: parse(Failure, t.Failure),
		Silence: t.Silence, Deadline: cmp.Or(t.Deadline, Deadline), Interval: cmp.Or(t.Interval, Interval), Timeout: cmp.Or(t.Timeout, Timeout),
		Cleanup: cmp.Or(t.Cleanup, Launcher),
	}
	if hasCommand && len(c.Progress) == 0 {
		c.Progress = []Predicate{{Kind: Output}, {Kind: Report}}
	}
	if len(c.Progress) > 0 {
		c.Silence = cmp.Or(c.Silence, Silence)
	}
	if times := []time.Duration{c.Silence, c.Deadline, c.Interval, c.Timeout}; slices.Min(times) < 0 || slices.Max(times) > 366*24*time.Hour {
		found = append(found, finding.Finding{
			Code: finding.LimitMissing, Path: "wait", Problem: "each time in the contract must be above zero, and within a year", Next: "give one such as --deadline 30m",
		})
	}
	if err := CheckOwner(c.Cleanup); err != nil {
		refuse("cleanup", err.Error(), "give launcher, or the name of a person or a team")
	} else if strings.EqualFold(c.Cleanup, Launcher) {
		c.Cleanup = Launcher
	}
	if len(found) == 0 && !c.canSucceed(hasCommand) {
		term := Failure
		if len(c.Success) > 0 || !hasCommand {
			term = Success
		}
		refuse(term, "the wait can never end in success", "give a success predicate that can hold while no failure predicate does")
	}
	return c, found
}

// Fits returns an error if p cannot be used in the role.
func (p Predicate) Fits(role string) error {
	switch {
	case role == Progress && p.Kind == Exit:
		return errors.New("an exit ends the wait, so it cannot be progress")
	case role != Progress && p.Kind == Report:
		return fmt.Errorf("a report of progress cannot be %s", role)
	case role != Progress && p == Predicate{Kind: Output}:
		return fmt.Errorf("output needs a pattern to mean %s", role)
	}
	return nil
}

// CheckOwner returns an error if name is not a valid cleanup owner.
func CheckOwner(name string) error {
	if len(name) > 100 || strings.TrimSpace(name) != name || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return errors.New("the cleanup owner is one line of at most 100 bytes, with no space around it")
	}
	return nil
}

func (c Contract) canSucceed(hasCommand bool) bool {
	if slices.ContainsFunc(c.Success, func(p Predicate) bool { return slices.Contains(c.Failure, p) }) {
		return false
	}
	if len(c.Success) > 0 && !c.NeedsExit() {
		return true
	}
	for status := range 256 {
		if _, failed := c.FailsOn(status); hasCommand && !failed {
			return true
		}
	}
	return false
}

// NeedsExit reports whether the wait can succeed only after the command has exited by itself.
func (c Contract) NeedsExit() bool {
	return len(c.Success) == 0 || slices.ContainsFunc(c.Success, func(p Predicate) bool { return p.Kind == Exit })
}

// FailsOn reports whether an exit status fails the wait, and returns the predicate that describes
// the failure. A status fails if a Failure predicate covers it. Otherwise, if Success has exit
// predicates, a status fails unless each of them covers it. Otherwise every status but 0 fails.
func (c Contract) FailsOn(status int) (Predicate, bool) {
	if i := slices.IndexFunc(c.Failure, func(p Predicate) bool { return p.Covers(status) }); i >= 0 {
		return c.Failure[i], true
	}
	failed := status != 0
	if slices.ContainsFunc(c.Success, func(p Predicate) bool { return p.Kind == Exit }) {
		failed = slices.ContainsFunc(c.Success, func(p Predicate) bool { return p.Kind == Exit && !p.Covers(status) })
	}
	return Predicate{Exit, fmt.Sprint(status)}, failed
}

// Spell returns each predicate as text that Parse accepts.
func Spell(list []Predicate) []string {
	texts := make([]string, len(list))
	for i, p := range list {
		texts[i] = p.String()
	}
	return texts
}
