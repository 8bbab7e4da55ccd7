package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"agentflow/assets"
	"agentflow/internal/base/signing"
)

// A lockFile builds agentflow.lock as docs/reference/lock-file.md defines it. The gate
// rewrites the whole file for each approval, which is too slow for thousands of skills.
type lockFile struct {
	Version   int
	Skills    []assets.Entry `yaml:",omitempty"`
	Approvals []approval     `yaml:",omitempty"`
	Keys      []lockKey
}

type lockKey struct{ Reviewer, Public string }

// An approval's JSON is the payload that is signed.
type approval struct {
	assets.Entry `yaml:",inline"`
	Kind         string    `json:"kind"`
	Source       string    `json:"source" yaml:"-"`
	Revision     string    `json:"revision" yaml:"-"`
	EntryPoint   string    `json:"entry" yaml:"entry"`
	Reviewer     string    `json:"reviewer"`
	Time         time.Time `json:"time"`
	Capabilities []string  `json:"capabilities"`
	Key          string    `json:"-"`
	Signature    string    `json:"-"`
}

func (l *lockFile) approve(signer *signing.Signer, skill assets.Entry, capabilities []string) error {
	a := approval{
		Entry: skill, Kind: "skill", EntryPoint: "SKILL.md", Capabilities: capabilities,
		Reviewer: "reviewer", Time: time.Now().UTC().Truncate(time.Second), Key: signer.Public().ID(),
	}
	payload, err := json.Marshal(a)
	if err != nil {
		return err
	}
	a.Signature, err = signer.Sign("application/vnd.agentflow.approval.v1+json", payload)
	l.Approvals = append(l.Approvals, a)
	return err
}

func (l *lockFile) write(workspace string) error {
	data, err := yaml.Marshal(l)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(workspace, assets.LockName), data, 0o644)
}

// capabilitiesAt returns what an approval of the asset at path must declare.
func capabilitiesAt(path string) (declared []string, err error) {
	review, err := assets.ReviewPath(path)
	if err != nil {
		return nil, err
	}
	for _, c := range review.Capabilities {
		if !c.Mention {
			declared = append(declared, c.Declaration())
		}
	}
	return declared, nil
}
