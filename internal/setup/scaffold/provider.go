package scaffold

import (
	"context"
	"os"

	"agentflow/internal/agent"
	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
)

const plainCommand = "command"

// Providers lists what Options.Provider may be.
func Providers() []string { return append(agent.Names(), plainCommand) }

// provider returns the agent that is closest to being ready for a launch, and what it still lacks.
// If chosen is set, only that agent is considered. Being installed counts most, then having a
// login, and then having files in the project.
func (p project) provider(ctx context.Context, chosen string) (best string, lacks finding.List) {
	best, top := chosen, -1
	for _, name := range agent.Names() {
		if chosen != "" && name != chosen {
			continue
		}
		adapter, _ := agent.For(name)
		_, findErr := adapter.Find(os.Getenv("PATH"), string(p))
		_, loginErr := adapter.Login(ctx, os.Getenv)
		score := 0
		for _, met := range []bool{findErr == nil, loginErr == nil, p.has(catalog.Find(name).Signs...)} {
			score *= 2
			if met {
				score++
			}
		}
		if score > top {
			best, top, lacks = name, score, append(finding.From(findErr), finding.From(loginErr)...)
		}
	}
	return best, lacks
}
