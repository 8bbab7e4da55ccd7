package sandbox

import (
	"os"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/wire"
)

// aliasPath is where commands find Spec.Aliased.
const aliasPath = "/run/agentflow/work"

// An alias is a folder of the host that commands find at aliasPath. The empty alias moves nothing.
type alias string

// inside returns the path at which commands find the host's path p.
func (a alias) inside(p string) string {
	if a == "" || !fsutil.Within(string(a), p) {
		return p
	}
	return aliasPath + p[len(a):]
}

// onHost is the reverse of inside.
func (a alias) onHost(p string) string {
	if a == "" || !fsutil.Within(aliasPath, p) {
		return p
	}
	return string(a) + p[len(aliasPath):]
}

// inTexts replaces the paths in arguments or variables, so that a tool does not meet one file under two names.
func (a alias) inTexts(texts []string) []string {
	if a == "" {
		return texts
	}
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = strings.ReplaceAll(text, string(a)+"/", aliasPath+"/")
	}
	return texts
}

// move returns the steps with their targets moved, and a last one that leaves a link at the folder's
// own path. The caller creates that link in the private folder, with makeLink.
func (a alias) move(steps []mounts.Step, private string) []mounts.Step {
	if a == "" {
		return steps
	}
	steps = slices.Clone(steps)
	for i, s := range steps {
		steps[i].Target = wire.Raw(a.inside(string(s.Target)))
	}
	return append(steps, mounts.Step{Kind: mounts.Link, Target: wire.Raw(a), Source: wire.Raw(private + "/alias"), Symlink: true, Make: true})
}

func (a alias) makeLink(private string) error {
	if a == "" {
		return nil
	}
	return os.Symlink(aliasPath, private+"/alias")
}
