package history

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/history/summaries"
)

func TestRefreshReadsOnlyWhatChanged(t *testing.T) {
	u := newUser(t)
	first, second := u.session(1, "/w"), u.session(2, "/w")
	want(t, "first", u.counts(), "2 added")
	u.with(func(x *Index) {
		x.Progress = func(int, int) { t.Error("an unchanged source was read") }
		_, err := x.Refresh(t.Context(), false)
		check(t, err)
	})
	before, err := os.Stat(first)
	check(t, err)
	u.session(3, "/w")
	// The size and the modification time stay the same.
	check(t, errors.Join(os.WriteFile(first, []byte(turn("/x")), 0o600), os.Chtimes(first, before.ModTime(), before.ModTime()), os.Remove(second)))
	want(t, "second", u.counts(), "1 added, 1 changed, 1 deleted")
	want(t, "third", u.counts(), "2 unchanged")
	want(t, "the deleted source", strings.Contains(u.finds("claude"), id(2)), false)
}

func TestASummaryIsStaleAsSoonAsItsSourceChanges(t *testing.T) {
	u := newUser(t)
	path := u.session(1, "/w")
	u.summarize(id(1)[:8], "mend the turbine") // No refresh has seen it.
	for _, step := range []struct{ what, content, freshness string }{
		{"written again as it was", turn("/w"), "fresh"}, {"changed at the same size", turn("/x"), "stale"},
		{"grown", turn("/w") + turn("/w"), "stale"}, {"put back", turn("/w"), "fresh"},
	} {
		check(t, os.WriteFile(path, []byte(step.content), 0o600))
		want(t, step.what, u.finds("turbine"), id(1)+" "+step.freshness)
		u.refresh(false)
		want(t, step.what+" and refreshed", u.finds("turbine"), id(1)+" "+step.freshness)
		d, err := u.show(claude(1))
		check(t, err)
		want(t, step.what+" and shown", string(d.Freshness), step.freshness)
	}
	check(t, os.Rename(filepath.Dir(path), filepath.Dir(path)+"-moved"))
	want(t, "moved", u.finds("turbine"), id(1)+" fresh")
	check(t, os.RemoveAll(filepath.Dir(path)+"-moved"))
	want(t, "deleted", u.finds("turbine"), id(1)+" deleted")
	want(t, "refresh", u.counts(), "1 deleted")
	want(t, "the next one", u.counts(), "")
	u.refresh(true)
	want(t, "deleted and rebuilt", u.finds("turbine"), id(1)+" deleted")
	u.session(1, "/w")
	want(t, "restored", u.counts(), "1 unchanged")
}

func TestWhatCannotBeLookedForIsNotDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		hide     func(u *user) error
		findings string
	}{
		"the variable is unset": {func(u *user) error { delete(u.env, "CLAUDE_CONFIG_DIR"); return nil }, ""},
		"the root is missing":   {func(u *user) error { return os.RemoveAll(u.home + "/disk") }, ""},
		"a link dangles": {func(u *user) error {
			return errors.Join(os.RemoveAll(u.home+"/disk/projects"), os.Symlink("/absent", u.home+"/disk/projects"))
		}, ""},
		"a folder cannot be opened": {func(u *user) error {
			return errors.Join(os.RemoveAll(u.home+"/disk/projects"), os.Symlink("projects", u.home+"/disk/projects"))
		}, ", history-passed-over"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.env["CLAUDE_CONFIG_DIR"] = u.home + "/disk"
			u.write("disk/projects/-w/"+id(1)+".jsonl", turn("/w"))
			want(t, "before", u.counts(), "1 added")
			check(t, c.hide(u))
			want(t, "a search", u.finds("claude"), id(1)+" unreachable")
			want(t, "a refresh", u.counts(), "1 unreachable"+c.findings)
			u.with(func(x *Index) {
				_, err := x.Summarize(t.Context(), claude(1), summaries.Summary{Goal: "guess"})
				refused(t, err, "history-source-unreachable")
			})
			u.env["CLAUDE_CONFIG_DIR"] = u.home + "/disk"
			check(t, errors.Join(os.RemoveAll(u.home+"/disk"), os.MkdirAll(u.home+"/disk/projects", 0o700)))
			want(t, "once it can be seen to be gone", u.counts(), "1 deleted")
		})
	}
}

