package assets

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/assets/internal/capability"
	"agentflow/assets/internal/discover"
	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
	"agentflow/internal/base/ui"
	"agentflow/internal/workspace/quarantine"
	"agentflow/policies"
)

// A State is the result of verifying an asset.
type State string

// The states. Pinned, Approved and Inert assets can reach a worker.
const (
	Pinned      State = "pinned"
	Approved    State = "approved"
	Unreviewed  State = "unreviewed"
	Quarantined State = "quarantined"
	Revoked     State = "revoked"
	// Inert is a settings file that grants nothing, and so needs no review.
	Inert State = "inert"
)

const (
	kindSkill    = "skill"
	kindSettings = "settings"
)

// A Server is an MCP server that an asset declares, in the same form for every agent.
type Server = capability.Server

// An Asset is one asset with the result of verifying it.
type Asset struct {
	Name string `json:"name"`
	// Path is relative to the workspace and has its links resolved. Aliases are the other paths
	// that lead to the asset through links.
	Path    string   `json:"path"`
	Aliases []string `json:"aliases,omitempty"`
	Kind    string   `json:"kind"`
	State   State    `json:"state"`
	// Digest is empty if the asset could not be read.
	Digest filetree.Digest `json:"digest"`
	// Hidden is set if no worker can read the asset. A hidden asset never stops a launch.
	Hidden bool `json:"hidden"`
	// Findings say why the asset is not admitted.
	Findings finding.List `json:"findings,omitempty"`

	// Single is set if the asset is one file.
	Single  bool     `json:"-"`
	Servers []Server `json:"-"`
	// Generated lists the generated files in the asset, which the digest does not cover.
	Generated []string `json:"-"`

	// lockedDigest is the digest of the asset's pin or approval, or "" if there is neither.
	lockedDigest filetree.Digest
	// needsQuarantine is set if the asset is pinned or approved and fails verification. It is not
	// set for an asset that only waits for a review.
	needsQuarantine bool
	// request is the consent that is missing for the key that approved the asset, or nil.
	request *policies.Request
}

// Admitted reports whether a worker may have the asset.
func (a Asset) Admitted() bool { return len(a.Findings) == 0 }

// Verify checks every asset that a worker could read.
func (g *Gate) Verify() *Admission {
	visible := slices.DeleteFunc(slices.Clone(g.found), func(f discover.Found) bool { return g.Hidden(f.Path) })
	return &Admission{gate: g, Assets: g.judgeAll(visible)}
}

// List checks and returns every asset, hidden or not, except the inert ones.
func (g *Gate) List() []Asset {
	list := slices.DeleteFunc(g.judgeAll(g.found), func(a Asset) bool { return a.State == Inert })
	// An unreadable asset has no digest for the quarantine to block, so match its quarantine record
	// by path.
	items, _ := quarantine.In(g.State).List() // checkQuarantine reports errors for the assets that have a digest.
	for _, item := range items {
		for i := 0; item.Got == "" && item.Workspace == storedPath(g.Workspace) && i < len(list); i++ {
			if list[i].Digest == "" && list[i].Path == item.Path {
				list[i].State = Quarantined
			}
		}
	}
	return list
}

// judgeAll reads and verifies the given assets in parallel.
func (g *Gate) judgeAll(found []discover.Found) []Asset {
	assets := make([]Asset, len(found))
	parallel.Each(len(found), func(i int) {
		in := g.inspect(found[i], false)
		assets[i] = in.Asset
		in.tree.Release()
	})
	return assets
}

// An inspection is an asset together with its content and its capabilities. tree is nil if the
// asset could not be read.
type inspection struct {
	Asset
	tree   *filetree.Tree
	report capability.Report
}

// inspect reads and verifies one asset. If mentions is set, the report also lists the URLs that the
// asset's prose mentions.
func (g *Gate) inspect(f discover.Found, mentions bool) *inspection {
	in := &inspection{Asset: Asset{Name: f.Name, Path: f.Path, Aliases: f.Aliases, Kind: f.Kind, State: Unreviewed, Hidden: g.Hidden(f.Path)}}
	if e := g.records.entryAt(f.Path); e != nil {
		in.lockedDigest = e.Digest
	}
	err := f.Err
	if err == nil {
		in.tree, err = filetree.Read(g.abs(f.Path))
	}
	if err != nil {
		in.Findings, in.needsQuarantine = g.relativeFindings(err), in.lockedDigest != ""
		return in
	}
	in.derive(mentions)
	g.judge(in)
	if in.Admitted() {
		in.Servers = in.report.Servers
	}
	return in
}

