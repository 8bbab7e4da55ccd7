package facts

import (
	"slices"

	"agentflow/internal/base/finding"
)

// Check returns every reason to refuse the launch. It does no I/O: each check is a
// function of the parts that were gathered.
func (f *Facts) Check() finding.List {
	if !f.Complete {
		return f.Failures
	}
	s, hidden := f.Settings, f.Boundary.survey.Hidden
	return slices.Concat(
		f.Failures,
		f.CheckCommand(),
		checkAgent(s, f.Flags.Command, f.agent),
		checkAgentSettings(f.agent, hidden),
		checkWait(f.wait, f.backend.kind, f.network, hidden),
		checkEnv(f.Flags.Env),
		f.CheckPaths(),
		checkHome(s),
		checkInputs(s, f.inputs.list),
		f.skills.problems,
		checkAssets(f.Assets.Admission, hidden),
		f.Consent.check(s.ManifestName),
	)
}

// CheckCommand is the part of Check that refuses a launch with nothing to run.
func (f *Facts) CheckCommand() finding.List {
	if len(f.worker.command) > 0 || f.agent.chosen() || f.Flags.ChecksOnly {
		return nil
	}
	return nothingToRun(f.Settings.ManifestName)
}

// CheckPaths is the part of Check that judges the write, scratch, owns and read paths.
func (f *Facts) CheckPaths() finding.List {
	found := f.Boundary.check()
	for _, r := range f.Reads {
		found = append(found, checkRead(f.Settings.Project, f.Boundary.survey.Hidden, r)...)
	}
	return found
}

// nothingToRun explains a missing command. manifestName is "" if there is no manifest.
func nothingToRun(manifestName string) finding.List {
	const byHand = "or give a command: agentflow launch -- COMMAND"
	if manifestName == "" {
		return finding.List{{
			Code: finding.ManifestMissing, Path: "agentflow.yaml", Problem: "there is no such file here or in a folder above",
			Next: "write one with agentflow init, " + byHand,
		}}
	}
	return finding.List{{
		Code: finding.CommandMissing, Path: manifestName, Problem: "names no agent and no command",
		Next: "set provider to an agent, add command, " + byHand,
	}}
}
