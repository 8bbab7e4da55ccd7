package assets

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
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

// scope spells a workspace as JSON will.
func scope(workspace string) string { return string([]rune(workspace)) }

func (r revocation) appliesIn(workspace string) bool {
	return r.Workspace == "" || r.Workspace == scope(workspace)
}

func operatorFile(configDir string) string { return filepath.Join(configDir, "assets.json") }

func readOperator(configDir string) (operator, error) {
	file, o := operatorFile(configDir), operator{}
	if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
		return operator{Version: operatorVersion}, nil
	}
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &o)
	}
	if err == nil && o.Version != operatorVersion {
		err = errors.New("its version is not one that this agentflow reads")
	}
	if err != nil {
		return o, finding.Finding{
			Code: finding.TrustDamaged, Path: file, Problem: "cannot use the record of your keys and revocations: " + err.Error(),
			Next: "upgrade agentflow, or repair the file; deleting it forgets your revocations",
		}
	}
	return o, nil
}

func updateOperator(configDir string, change func(*operator)) error {
	unwritable := func(err error) error {
		return finding.Unwritable(finding.TrustUnwritable, "cannot record your keys and revocations", configDir, err)
	}
	if err := os.MkdirAll(configDir, 0o700); err != nil {
		return unwritable(err)
	}
	lock, err := fsutil.LockFolder(configDir)
	if err != nil {
		return unwritable(err)
	}
	defer lock.Close()
	o, err := readOperator(configDir)
	if err != nil {
		return err
	}
	change(&o)
	data, err := json.MarshalIndent(o, "", "  ")
	if err == nil {
		err = renameio.WriteFile(operatorFile(configDir), append(data, '\n'), 0o600, renameio.WithTempDir(configDir))
	}
	if err != nil {
		return unwritable(err)
	}
	return nil
}

func (o operator) revokes(digest filetree.Digest, workspace string) bool {
	return slices.ContainsFunc(o.Revoked, func(r revocation) bool { return r.Digest == digest && r.appliesIn(workspace) })
}
