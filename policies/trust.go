package policies

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

const (
	trustVersion  = 1
	maxTrustBytes = 4 << 20
)

// consent is the stored form of what the operator granted to one workspace.
type consent struct {
	Version   int       `json:"version"`
	Workspace string    `json:"workspace"`
	Grants    []Request `json:"grants"`
}

// Ungranted returns the requests to which the operator has not consented for
// workspace. Consent to a path covers the paths beneath it, and consent to a
// limit covers lower ones. With no requests, nothing is read.
func Ungranted(configDir, workspace string, requests []Request) ([]Request, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	file, err := trustFileFor(configDir, workspace)
	if err != nil {
		return nil, err
	}
	c, err := file.read()
	if err != nil {
		return nil, err
	}
	var ungranted []Request
	granted := newGrants(c.Grants)
	for _, r := range requests {
		if !granted.covers(r) {
			ungranted = append(ungranted, r)
		}
	}
	return ungranted, nil
}

// Grant adds requests to the consent recorded for workspace under configDir.
// It is atomic, and safe when several processes call it at once.
func Grant(configDir, workspace string, requests []Request) error {
	if len(requests) == 0 {
		return nil
	}
	if i := slices.IndexFunc(requests, func(r Request) bool { return !r.valid() }); i >= 0 {
		return finding.Finding{
			Code:    finding.TrustRequestInvalid,
			Problem: fmt.Sprintf("cannot record consent to %s %q", requests[i].Kind, requests[i].Value),
			Next:    "write a path in full, in UTF-8 and without .., and a limit as NAME=NUMBER",
		}
	}
	file, err := trustFileFor(configDir, workspace)
	if err != nil {
		return err
	}
	dir := filepath.Dir(file.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return file.unwritable(err)
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return file.unwritable(err)
	}
	defer lock.Close()
	c, err := file.read()
	if err != nil {
		return err
	}
	granted := newGrants(c.Grants)
	for _, r := range requests {
		if !granted.covers(r) {
			granted.add(r)
			c.Grants = append(c.Grants, r)
		}
	}
	return file.write(c)
}

type trustFile struct{ path, workspace string }

// trustFileFor keys consent by the real path, so that a link which is later
// pointed at another project does not carry consent with it.
func trustFileFor(configDir, workspace string) (trustFile, error) {
	// A relative configDir could lie in the workspace, where a clone would
	// bring its own consent.
	if !filepath.IsAbs(configDir) || !filepath.IsAbs(workspace) {
		return trustFile{}, fmt.Errorf("consent needs absolute paths, not %q and %q", configDir, workspace)
	}
	resolved, _, err := fsutil.Resolve(workspace)
	if err != nil {
		return trustFile{}, err
	}
	name := fmt.Sprintf("%x.json", sha256.Sum256([]byte(resolved)))
	// The round trip through runes spells invalid bytes as JSON will.
	return trustFile{filepath.Join(configDir, "trust", name), string([]rune(resolved))}, nil
}

func (t trustFile) read() (consent, error) {
	if _, err := os.Lstat(t.path); errors.Is(err, fs.ErrNotExist) {
		return consent{Version: trustVersion, Workspace: t.workspace}, nil
	}
	f, _, err := fsutil.OpenRegular(os.OpenFile, t.path)
	if err != nil {
		return consent{}, t.damaged(err.Error())
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxTrustBytes))
	var c consent
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	switch {
	case c.Version > trustVersion:
		return consent{}, finding.Finding{
			Code:    finding.TrustUnsupported,
			Problem: fmt.Sprintf("the record of consent has version %d, and this agentflow reads version %d", c.Version, trustVersion),
			Next:    "upgrade agentflow",
			Path:    t.path,
		}
	case err != nil:
		return consent{}, t.damaged(err.Error())
	case c.Version != trustVersion || c.Grants == nil:
		return consent{}, t.damaged("it lacks its version or its grants")
	case c.Workspace != t.workspace:
		return consent{}, t.damaged("it belongs to another workspace")
	case slices.ContainsFunc(c.Grants, func(r Request) bool { return !r.valid() }):
		return consent{}, t.damaged("it holds a malformed grant")
	}
	return c, nil
}

func (t trustFile) write(c consent) error {
	data, err := json.MarshalIndent(c, "", "  ")
	if err == nil && len(data) >= maxTrustBytes {
		err = errors.New("the record would pass its limit of 4 MiB")
	}
	if err == nil {
		err = renameio.WriteFile(t.path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(t.path)))
	}
	if err != nil {
		return t.unwritable(err)
	}
	return nil
}

func (t trustFile) damaged(cause string) error {
	return finding.Finding{
		Code:    finding.TrustDamaged,
		Problem: "cannot use the record of consent: " + cause,
		Next:    "delete that file, then consent again with: agentflow trust",
		Path:    t.path,
	}
}

func (t trustFile) unwritable(err error) error {
	return finding.Finding{
		Code:    finding.TrustUnwritable,
		Problem: "cannot record consent: " + err.Error(),
		Next:    "make that folder writable, or set XDG_CONFIG_HOME to one that is",
		Path:    filepath.Dir(t.path),
	}
}