func TestBadSourcesAreMarked(t *testing.T) {
	u := newUser(t)
	u.write(".claude/projects/-w/"+id(1)+".jsonl", turn("/w")+`{"type":"assi`)
	u.write(".claude/projects/-w/"+id(2)+".jsonl", `{"type":"novel"}`+"\n"+turn("/w"))
	u.write(".claude/projects/-w/"+id(3)+".jsonl", `{"type":"user","text":"`+strings.Repeat("a", 100e6)+"\"}\n"+turn("/w"))
	u.write(".claude/projects/-w/telling-name.jsonl", turn("/w"))
	r := u.refresh(false)
	want(t, "marks", fmt.Sprint(r.Marked), fmt.Sprintf("[{%s [torn]} {%s [unknown-record]} {%s [long-line]}]", claude(1), claude(2), claude(3)))
	refused(t, r.Findings, "history-passed-over")
	want(t, "the name that is no id is stored", u.holds("telling"), false)
}

// withOwnData returns a user with a summary, a folder and something forgotten, and a check that all are as they were.
func withOwnData(t *testing.T) (u *user, intact func()) {
	u = newUser(t)
	for n := range 200 {
		u.session(n, "/w")
	}
	u.write("reports/audit.md", "text")
	_, err := u.register("reports", nil, nil)
	check(t, err)
	u.refresh(false)
	u.summarize(claude(1), "mend the turbine")
	_, err = u.forget(claude(2))
	check(t, err)
	return u, func() {
		t.Helper()
		want(t, "the summary", u.finds("turbine"), id(1)+" fresh")
		want(t, "the folder", u.finds("audit"), "audit.md fresh")
		want(t, "sources", u.refresh(false).Sources, 200)
	}
}

func TestOwnDataSurvivesAnyDamageToTheIndex(t *testing.T) {
	u, intact := withOwnData(t)
	index := u.state + "/history/index.db"
	sound, err := os.ReadFile(index)
	check(t, err)
	noise := bytes.Repeat([]byte("noise"), len(sound)/5)
	for name, content := range map[string][]byte{
		"not a database": noise, "cut short": sound[:len(sound)/3], "overwritten": append(sound[:4096:4096], noise...),
	} {
		check(t, os.WriteFile(index, content, 0o600))
		_, err := u.search(Query{Text: "turbine"})
		refused(t, err, "history-index-damaged")
		want(t, name, u.counts(), "199 added, 1 unchanged, history-index-damaged")
		intact()
	}
	for page := 0; page < len(sound); page += 5 * 4096 {
		damaged := bytes.Clone(sound)
		copy(damaged[page:], noise[:4096])
		check(t, os.WriteFile(index, damaged, 0o600))
		u.refresh(true)
		want(t, "the summary", u.finds("turbine"), id(1)+" fresh")
	}
	check(t, os.Remove(index))
	want(t, "the summary, before any refresh", u.finds("turbine"), id(1)+" fresh")
	u.refresh(false)
	intact()
}

func TestANewerIndexIsRefusedAndLeftAlone(t *testing.T) {
	u, _ := withOwnData(t)
	u.with(func(x *Index) { check(t, x.db.conn.Exec(fmt.Sprint("PRAGMA user_version = ", schemaVersion+1))) })
	before, err := os.ReadFile(u.state + "/history/index.db")
	check(t, err)
	_, err = u.search(Query{Text: "turbine"})
	refused(t, err, "history-index-newer")
	u.with(func(x *Index) { _, err = x.Refresh(t.Context(), true) })
	refused(t, err, "history-index-newer")
	after, err := os.ReadFile(u.state + "/history/index.db")
	want(t, "it is unchanged", err == nil && bytes.Equal(before, after), true)
}

