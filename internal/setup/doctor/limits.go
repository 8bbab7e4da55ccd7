package doctor

import (
	"cmp"
	"context"
	"os"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/platform"
	"agentflow/policies"
	"agentflow/sandbox"
)

// limitRows checks each resource limit by opening a sandbox with it. A limit must work only if the
// project's policy sets it.
func limitRows(ctx context.Context, plain sandbox.Spec, asked policies.Limits) []Check {
	row := func(name string, limit sandbox.Limit, needed bool, set func(*sandbox.Spec)) Check {
		spec := plain
		set(&spec)
		box, _, err := sandbox.Open(ctx, spec)
		if err != nil {
			return newCheck(name, "", finding.From(err), needed, "")
		}
		_, err = box.Close()
		return newCheck(name, "limits."+string(limit)+" can be enforced", finding.From(err), needed, "")
	}
	return []Check{
		processRow(plain.Backend, os.Geteuid()),
		row("memory", sandbox.LimitMemory, asked.Memory > 0, func(s *sandbox.Spec) { s.Memory = 256 << 20 }),
		row("cpus", sandbox.LimitCPUs, asked.CPUs > 0, func(s *sandbox.Spec) { s.CPUs = cmp.Or(asked.CPUs, 0.5) }),
		row("filesize", sandbox.LimitFileSize, asked.FileSize > 0, func(s *sandbox.Spec) { s.FileSize = 1 << 20 }),
	}
}

// processRow returns the row for the process limit. It opens no sandbox, because the sandbox that
// was already opened had this limit.
func processRow(backend sandbox.Backend, uid int) Check {
	if backend != sandbox.Seatbelt || uid != 0 {
		return newCheck("procs", "limits.processes can be enforced", nil, false, "")
	}
	return newCheck("procs", "", finding.List{{
		Code: finding.LimitUnenforceable, Problem: "limits.processes does not hold for root on macOS", Next: "launch as a user other than root",
	}}, false, "")
}

// addLimits adds the limits that a policy sets to p.limits. It ignores a policy that cannot be
// loaded, which preflight reports.
func (p *project) addLimits(policy string) {
	if loaded, err := policies.Load(policy, p.workspace, platform.OS); err == nil {
		was, now := p.limits, loaded.Limits
		p.limits = policies.Limits{Memory: max(was.Memory, now.Memory), CPUs: max(was.CPUs, now.CPUs), FileSize: max(was.FileSize, now.FileSize)}
	}
}
