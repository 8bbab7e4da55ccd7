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

// A State is what the gate makes of an asset.
type State string

// The states. Only the first two reach a worker.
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

// An Asset is one asset with the verdict on it.
type Asset struct {
	Name string `json:"name"`
	// Path is real, and relative to the workspace. Aliases are links to it.
	Path    string   `json:"path"`
	Aliases []string `json:"aliases,omitempty"`
	Kind    string   `json:"kind"`
	State   State    `json:"state"`
	// Digest is empty if the asset could not be read.
	Digest filetree.Digest `json:"digest"`
	// Hidden assets reach no worker, and stop no launch.
	Hidden bool `json:"hidden"`
	// Findings say why the asset is not admitted.
	Findings finding.List `json:"findings,omitempty"`

	// Single is set if the asset is one file.
	Single  bool     `json:"-"`
	Servers []Server `json:"-"`
	// Generated are the paths in it that the digest leaves out.
	Generated []string `json:"-"`

	// want is what the lock file has. failed means that this was vouched for
	// and does not verify, as opposed to waiting for a review.
	want    filetree.Digest
	failed  bool
	request *policies.Request
}

// Admitted reports whether a worker may have the asset.
func (a Asset) Admitted() bool { return len(a.Findings) == 0 }

// Verify judges the assets that a worker could read.
func (g *Gate) Verify() *Admission {
	return &Admission{gate: g, Assets: g.judgeAll(slices.DeleteFunc(slices.Clone(g.found), func(f discover.Found) bool { return g.Hidden(f.Path) }))}
}

// List judges every asset, hidden or not.
func (g *Gate) List() []Asset {
	list := slices.DeleteFunc(g.judgeAll(g.found), func(a Asset) bool { return a.State == Inert })
	// What has no digest cannot be barred by one, but may have a record.
	items, _ := quarantine.In(g.State).List() // Any error is among the findings of the others.
	for _, item := range items {
		for i := 0; item.Got == "" && item.Workspace == scope(g.Workspace) && i < len(list); i++ {
			if list[i].Digest == "" && list[i].Path == item.Path {
				list[i].State = Quarantined
			}
		}
	}
	return list
}

func (g *Gate) judgeAll(found []discover.Found) []Asset {
	assets := make([]Asset, len(found))
	parallel.Each(len(found), func(i int) {
		in := g.inspect(found[i], false)
		assets[i] = in.Asset
		in.tree.Release()
	})
	return assets
}

// An inspection is an asset with the bytes that it was judged on. tree is nil if
// it could not be read.
type inspection struct {
	Asset
	tree   *filetree.Tree
	report capability.Report
}

func (g *Gate) inspect(f discover.Found, mentions bool) *inspection {
	in := &inspection{Asset: Asset{Name: f.Name, Path: f.Path, Aliases: f.Aliases, Kind: f.Kind, State: Unreviewed, Hidden: g.Hidden(f.Path)}}
	if e := g.records.recorded(f.Path); e != nil {
		in.want = e.Digest
	}
	err := f.Err
	if err == nil {
		in.tree, err = filetree.Read(g.abs(f.Path))
	}
	if err != nil {
		in.Findings, in.failed = g.relative(err), in.want != ""
		return in
	}
	in.derive(mentions)
	g.judge(in)
	if in.Admitted() {
		in.Servers = in.report.Servers
	}
	return in
}

func (in *inspection) derive(mentions bool) {
	in.Digest, in.Single, in.Generated = in.tree.Digest(), in.tree.Single, in.tree.Generated
	in.report = capability.Derive(in.tree, cmp.Or(in.Kind, capability.Classify(in.tree)), in.Path, mentions)
	in.Kind = in.report.Kind
}

// relative makes the paths in findings relative to the workspace.
func (g *Gate) relative(err error) finding.List {
	findings := finding.From(err)
	for i, f := range findings {
		if rel, inside := fsutil.Rel(g.Workspace, f.Path); inside {
			findings[i].Path = rel
		}
	}
	return findings
}

func (in *inspection) refuse(code, problem, next string) {
	in.Findings = append(in.Findings, finding.Finding{Code: code, Path: in.Path, Problem: fmt.Sprintf("%s %q %s", in.Kind, in.Name, problem), Next: next})
}

func (in *inspection) review() string { return "agentflow assets review " + ui.Word(in.Path) }