func TestAnUnreadableNoteIsReportedAndKept(t *testing.T) {
	u, _ := withOwnData(t)
	u.summarize(claude(3), "oil the gearbox")
	for _, content := range []string{`{"version":1,"summ`, `{"version":2,"summary":"later"}`} {
		path := u.write("state/history/summaries/"+summaries.NameOf(claude(3)), content)
		refused(t, u.refresh(true).Findings, "history-note-unreadable")
		want(t, "another summary", u.finds("turbine"), id(1)+" fresh")
		u.with(func(x *Index) {
			_, err := x.Summarize(t.Context(), claude(3), summaries.Summary{Goal: "again"})
			refused(t, err, "history-note-unreadable")
		})
		kept, _ := os.ReadFile(path)
		want(t, "the file", string(kept), content)
	}
}

func TestALostKeyCostsNoSummary(t *testing.T) {
	u, _ := withOwnData(t)
	before, err := u.show(claude(1))
	check(t, err)
	key, err := os.ReadFile(u.state + "/history.key")
	check(t, err)
	check(t, os.WriteFile(u.state+"/history.key", key[:5], 0o600))
	_, err = Open(t.Context(), Options{StateDir: u.state})
	refused(t, err, "history-key-unusable")
	check(t, os.Remove(u.state+"/history.key"))
	want(t, "the key is elsewhere too", u.holds(string(key)), false)
	want(t, "refresh", u.counts(), "198 added, 1 unchanged, history-note-unreadable")
	want(t, "the summary", u.found(Query{Text: "turbine", Workspace: "/w"}), id(1)+" fresh")
	after, err := u.show(claude(1))
	check(t, err)
	want(t, "the hash is the same under another key", after.Workspace == before.Workspace, false)
}

func TestAReplacedSourceIsNotFresh(t *testing.T) {
	u := newUser(t)
	linked := u.session(1, "/w")
	chat := u.write(".config/Code/User/globalStorage/emptyWindowChatSessions/"+id(2)+".json", `{"version":3,"requests":[]}`)
	u.summarize(id(1), "turbine")
	u.summarize(id(2), "gearbox")
	u.refresh(false)
	want(t, "before", u.finds("turbine")+", "+u.finds("gearbox"), id(1)+" fresh, "+id(2)+" fresh")
	check(t, errors.Join(os.Remove(linked), os.Symlink("elsewhere", linked), os.WriteFile(chat+"l", []byte(`{"kind":0,"v":{}}`), 0o600)))
	for _, when := range []string{"before a refresh", "after it"} {
		want(t, "a link in its place, "+when, u.finds("turbine"), id(1)+" stale")
		want(t, "a chat that went on as a log, "+when, u.finds("gearbox"), id(2)+" stale")
		u.refresh(false)
	}
}

func TestACopyThatOutlivesItsOriginalIsIndexedOnce(t *testing.T) {
	u := newUser(t)
	first := u.session(1, "/a")
	u.session(1, "/b")
	want(t, "both", u.counts(), "2 added")
	check(t, os.Remove(first))
	want(t, "one", u.counts(), "1 changed")
	want(t, "found", u.finds("claude"), id(1)+" fresh")
}

func TestShowNeedsNoRefreshForASummary(t *testing.T) {
	u := newUser(t)
	u.refresh(false)
	u.session(1, "/w")
	u.with(func(x *Index) { // As a launcher does, which leaves the index alone.
		files, _ := x.Roots.List()
		check(t, x.store.Write(x.store.Key.Entry(x.Roots, files[0].Scan()), summaries.Summary{Goal: "turbine"}, summaries.ByAgentflow))
	})
	d, err := u.show(id(1))
	check(t, err)
	want(t, "shown", d.Privacy+" "+string(d.Freshness), "summary fresh")
}
