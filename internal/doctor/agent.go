package doctor

import (
	"context"
	"slices"
	"strings"

	"agentflow/internal/finding"
	"agentflow/preflight"
)

func agent(ctx context.Context, name string) (detail string, findings finding.List) {
	status, findings := preflight.Agent(ctx, name)
	known := slices.DeleteFunc([]string{status.Version, status.File, status.Login}, func(s string) bool { return s == "" })
	return strings.Join(known, ", "), findings
}
