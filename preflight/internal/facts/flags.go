package facts

import (
	"cmp"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/manifest"
)

// withFlags returns the settings with the manifest's fields that the flags replace.
func (s Settings) withFlags(flags Flags) Settings {
	if s.Err != nil {
		return s
	}
	if s.Project.Manifest == "" && (flags.Provider != "" || flags.ChecksOnly) {
		s.Err = finding.Finding{
			Code: finding.ManifestMissing, Path: manifest.FileName, Problem: "there is no such file here or in a folder above",
			Next: "write one with agentflow init",
		}
		return s
	}
	m := s.Manifest.ForStage("")
	if flags.ChecksOnly {
		m.UseProvider(manifest.Default().Provider)
		m.Command, m.Env, m.Requires = nil, nil, slices.DeleteFunc(m.Requires, IsCapability)
	} else if flags.Provider != "" {
		m.UseProvider(flags.Provider)
	}
	if flags.Model != "" && m.Provider == manifest.Default().Provider {
		s.Err = finding.Finding{Code: finding.FieldUnenforced, Problem: "--model applies only to an agent", Next: "leave it out, or add --provider"}
	}
	m.Model = cmp.Or(flags.Model, m.Model)
	if flags.NoChecks {
		m.Checks = nil
	}
	s.Manifest = m
	return s
}
