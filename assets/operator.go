package assets

import (
	"errors"
	"path/filepath"
	"slices"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/state"
)

const operatorVersion = 1

// operator is what the operator has decided, outside every workspace.
type operator struct {
	Version int `json:"version"`
	// Keys are the ids of the keys with which the operator has signed.
	Keys    []string     `json:"keys"`
	Revoked []revocation `json:"revoked"`
}

type revocation struct {
	Digest filetree.Digest `json:"digest"`
	Reason string          `json:"reason,omitempty"`
	// Workspace confines a revocation that was only met in a lock file, so that
	// one clone cannot revoke another project's assets.
	Workspace string `json:"workspace,omitempty"`
}

// scope returns a workspace's path as JSON stores it, with bytes that are not UTF-8 replaced.
func scope(workspace string) string { return string([]rune(workspace)) }

func (r revocation) appliesIn(workspace string) bool {
	return r.Workspace == "" || r.Workspace == scope(workspace)
}

func operatorFile(configDir string) state.File[operator] {
	return state.File[operator]{
		Path: filepath.Join(configDir, "assets.json"), Version: operatorVersion, Format: state.Indented,
		Default: operator{Version: operatorVersion},
	}
}

// readOperator returns the operator's keys and revocations. There are none if the file is absent.
func readOperator(configDir string) (operator, error) {
	o, err := operatorFile(configDir).Load()
	return o, operatorFinding(configDir, err)
}

// updateOperator changes the operator's keys and revocations, under a lock.
func updateOperator(configDir string, change func(*operator)) error {
	return operatorFinding(configDir, operatorFile(configDir).Update(change))
}

// operatorFinding turns a failure to load or save the operator's file into a finding.
// It returns nil if there was no failure, or if the file is only absent.
func operatorFinding(configDir string, err error) error {
	switch problem := state.ProblemOf(err); {
	case err == nil, problem == state.Absent:
		return nil
	case problem == 0:
		return finding.Unwritable(finding.TrustUnwritable, "cannot record your keys and revocations", configDir, err)
	case problem == state.Newer:
		err = errors.New("its version is not one that this agentflow reads")
	}
	return finding.Finding{
		Code: finding.TrustDamaged, Path: operatorFile(configDir).Path,
		Problem: "cannot use the record of your keys and revocations: " + err.Error(),
		Next:    "upgrade agentflow, or repair the file; deleting it forgets your revocations",
	}
}

func (o operator) revokes(digest filetree.Digest, workspace string) bool {
	return slices.ContainsFunc(o.Revoked, func(r revocation) bool { return r.Digest == digest && r.appliesIn(workspace) })
}
