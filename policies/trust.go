package policies

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
)

const trustVersion = 1

// consent is the stored form of what the operator granted to one workspace.
type consent struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	// Subject is nil in a record from an earlier release, until the record is first used.
	Subject *subject  `json:"subject,omitempty"`
	Grants  []Request `json:"grants"`
}

// Ungranted returns the requests to which the operator has not consented for
// workspace. Consent to a path covers the paths beneath it, and consent to a
// limit covers lower ones. With no requests, nothing is read.
//
// Consent that was given to another repository at the same path covers nothing. Ungranted keeps
// the record's description of the repository up to date, such as after `git remote add`.
func Ungranted(configDir, workspace string, requests []Request) ([]Request, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	file, err := trustFileFor(configDir, workspace)
	if err != nil {
		return nil, err
	}
	c, err := file.Load()
	if state.ProblemOf(err) == state.Absent {
		return slices.Clone(requests), nil
	} else if err != nil {
		return nil, trustFinding(file.Path, err)
	}
	now, err := occupantOf(workspace)
	if err != nil {
		return nil, err
	}
	if !now.is(c.Subject) {
		return slices.Clone(requests), nil
	}
	if updated := now.update(c.Subject); updated != nil {
		// Consent holds in a read-only configuration folder too. The next launch tries again.
		_ = file.Update(func(latest *consent) {
			if latest.Grants == nil {
				latest.Grants = []Request{} // The operator has just withdrawn it.
			} else if now.is(latest.Subject) {
				latest.Subject = updated
			}
		})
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
// It drops consent that was given to another repository at the same path.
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
	now, err := occupantOf(workspace)
	if err != nil {
		return err
	}
	err = file.Update(func(c *consent) {
		if !now.is(c.Subject) {
			c.Grants = nil
		}
		c.Subject = now.describe()
		granted := newGrants(c.Grants)
		for _, r := range requests {
			if !granted.covers(r) {
				granted.add(r)
				c.Grants = append(c.Grants, r)
			}
		}
	})
	if err != nil {
		return trustFinding(file.Path, err)
	}
	return nil
}

// trustFileFor returns the file that holds a workspace's consent. The file's name is a hash of the
// workspace's path with links resolved. A link that is later pointed at another project therefore
// gives that project no consent.
func trustFileFor(configDir, workspace string) (file state.File[consent], err error) {
	// A relative configDir could lie inside the workspace, where a repository could supply its own
	// consent.
	if !filepath.IsAbs(configDir) || !filepath.IsAbs(workspace) {
		return file, fmt.Errorf("consent needs absolute paths, not %q and %q", configDir, workspace)
	}
	resolved, _, err := fsutil.Resolve(workspace)
	if err != nil {
		return file, err
	}
	name := fmt.Sprintf("%x.json", sha256.Sum256([]byte(resolved)))
	// JSON replaces bytes that are not UTF-8, and the round trip through runes does the same.
	stored := string([]rune(resolved))
	return state.File[consent]{
		Path: filepath.Join(configDir, "trust", name), Version: trustVersion, Format: state.Indented, MaxMiB: 4,
		Default:  consent{Version: trustVersion, Workspace: stored},
		Validate: func(c consent) error { return c.validate(stored) },
	}, nil
}

func (c consent) validate(workspace string) error {
	switch {
	case c.Version != trustVersion || c.Grants == nil:
		return errors.New("it lacks its version or its grants")
	case c.Workspace != workspace:
		return errors.New("it belongs to another workspace")
	case slices.ContainsFunc(c.Grants, func(r Request) bool { return !r.valid() }):
		return errors.New("it holds a malformed grant")
	}
	return nil
}

// trustFinding turns a failure to load or save the consent at path into a finding.
func trustFinding(path string, err error) error {
	switch state.ProblemOf(err) {
	case state.Newer:
		return finding.Finding{
			Code: finding.TrustUnsupported, Path: path,
			Problem: fmt.Sprintf("the record of consent has version %d, and this agentflow reads version %d",
				state.VersionOf(err), trustVersion),
			Next: "upgrade agentflow",
		}
	case state.Damaged, state.Unreadable:
		return finding.Finding{
			Code: finding.TrustDamaged, Path: path, Problem: "cannot use the record of consent: " + err.Error(),
			Next: "delete that file, then consent again with: agentflow trust",
		}
	default:
		return finding.Finding{
			Code: finding.TrustUnwritable, Path: filepath.Dir(path), Problem: "cannot record consent: " + err.Error(),
			Next: "make that folder writable, or set XDG_CONFIG_HOME to one that is",
		}
	}
}