// granted returns the capabilities in the form that is declared and signed.
func (in *inspection) granted() []string {
	list := []string{}
	for _, c := range in.report.Capabilities {
		if !c.Mention {
			list = append(list, c.Declaration())
		}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func (g *Gate) judge(in *inspection) {
	if why, revoked := g.trust.revoked[in.Digest]; revoked {
		in.State = Revoked
		in.refuse(finding.AssetRevoked, "was revoked"+why, "remove, replace or hide it"+g.remembered(in.Digest))
		return
	}
	approval, source, approvedAt := g.records.approvals[in.Path], g.records.sources[in.Path], time.Time{}
	switch {
	case in.want == in.Digest && approval != nil:
		if g.checkApproval(in, approval) {
			in.State, approvedAt = Approved, approval.Time
		}
	case in.want == in.Digest:
		if g.checkPin(in) {
			in.State = Pinned
		}
	case in.Kind == kindSettings && len(in.granted()) == 0 && len(in.report.Problems) == 0 && in.want == "":
		in.State = Inert
	case in.want == "":
		in.refuse(finding.AssetUnreviewed, "has not been reviewed", "run: "+in.review()+"; or add it to hide in the manifest")
	case source != nil && source.Digest == in.Digest:
		in.refuse(finding.AssetUnreviewed, "was updated, and the update has not been reviewed", "see what changed with: "+in.review())
	default:
		in.changed(approval != nil)
	}
	if len(in.report.Problems) > 0 {
		in.State, in.failed = Unreviewed, in.failed || in.want == in.Digest
		in.Findings = append(in.Findings, in.report.Problems...)
	}
	g.checkBar(in, approvedAt)
}

func (in *inspection) changed(approved bool) {
	in.failed = true
	code, since, next := finding.SkillChanged, "it was pinned", "restore it, or see the difference with: "+in.review()
	if approved {
		code, since = finding.AssetChanged, "its approval"
	}
	problem := fmt.Sprintf("has changed since %s: its digest is %s, and the lock file has %s", since, in.Digest, in.want)
	if withLineFeeds(in.tree).Digest() == in.want {
		problem = "differs only in its line endings from what it was at " + since
		next = "add the line \"" + in.Path + "/** -text\" to .gitattributes, and check the files out again"
		if in.Single {
			next = strings.Replace(next, "/** -text", " -text", 1)
		}
	}
	in.refuse(code, problem, next)
}

func withLineFeeds(t *filetree.Tree) *filetree.Tree {
	plain := &filetree.Tree{Files: slices.Clone(t.Files)}
	for i, f := range plain.Files {
		if bytes.IndexByte(f.Data, 0) < 0 { // Git converts no binary file.
			plain.Files[i].Data = bytes.ReplaceAll(f.Data, []byte("\r\n"), []byte("\n"))
		}
	}
	return plain
}

func (g *Gate) checkPin(in *inspection) bool {
	if why := g.records.unpinnable(in); why != "" {
		in.refuse(finding.ApprovalNeeded, "is only pinned, but "+why, "run: "+in.review())
	} else if g.Base != nil && !g.trust.basePins[pinOf(*g.records.pins[in.Path])] {
		// A pin has no signature, so a branch could write its own.
		in.refuse(finding.PinNew, "has a pin that the base does not have", "have a reviewer whose key the base lists run: "+in.review())
	}
	return in.Admitted()
}

func (g *Gate) checkApproval(in *inspection, a *lockfile.Approval) bool {
	again := "restore the lock file's entry, or run: " + in.review()
	key := g.trust.keys[signer{a.Key, a.Reviewer}]
	if why, revoked := g.trust.revoked[filetree.Digest(a.Key)]; revoked {
		in.State = Revoked
		in.refuse(finding.AssetRevoked, fmt.Sprintf("was approved by %q with a key that was revoked%s", a.Reviewer, why), "run: "+in.review()+g.remembered(filetree.Digest(a.Key)))
		return false
	}
	switch {
	case key == nil:
		in.failed = true
		in.refuse(finding.SignatureInvalid, fmt.Sprintf("was signed with a key that the lock file does not list for %q", a.Reviewer), again)
	case key.Verify(lockfile.PayloadType, a.Payload(), a.Signature) != nil:
		in.failed = true
		in.refuse(finding.SignatureInvalid, "has an approval that does not match its signature", again)
	case key.trusted:
	case g.Base != nil:
		in.refuse(finding.KeyUntrusted, fmt.Sprintf("was approved by %q with a key that the base does not list", a.Reviewer),
			"have a reviewer whose key the base lists run: "+in.review())
	default:
		in.request = &key.request
		in.refuse(finding.KeyUntrusted, fmt.Sprintf("was approved by %q with a key that you have not accepted", a.Reviewer),
			"if that person confirms "+a.Key+", run: agentflow trust")
	}
	// A link can make a plugin of a skill, and so wake the hooks that it holds.
	if a.Kind != in.Kind {
		in.failed = true
		in.refuse(finding.CapabilityUndeclared, fmt.Sprintf("was approved as another kind of asset, %q", a.Kind), "remove the link that changed its kind, or run: "+in.review())
	}
	declared := slices.Sorted(slices.Values(a.Capabilities))
	if beyond := slices.DeleteFunc(in.granted(), func(c string) bool { _, ok := slices.BinarySearch(declared, c); return ok }); len(beyond) > 0 {
		in.failed = true
		in.refuse(finding.CapabilityUndeclared, "can do more than its approval declares: "+ui.Some(beyond, 3), "run: "+in.review())
	}
	return in.Admitted()
}

func (g *Gate) checkBar(in *inspection, approvedAt time.Time) {
	if g.CI {
		return
	}
	barred, err := quarantine.In(g.State).Bars(in.Digest, approvedAt)
	in.Findings = append(in.Findings, finding.From(err)...)
	if !barred || in.State == Revoked {
		return
	}
	in.State = Quarantined
	if in.Admitted() {
		in.refuse(finding.AssetQuarantined, "holds content that an earlier launch put in quarantine",
			"run: "+in.review()+"; or, if you know it to be sound: agentflow assets quarantine release "+string(in.Digest))
	}
}
