package preflight

import (
	"slices"

	"agentflow/internal/base/finding"
)

// check judges the facts. It does no I/O.
func check(f *facts) finding.List {
	if f.job == nil {
		return f.failures
	}
	return slices.Concat(f.failures,
		checkCommand(f), checkAgent(f), checkWait(f), checkEnv(f), f.boundary.check(),
		checkReads(f), checkInputs(f), checkAssets(f), checkConsent(f))
}

func checkCommand(f *facts) finding.List {
	const byHand = "or give a command: agentflow launch -- COMMAND"
	switch {
	case len(f.job.Command) > 0, f.adapter != nil:
		return nil
	case f.job.Manifest == "":
		return finding.List{{
			Code: finding.ManifestMissing, Path: "agentflow.yaml", Problem: "there is no such file here or in a folder above",
			Next: "write one with agentflow init, " + byHand,
		}}
	}
	return finding.List{{Code: finding.CommandMissing, Path: f.manifestName, Problem: "names no agent and no command", Next: "set provider to an agent, add command, " + byHand}}
}
