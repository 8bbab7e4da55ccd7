package agent

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestPrepareRefuses(t *testing.T) {
	prepare := func(operator vars, change func(*Launch)) error {
		login, err := copilot().Login(t.Context(), operator.get)
		check(t, err)
		l := Launch{
			Login: login, BaseURL: "http://broker.test", Token: "github_pat_x", Model: "m", State: tempDir(t), Dir: tempDir(t),
			Assets: []Asset{{Name: "good", Kind: "skill", Copy: tempDir(t)}},
		}
		change(&l)
		_, err = copilot().Prepare(l)
		return err
	}
	github, custom := vars{"GH_TOKEN": "k"}, vars{"COPILOT_PROVIDER_BASE_URL": "http://model.test"}
	check(t, prepare(github, func(l *Launch) { l.Model = "" }))
	check(t, prepare(custom, func(*Launch) {}))
	wantCode(t, prepare(custom, func(l *Launch) { l.Model = "" }), "provider-model-missing")
	for name, change := range map[string]func(*Launch){
		"a token of the wrong shape": func(l *Launch) { l.Token = "x" },
		"no broker":                  func(l *Launch) { l.BaseURL = "" },
		"a missing skill":            func(l *Launch) { l.Assets[0].Copy += "/missing" },
		"settings that are not JSON": func(l *Launch) {
			l.Assets[0] = Asset{Kind: "settings", Path: ".claude/settings.json", Copy: plant(t, tempDir(t), vars{"f": "{"}) + "/f"}
		},
	} {
		if prepare(github, change) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestOnlyAWriterMayWrite(t *testing.T) {
	for role, want := range map[string]bool{"writer": true, "reviewer": false, "planner": false, "": false} {
		if got := claude().Capabilities(role); slices.Contains(got, "shell-write") != want || !slices.Contains(got, "shell") {
			t.Errorf("%q has %v", role, got)
		}
	}
}

func TestProjectSkillsAreFoundUpToTheRepositoryTop(t *testing.T) {
	outer := plant(t, tempDir(t), vars{
		"skills/above/SKILL.md": "", "top/.git": "", "top/skills/a/SKILL.md": "", "top/sub/skills/b/c/SKILL.md": "", "plain/skills/d/SKILL.md": "",
	})
	check(t, os.Symlink(".", outer+"/top/skills/loop"))
	check(t, os.Symlink("nowhere", outer+"/top/skills/dangling"))
	for dir, want := range map[string][]string{
		"top/sub": {outer + "/top/skills/a/SKILL.md", outer + "/top/sub/skills/b/c/SKILL.md"},
		"plain":   {outer + "/plain/skills/d/SKILL.md"},
	} {
		got, err := skillFiles(projectFolders(filepath.Join(outer, dir), "skills"))
		slices.Sort(got)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("from %s: %v, %v", dir, got, err)
		}
	}
	_, err := skillFiles(slices.Repeat([]string{outer}, maxSkillEntries))
	wantCode(t, err, "provider-skills-too-many")
}
