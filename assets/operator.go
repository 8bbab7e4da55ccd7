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

// An operatorRecord holds the operator's own keys and revocations. It is stored in the
// configuration folder, outside every workspace.
type operatorRecord struct {
	Version int `json:"version"`
	// Keys are the ids of the keys with which the operator has signed.
	Keys    []string             `json:"keys"`
	Revoked []operatorRevocation `json:"revoked"`
}

// An operatorRevocation is one revoked digest or key id in the operator's record.
type operatorRevocation struct {
	Digest filetree.Digest `json:"digest"`
	Reason string          `json:"reason,omitempty"`
	// Workspace limits the revocation to one workspace. It is set for a revocation that was copied
	// from a lock file, so that one repository cannot revoke another project's assets. If it is
	// empty, the revocation applies everywhere.
	Workspace string `json:"workspace,omitempty"`
}

// storedPath returns a workspace's path as JSON stores it, with the bytes that are not UTF-8
// replaced.
func storedPath(workspace string) string { return string([]rune(workspace)) }

func (r operatorRevocation) appliesIn(workspace string) bool {
	return r.Workspace == "" || r.Workspace == storedPath(workspace)
}

func operatorFile(configDir string) state.File[operatorRecord] {
	return state.File[operatorRecord]{
		Path: filepath.Join(configDir, "assets.json"), Version: operatorVersion, Format: state.Indented,
		Default: operatorRecord{Version: operatorVersion},
	}
}

// readOperator returns the operator's keys and revocations. There are none if the file is absent.
func readOperator(configDir string) (operatorRecord, error) {
	o, err := operatorFile(configDir).Load()
	return o, operatorFinding(configDir, err)
}

// updateOperator changes the operator's keys and revocations, under a lock.
func updateOperator(configDir string, change func(*operatorRecord)) error {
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

func (o operatorRecord) revokes(digest filetree.Digest, workspace string) bool {
	return slices.ContainsFunc(o.Revoked, func(r operatorRevocation) bool { return r.Digest == digest && r.appliesIn(workspace) })
}