// derive fills in the digest, the kind and the capabilities from the asset's content.
func (in *inspection) derive(mentions bool) {
	in.Digest, in.Single, in.Generated = in.tree.Digest(), in.tree.Single, in.tree.Generated
	in.report = capability.Derive(in.tree, cmp.Or(in.Kind, capability.Classify(in.tree)), in.Path, mentions)
	in.Kind = in.report.Kind
}

// relativeFindings returns the findings in err, with their paths made relative to the workspace.
func (g *Gate) relativeFindings(err error) finding.List {
	findings := finding.From(err)
	for i, f := range findings {
		if rel, inside := fsutil.Rel(g.Workspace, f.Path); inside {
			findings[i].Path = rel
		}
	}
	return findings
}

// refuse adds a finding to the asset. problem continues a sentence that starts with the asset's
// kind and name.
func (in *inspection) refuse(code, problem, next string) {
	in.Findings = append(in.Findings, finding.Finding{
		Code: code, Path: in.Path, Problem: fmt.Sprintf("%s %q %s", in.Kind, in.Name, problem), Next: next,
	})
}

func (in *inspection) reviewCommand() string { return "agentflow assets review " + ui.Word(in.Path) }

// declarations returns the asset's capabilities, sorted, in the form that an approval declares and
// signs. URLs that are only mentioned are left out.
func (in *inspection) declarations() []string {
	list := []string{}
	for _, c := range in.report.Capabilities {
		if !c.Mention {
			list = append(list, c.Declaration())
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// judge sets the asset's State and Findings. It checks the asset against the revocations, the lock
// file and the quarantine.
func (g *Gate) judge(in *inspection) {
	if why, revoked := g.trust.revoked[in.Digest]; revoked {
		in.State = Revoked
		in.refuse(finding.AssetRevoked, "was revoked"+why, "remove, replace or hide it"+g.undoHint(in.Digest))
		return
	}
	approval, source, approvedAt := g.records.approvals[in.Path], g.records.sources[in.Path], time.Time{}
	switch {
	case in.lockedDigest == in.Digest && approval != nil:
		if g.checkApproval(in, approval) {
			in.State, approvedAt = Approved, approval.Time
		}
	case in.lockedDigest == in.Digest:
		if g.checkPin(in) {
			in.State = Pinned
		}
	case in.Kind == kindSettings && len(in.declarations()) == 0 && len(in.report.Problems) == 0 && in.lockedDigest == "":
		in.State = Inert
	case in.lockedDigest == "":
		in.refuse(finding.AssetUnreviewed, "has not been reviewed", "run: "+in.reviewCommand()+"; or add it to hide in the manifest")
	case source != nil && source.Digest == in.Digest:
		in.refuse(finding.AssetUnreviewed, "was updated, and the update has not been reviewed", "see what changed with: "+in.reviewCommand())
	default:
		in.refuseChanged(approval != nil)
	}
	if len(in.report.Problems) > 0 {
		in.State, in.needsQuarantine = Unreviewed, in.needsQuarantine || in.lockedDigest == in.Digest
		in.Findings = append(in.Findings, in.report.Problems...)
	}
	g.checkQuarantine(in, approvedAt)
}

// refuseChanged refuses an asset that differs from its pin or approval. If only the line endings
// differ, the finding says how to stop Git from converting them.
func (in *inspection) refuseChanged(approved bool) {
	in.needsQuarantine = true
	code, since, next := finding.SkillChanged, "it was pinned", "restore it, or see the difference with: "+in.reviewCommand()
	if approved {
		code, since = finding.AssetChanged, "its approval"
	}
	problem := fmt.Sprintf("has changed since %s: its digest is %s, and the lock file has %s", since, in.Digest, in.lockedDigest)
	if withLineFeeds(in.tree).Digest() == in.lockedDigest {
		problem = "differs only in its line endings from what it was at " + since
		next = "add the line \"" + in.Path + "/** -text\" to .gitattributes, and check the files out again"
		if in.Single {
			next = strings.Replace(next, "/** -text", " -text", 1)
		}
	}
	in.refuse(code, problem, next)
}

// withLineFeeds returns a copy of t in which every text file's CRLF line endings are LF.
func withLineFeeds(t *filetree.Tree) *filetree.Tree {
	plain := &filetree.Tree{Files: slices.Clone(t.Files)}
	for i, f := range plain.Files {
		if bytes.IndexByte(f.Data, 0) < 0 { // Git converts no binary file.
			plain.Files[i].Data = bytes.ReplaceAll(f.Data, []byte("\r\n"), []byte("\n"))
		}
	}
	return plain
}

// checkPin reports whether a pin with a matching digest admits the asset. If not, it adds a
// finding.
func (g *Gate) checkPin(in *inspection) bool {
	if why := g.records.whyNotPinnable(in); why != "" {
		in.refuse(finding.ApprovalNeeded, "is only pinned, but "+why, "run: "+in.reviewCommand())
	} else if g.Base != nil && !g.trust.basePins[pinKey(*g.records.pins[in.Path])] {
		// A pin has no signature, so a branch could write its own.
		in.refuse(finding.PinNew, "has a pin that the base does not have", "have a reviewer whose key the base lists run: "+in.reviewCommand())
	}
	return in.Admitted()
}

// checkApproval reports whether an approval with a matching digest admits the asset. If not, it
// adds findings. The key must be trusted, the signature must be valid, and the approval must
// declare the asset's kind and all its capabilities.
func (g *Gate) checkApproval(in *inspection, a *lockfile.Approval) bool {
	again := "restore the lock file's entry, or run: " + in.reviewCommand()
	key := g.trust.keys[signer{a.Key, a.Reviewer}]
	if why, revoked := g.trust.revoked[filetree.Digest(a.Key)]; revoked {
		in.State = Revoked
		in.refuse(finding.AssetRevoked, fmt.Sprintf("was approved by %q with a key that was revoked%s", a.Reviewer, why),
			"run: "+in.reviewCommand()+g.undoHint(filetree.Digest(a.Key)))
		return false
	}
	switch {
	case key == nil:
		in.needsQuarantine = true
		in.refuse(finding.SignatureInvalid, fmt.Sprintf("was signed with a key that the lock file does not list for %q", a.Reviewer), again)
	case key.Verify(lockfile.PayloadType, a.Payload(), a.Signature) != nil:
		in.needsQuarantine = true
		in.refuse(finding.SignatureInvalid, "has an approval that does not match its signature", again)
	case key.trusted:
	case g.Base != nil:
		in.refuse(finding.KeyUntrusted, fmt.Sprintf("was approved by %q with a key that the base does not list", a.Reviewer),
			"have a reviewer whose key the base lists run: "+in.reviewCommand())
	default:
		in.request = &key.request
		in.refuse(finding.KeyUntrusted, fmt.Sprintf("was approved by %q with a key that you have not accepted", a.Reviewer),
			"if that person confirms "+a.Key+", run: agentflow trust")
	}
	// A new link can turn a skill into a plugin, which activates any hooks in the skill's folder.
	if a.Kind != in.Kind {
		in.needsQuarantine = true
		in.refuse(finding.CapabilityUndeclared, fmt.Sprintf("was approved as another kind of asset, %q", a.Kind),
			"remove the link that changed its kind, or run: "+in.reviewCommand())
	}
	declared := slices.Sorted(slices.Values(a.Capabilities))
	undeclared := slices.DeleteFunc(in.declarations(), func(c string) bool {
		_, ok := slices.BinarySearch(declared, c)
		return ok
	})
	if len(undeclared) > 0 {
		in.needsQuarantine = true
		in.refuse(finding.CapabilityUndeclared, "can do more than its approval declares: "+ui.Some(undeclared, 3), "run: "+in.reviewCommand())
	}
	return in.Admitted()
}

// checkQuarantine refuses an asset whose content the quarantine blocks. A block from before
// approvedAt does not count. CI has no quarantine.
func (g *Gate) checkQuarantine(in *inspection, approvedAt time.Time) {
	if g.CI {
		return
	}
	blocked, err := quarantine.In(g.State).IsBarred(in.Digest, approvedAt)
	in.Findings = append(in.Findings, finding.From(err)...)
	if !blocked || in.State == Revoked {
		return
	}
	in.State = Quarantined
	if in.Admitted() {
		in.refuse(finding.AssetQuarantined, "holds content that an earlier launch put in quarantine",
			"run: "+in.reviewCommand()+"; or, if you know that it is safe: agentflow assets quarantine release "+string(in.Digest))
	}
}
