package scaffold

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/manifest"
	"agentflow/preflight"
)

// settleAssets deals with the assets that would stop a launch. A new manifest hides those that no
// review could approve, and a note asks for a review of the others. It ignores errors in reading
// the assets, which preflight explains.
func (r *Result) settleAssets(p project) {
	project, err := preflight.Open(preflight.Request{Dir: string(p)})
	if err != nil {
		return
	}
	gate, err := project.Assets()
	if err != nil {
		return
	}
	needsReview := false
	for _, asset := range gate.Verify().Assets {
		if why, hide := reasonToHide(asset); hide && r.Settings != nil {
			r.Hide = append(r.Hide, "/"+asset.Path)
			why.Problem += fmt.Sprintf("; so the manifest hides %s from workers", asset.Path)
			why.Next += "; then take it out of hide"
			r.Notes = append(r.Notes, why)
		} else {
			needsReview = needsReview || !asset.Admitted()
		}
	}
	if r.Settings != nil && len(r.Hide) > 0 {
		if err := os.WriteFile(p.abs(manifest.FileName), []byte(r.manifest()), 0o666); err != nil {
			r.Findings = append(r.Findings, finding.From(unwritable(manifest.FileName, err))...)
		}
	}
	if needsReview {
		r.Notes = append(r.Notes, finding.Finding{
			Code: finding.AssetUnreviewed, Problem: "the project holds skills, hooks or servers that would stop a launch", Next: "run: agentflow assets review",
		})
	}
}

// unapprovable are the codes of the faults that an asset must lose before it can be approved.
var unapprovable = []string{
	finding.AssetFloating, finding.AssetEntryMissing, finding.AssetTraversal, finding.AssetUnparsable,
	finding.AssetInvalid, finding.AssetTooLarge, finding.AssetHoldsHidden,
}

// reasonToHide returns the fault of a skill or a file of MCP servers that cannot be approved.
// Settings, hooks and plugins are never hidden, since they may hold rules that restrict the agent.
// Nor is a path that a hide pattern could not name without escapes.
func reasonToHide(asset assets.Asset) (finding.Finding, bool) {
	i := slices.IndexFunc(asset.Findings, func(f finding.Finding) bool { return slices.Contains(unapprovable, f.Code) })
	const plain = "abcdefghijklmnopqrstuvwxyz0123456789._-/"
	if i < 0 || asset.Kind != "skill" && asset.Kind != "mcp" || strings.Trim(strings.ToLower(asset.Path), plain) != "" {
		return finding.Finding{}, false
	}
	return asset.Findings[i], true
}
