package history

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func (u *user) artefacts() string {
	found, err := u.search(Query{Providers: []string{"artefact"}})
	check(u.tb, err)
	var names []string
	for _, r := range found.Results {
		names = append(names, r.Source)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestPatternsChooseTheFiles(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"a.md", "b.json", "deep/c.md", "deep/d.txt", ".env", ".notes/e.md", "node_modules/f.md", "../outside/g.md"} {
		u.write("r/"+name, "text")
	}
	check(t, errors.Join(os.Symlink("../outside", u.home+"/r/out"), os.Symlink("../outside/g.md", u.home+"/r/link.md"), syscall.Mkfifo(u.home+"/r/pipe.md", 0o600)))
	for _, c := range []struct{ include, watch, want string }{
		{"", "", "a.md b.json deep/c.md deep/d.txt"},
		{"*.md", "", "a.md deep/c.md"},
		{"./*.md", "*.json", "a.md b.json"},
		{"deep/", "", "deep/c.md deep/d.txt"},
		{"**/*.{txt,json}", "", "b.json deep/d.txt"},
		{".notes/* out/* link.md", "", ".notes/e.md"},
		{"", "*.json", "a.md b.json deep/c.md deep/d.txt"},
	} {
		_, err := u.register("r", strings.Fields(c.include), strings.Fields(c.watch))
		check(t, err)
		want(t, c.include+" and "+c.watch, u.artefacts(), c.want)
	}
}

func TestChangesToArtefacts(t *testing.T) {
	u := newUser(t)
	u.write("r/quiet.md", "1")
	u.write("r/sub/status.json", "1")
	gone := u.write("r/gone.json", "1")
	folder, err := u.register("r", nil, []string{"*.json"})
	check(t, err)
	u.write("r/quiet.md", "2")
	u.write("r/sub/status.json", "2")
	u.write("r/new.json", "1")
	check(t, os.Remove(gone))
	want(t, "before a refresh", u.finds("quiet"), "quiet.md stale")
	want(t, "watched", strings.ReplaceAll(fmt.Sprint(u.refresh(false).Watched), folder.Locator(), ""),
		"[{/gone.json deleted} {/new.json added} {/sub/status.json changed}]")
	for name, changed := range map[string]bool{"quiet.md": true, "new.json": false} {
		d, err := u.show(name)
		check(t, err)
		want(t, name, fmt.Sprint(d.Changed, " ", d.Origin), fmt.Sprint(changed, " ", u.home, "/r"))
	}
	u.summarize("sub/status.json", "the turbine")
	check(t, errors.Join(os.Rename(u.home+"/r/sub", u.home+"/outside"), os.Symlink("../outside", u.home+"/r/sub")))
	want(t, "behind a link out of the folder", u.finds("turbine"), "sub/status.json deleted")
}

func TestWhatMayNotBeRegistered(t *testing.T) {
	u := newUser(t)
	u.write("r/a.md", "")
	u.write("r/ghp_"+strings.Repeat("a1B2c3", 6)+".txt", "")
	u.session(1, "/telling")
	for _, dir := range []string{"absent", "r/a.md", ".claude/projects", "state"} {
		_, err := u.register(dir, nil, nil)
		refused(t, err, "history-folder-unusable")
	}
	for _, pattern := range []string{"", "[", "../*", "/etc/*"} {
		_, err := u.register("r", []string{pattern}, nil)
		refused(t, err, "history-pattern-invalid")
	}
	want(t, "after the refusals", u.artefacts(), "")
	_, err := u.register(".", []string{"*", ".claude/**"}, nil)
	check(t, err)
	want(t, "all of HOME", u.artefacts(), "r/a.md")
	want(t, "a workspace or a credential is held", u.holds("telling") || u.holds("a1B2c3"), false)
}
