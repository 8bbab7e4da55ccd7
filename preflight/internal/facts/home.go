package facts

import (
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/preflight/internal/paths"
)

// homeLinks returns a link for each of the manifest's home paths. It maps the path from HOME to the
// real path on the host, which is among the read paths.
func homeLinks(s Settings) map[string]string {
	links := map[string]string{}
	for _, text := range s.Manifest.Home {
		if !slices.ContainsFunc(s.Manifest.Home, func(other string) bool { return other != text && fsutil.Within(other, text) }) {
			links[text[len("~/"):]] = paths.Resolve("/", text).Real
		}
	}
	return links
}

// checkHome refuses a home path from which an agent would load settings or skills that nobody has reviewed.
func checkHome(s Settings) (out finding.List) {
	for _, e := range s.Entries("home", s.Manifest.Home) {
		rel := e.Text[len("~/"):]
		if workspace.InControl(rel) != "" || fsutil.WithinAny([]string{".claude.json", ".config/github-copilot"}, fsutil.Fold(rel)) || fsutil.Fold(rel) == ".config" {
			out = append(out, e.Finding(finding.GrantProtected,
				fmt.Sprintf("%q holds settings that an agent would load with no review", e.Text), "leave it out, or name a narrower path"))
		}
	}
	return out
}
