package preflight

import (
	"errors"
	"os"
	"slices"
	"testing"

	"agentflow/assets"
	"agentflow/internal/job"
	"agentflow/internal/testkit/treetest"
	"agentflow/sandbox"
)

const skillDir = "ws/.agents/skills/login"

func pin(t *testing.T, text string) {
	t.Helper()
	g, err := open(t, Request{}).Assets()
	treetest.Must(t, err)
	_, err = g.Pin(assets.Target{Dir: g.Workspace, Text: text})
	treetest.Must(t, err)
}

func pinned(t *testing.T) string {
	t.Helper()
	root := world(t, with("skills: login", tree{skillDir + "/SKILL.md": "abc", "ws/.claude/skills/login": "-> ../../.agents/skills/login", "ws/sub/": ""}))
	pin(t, "login")
	wantCodes(t, Check(t.Context(), Request{}), "", "")
	return root
}

func TestSkills(t *testing.T) {
	for name, p := range map[string]pair{
		"one byte":        {change: tree{skillDir + "/SKILL.md": "abd"}, codes: "skill-changed"},
		"a new file":      {change: tree{skillDir + "/run": ""}, codes: "skill-changed"},
		"a link out":      {change: tree{skillDir + "/key": "-> /etc/passwd"}, codes: "asset-invalid"},
		"gone":            {change: tree{"ws/.agents/": "", "ws/.claude/": ""}, codes: "skill-missing", text: "where there is nothing"},
		"unknown":         {change: with("skills: [login, other]"), codes: "skill-missing", text: "in no skills folder"},
		"unpinned":        {change: with("skills: [login, other]", tree{"ws/.codex/skills/other/SKILL.md": ""}), codes: "asset-unreviewed"},
		"now a link":      {change: tree{skillDir: "-> ../../copy", "ws/copy/SKILL.md": "abc"}, codes: "skill-moved asset-unreviewed", text: "now leads to"},
		"shadowed":        {change: tree{"ws/.github/skills/login/SKILL.md": "abc"}, codes: "skill-moved asset-unreviewed", text: "also find"},
		"hidden":          {change: with("skills: login\nhide: skills/"), codes: "grant-protected", text: "hidden"},
		"a secret inside": {change: with("skills: login\nhide: SKILL.md"), codes: "asset-holds-hidden"},
		"hidden bytecode": {change: with("skills: login\nhide: '*.pyc'", tree{skillDir + "/__pycache__/a.pyc": ""})},
		"malformed lock":  {change: tree{"ws/agentflow.lock": ""}, codes: "lock-invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			p.change.Write(t, pinned(t))
			wantCodes(t, Check(t.Context(), Request{}), p.codes, p.text)
		})
	}
}

func TestSkillsResolveFromWhereTheWorkerStarts(t *testing.T) {
	tree{"ws/sub/.claude/skills/login/SKILL.md": "other"}.Write(t, pinned(t))
	pin(t, "sub/.claude/skills/login")
	wantCodes(t, Check(t.Context(), Request{Dir: "sub"}), "", "")
	wantCodes(t, Check(t.Context(), Request{Dir: "sub", Command: []string{"sh"}}), "skill-moved", "sub/.claude")
}

func TestAChangedSkillIsHandedOnForQuarantine(t *testing.T) {
	treetest.Must(t, os.Chmod(pinned(t)+"/"+skillDir+"/SKILL.md", 0o755))
	_, err := open(t, Request{}).Plan(t.Context(), nil)
	refused, _ := errors.AsType[job.Refusal](err)
	if got := refused.Gate.Assets; len(got) != 1 || got[0].Name != "login" || got[0].Admitted() {
		t.Errorf("got %+v from %v", got, err)
	}
}

func TestAPinnedFolderIsProtectedWhereverItLies(t *testing.T) {
	world(t, with("skills: login\nwrite: .", tree{"ws/~/login/SKILL.md": "abc"}))
	pin(t, "./~/login")
	if place := plan(t, Request{}, nil).Place; place.Writable("~/login/SKILL.md") || !place.Writable("~/other") {
		t.Errorf("protected: %q", place.Protected)
	}
}

func TestGeneratedFilesAreHiddenWhereNoCopyCanBeMounted(t *testing.T) {
	tree{skillDir + "/lib/__pycache__/planted.pyc": ""}.Write(t, pinned(t))
	if got := plan(t, Request{Backend: sandbox.Seatbelt}, nil).Place.Hidden; !slices.Equal(got, []string{".agents/skills/login/lib/__pycache__"}) {
		t.Errorf("hidden: %q", got)
	}
}

func TestAnAssetThatOneStageShowsWaitsForItsReview(t *testing.T) {
	for stages, want := range map[string]string{"{review: {role: reviewer}}": "", "{review: {hide: []}}": "asset-unreviewed"} {
		world(t, with("hide: lib\nstages: "+stages, tree{"ws/lib/.agents/skills/s/SKILL.md": "abc"}))
		g, err := open(t, Request{}).Assets()
		treetest.Must(t, err)
		wantCodes(t, g.Verify().Findings(), want, "")
	}
}
