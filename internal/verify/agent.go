package verify

import (
	"slices"
	"strings"

	"agentflow/internal/git"
	"agentflow/internal/receipt"
	"agentflow/internal/workspace/worktree"
)

// agentAddresses are the endings of the addresses under which Claude Code, Codex and Copilot sign
// their own commits.
var agentAddresses = []string{"<noreply@anthropic.com>", "<noreply@openai.com>", "<codex@openai.com>", "+copilot@users.noreply.github.com>"}

// byAgent reports whether a commit says that an agent made it: it has one of agentflow's trailers,
// or an agent as its author or co-author. Whoever rewrites the commit can remove all of these.
func byAgent(c git.Commit) bool {
	if c.Truncated || isAgent(c.Author) || len(receipt.Find(c.Message)) > 0 {
		return true
	}
	for line := range strings.Lines(c.Message) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		is := func(trailer string) bool { return strings.EqualFold(name, strings.TrimRight(trailer, ": ")) }
		if is(worktree.RunTrailer) || is("Co-authored-by") && isAgent(value) {
			return true
		}
	}
	return false
}

func isAgent(person string) bool {
	person = strings.ToLower(person)
	return slices.ContainsFunc(agentAddresses, func(address string) bool { return strings.HasSuffix(person, address) })
}
