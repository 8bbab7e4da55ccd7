package history

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestForgetLeavesNoByte(t *testing.T) {
	u, intact := withOwnData(t)
	path := u.session(900, "/w")
	u.write(".claude/projects/-w/"+id(900)+"/subagents/agent-abcdef12.jsonl", turn("/w"))
	u.write(".claude/projects/-copy/"+id(900)+".jsonl", turn("/copy"))
	u.refresh(false)
	u.summarize(claude(900), "zqxjkv first")
	u.summarize(claude(900), "xvzqkw second")
	u.summarize(claude(900)+"/abcdef12", "kqzjxb helper")
	d, err := u.show(claude(900))
	check(t, err)
	traces := []string{id(900), id(900)[:8], "abcdef12", d.Fingerprint, "xvzqkw", "kqzjxb"}
	for _, trace := range traces {
		want(t, "before, it holds "+trace, u.holds(trace), true)
	}
	gone, err := u.forget(id(900))
	check(t, err)
	want(t, "forgotten", strings.Join(gone, " "), fmt.Sprintf("%[1]s %[1]s/abcdef12 %[1]s~2", claude(900)))
	for _, rebuild := range []bool{false, true} {
		for _, trace := range append(traces, "zqxjkv") {
			want(t, "it holds "+trace, u.holds(trace), false)
		}
		check(t, os.WriteFile(path, []byte(turn("/resumed")), 0o600))
		u.refresh(rebuild)
		intact()
	}
	_, err = u.show(claude(900))
	refused(t, err, "history-not-found")
}

func TestForgetTakesAParentOutOfItsChildren(t *testing.T) {
	u := newUser(t)
	u.write(".codex/sessions/rollout-"+id(1)+".jsonl", `{"type":"session_meta","payload":{}}`+"\n")
	u.write(".codex/sessions/rollout-"+id(2)+".jsonl", `{"type":"session_meta","payload":{"parent_thread_id":"`+id(1)+`"}}`+"\n")
	u.summarize(id(2), "oil the gearbox")
	want(t, "the child names it", u.holds(id(1)), true)
	_, err := u.forget(id(1))
	check(t, err)
	want(t, "after forget", u.holds(id(1)), false)
	u.refresh(true)
	u.summarize(id(2), "oil the gearbox again")
	want(t, "after a rebuild", u.holds(id(1)), false)
	want(t, "the child", u.finds("gearbox"), id(2)+" fresh")
}

func TestARefreshFinishesAForgetThatWasKilled(t *testing.T) {
	u, _ := withOwnData(t)
	u.with(func(x *Index) { check(t, x.store.Forget(claude(1))) })
	want(t, "before", u.holds("turbin"), true)
	u.refresh(false)
	want(t, "after", u.holds("turbin") || u.holds(id(1)), false)
}

func TestForgetAFileAndAFolder(t *testing.T) {
	u := newUser(t)
	first, second := u.write("reports/zqxjkv.md", "1"), u.write("reports/xvzqkw.md", "2")
	_, err := u.register("reports", nil, nil)
	check(t, err)
	u.summarize(second, "kqzjxb")
	_, err = u.forget(first)
	check(t, err)
	want(t, "after the file", u.counts(), "1 unchanged")
	want(t, "its name is held", u.holds("zqxjkv"), false)
	_, err = u.forget(u.home + "/reports/")
	check(t, err)
	want(t, "after the folder", u.counts(), "")
	want(t, "a name or a summary is held", u.holds("xvzqkw") || u.holds("kqzjxb"), false)
	_, err = u.register("reports", nil, nil)
	check(t, err)
	want(t, "registered again", u.finds("artefact"), "xvzqkw.md fresh")
}

func TestANameMeansOneSource(t *testing.T) {
	u := newUser(t)
	path := u.session(1, "/w")
	u.write(".claude/projects/-w/"+id(1)+"/subagents/agent-abcdef12.jsonl", turn("/w"))
	u.session(2, "/w")
	u.write(".codex/sessions/rollout-"+id(2)+".jsonl", "")
	for _, name := range []string{claude(1), id(1), id(1)[:6], claude(1)[:15], path} {
		d, err := u.show(name)
		check(t, err)
		want(t, name, d.Path+" "+strings.Join(d.Resume, " "), path+" claude --resume "+id(1))
	}
	for name, code := range map[string]string{id(2): "history-ambiguous", id(1)[:5]: "history-not-found", "": "history-not-found", "claude:": "history-not-found"} {
		_, err := u.forget(name)
		refused(t, err, code)
	}
	want(t, "nothing was forgotten", u.counts(), "4 added")
}

func TestAForgottenFileStaysOutOfEveryFolder(t *testing.T) {
	u := newUser(t)
	path := u.write("a/b/c/zqxjkv.md", "1")
	for _, dir := range []string{"a/b/c", "a/b"} {
		_, err := u.register(dir, nil, nil)
		check(t, err)
	}
	found, err := u.search(Query{Text: "zqxjkv"})
	check(t, err)
	want(t, "records before", len(found.Results), 2)
	_, err = u.forget(found.Results[0].Locator)
	check(t, err)
	want(t, "its name is held", u.holds("zqxjkv"), false)
	_, err = u.register("a", nil, nil)
	check(t, err)
	want(t, "in a folder above it", u.finds("zqxjkv"), "")
	_, err = u.show(path)
	refused(t, err, "history-not-found")
}

func TestAPathNamesAFileInTwoFoldersOrOneThatIsGone(t *testing.T) {
	u := newUser(t)
	path := u.write("a/b/audit.md", "1")
	for _, dir := range []string{"a/b", "a"} {
		_, err := u.register(dir, nil, nil)
		check(t, err)
	}
	for _, name := range []string{"b/audit.md", "audit.md"} {
		u.summarize(name, "kqzjxb")
		d, err := u.show(path)
		check(t, err)
		want(t, "the record with a summary is meant", d.Privacy, "summary")
	}
	check(t, os.Remove(path))
	u.refresh(false)
	gone, err := u.forget(path)
	check(t, err)
	want(t, "records forgotten", len(gone), 2)
	want(t, "a summary is held", u.holds("kqzjxb"), false)
}
