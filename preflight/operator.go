package preflight

import "agentflow/manifest"

// ConfigDir returns the operator's private folder for settings and consent.
func (p *Project) ConfigDir() string { return p.project.Config }

// Manifest returns the path of the manifest in use, or "" if there is none.
func (p *Project) Manifest() string { return p.project.Manifest }

// Provider names the one that a task of this stage would be given to. It checks
// nothing but the manifest's form.
func (p *Project) Provider(stage string) (string, error) {
	if p.project.Manifest == "" || len(p.request.Command) > 0 {
		return manifest.Default().Provider, nil
	}
	m, _, err := manifest.Load(p.project.Manifest)
	if err != nil {
		return "", err
	}
	return m.ForStage(stage).Provider, nil
}
