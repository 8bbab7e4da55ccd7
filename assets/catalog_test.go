package assets

import (
	"slices"
	"strings"
	"testing"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/workspace"
)

func TestEveryAgentsFilesAreProtectedAndDiscovered(t *testing.T) {
	for _, agent := range catalog.All() {
		discovered := 0
		for _, file := range agent.Files {
			rel := "sub/" + file.Path + map[catalog.Layout]string{
				catalog.Folder: "/a.json", catalog.Skills: "/a/SKILL.md", catalog.Documents: "/a" + file.Ext,
				catalog.Members: "/a/a.json", catalog.Manifests: "/plugin.json",
			}[file.Layout]
			if workspace.InControl(rel) == "" || workspace.Private(rel) != file.Personal {
				t.Errorf("%s: %s is not protected, or is wrongly shown or hidden", agent.Name, rel)
			}
			found := newMachine(t, files{rel: "{}", "sub/.github/workflows/ci.yml": ""}).gate().found
			switch {
			case file.Layout == catalog.NoAssets && len(found) == 0:
			case len(found) == 1 && found[0].Kind == file.Kind && strings.HasPrefix(rel, found[0].Path):
				discovered++
			default:
				t.Errorf("%s: with %s, the gate finds %+v", agent.Name, rel, found)
			}
		}
		if agent.Runnable && discovered == 0 || slices.ContainsFunc(append([]string{agent.InstructionsOverride, agent.Rules}, agent.Instructions...), unprotected) {
			t.Errorf("%s has no files to review, or its instructions are not among its files", agent.Name)
		}
	}
	if rel := "sub/.github/workflows/ci.yml"; workspace.InControl(rel) != "" {
		t.Errorf("%s is protected, though no agent reads it", rel)
	}
}

func unprotected(name string) bool { return name != "" && workspace.InControl(name) == "" }
