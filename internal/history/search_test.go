package history

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/redact"
	"agentflow/internal/history/summaries"
)

func TestAnyQueryIsText(t *testing.T) {
	u := newUser(t)
	goals := []string{"choose tea OR coffee", "read-only mount, NOT a copy", "rename parseHTTPHeader", "café résumé", "修复登录错误", "caching of tokens"}
	for n, goal := range goals {
		u.session(n, "/w")
		u.summarize(claude(n), goal)
	}
	for query, n := range map[string]int{
		"OR": 0, `"tea`: 0, "tea AND zzz": 0, "-coffee": 0, "names:tea": 0, "NEAR(tea zzz)": 0, "^tea*": 0, "tea\x00\xff'); DROP TABLE records; --": 0,
		"NOT": 1, "read-only": 1, "http header": 2, "renam": 2, "coff": 0, "parsehttpheader": 2, "CAFE": 3, "re\u0301sume\u0301": 3, "登录": 4, "how is the token cached?": 5,
		`"`: -1, "*": -1, "()": -1, "\u0301": -1, "te*": -1,
	} {
		wanted := ""
		if n >= 0 {
			wanted = id(n) + " fresh"
		}
		want(t, query, u.finds(query), wanted)
	}
	_, err := u.search(Query{Text: strings.Repeat("a ", maxQueryBytes/2)})
	check(t, err)
	_, err = u.search(Query{Text: strings.Repeat("a", maxQueryBytes+1)})
	refused(t, err, "history-query-too-long")
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{`a "b" OR -c*`, "NEAR(a b, 2)", "{goal}: x", "aB\u0301 \xff 登录"} {
		f.Add(seed)
	}
	u := newUser(f)
	u.refresh(false)
	x, err := Open(f.Context(), Options{StateDir: u.state})
	check(f, err)
	defer x.Close()
	f.Fuzz(func(t *testing.T, text string) {
		_, err := x.Search(t.Context(), Query{Text: text[:min(len(text), maxQueryBytes)], Limit: 1})
		check(t, err)
	})
}

func TestFilters(t *testing.T) {
	u := newUser(t)
	day := func(n int) time.Time { return time.Date(2026, 3, n, 0, 0, 0, 0, time.UTC) }
	for n, workspace := range []string{"/w/app", "/w/app/sub", "/w/apple"} {
		check(t, os.Chtimes(u.session(n, workspace), day(n+1), day(n+1)))
	}
	check(t, errors.Join(os.Chtimes(u.write(".codex/sessions/rollout-"+id(3)+".jsonl", ""), day(4), day(4)), os.Symlink("/w/app", u.home+"/link")))
	u.refresh(false)
	for wanted, q := range map[string]Query{
		"3210": {}, "3": {Providers: []string{"codex", "vscode"}}, "10": {Workspace: "/w/app/"}, "1": {Workspace: u.home + "/link", Since: day(2)},
		"21": {Since: day(2), Before: day(4)}, "0": {Text: "claude", Before: day(2)}, "": {Text: "claude", Providers: []string{"codex"}},
	} {
		var all []string
		for _, n := range wanted {
			all = append(all, id(int(n-'0'))+" fresh")
		}
		want(t, wanted, u.found(q), strings.Join(all, ", "))
	}
}

func TestParseWhen(t *testing.T) {
	now := time.Date(2026, 3, 31, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, wanted := range map[string]string{
		"2026-03-01": "02-28 23:00:00 to 03-01 23:00:00", "2026-03-01T09:00:00Z": "03-01 09:00:00 to 03-01 09:00:01", "2w": "03-17 11:00:00 to 03-17 11:00:01",
		"Yesterday": "03-29 23:00:00 to 03-30 23:00:00", "today": "03-30 23:00:00 to 03-31 23:00:00",
		"2026-03-01 09:15": "03-01 08:15:00 to 03-01 08:16:00", "2026-03-01T09:15:30": "03-01 08:15:30 to 03-01 08:15:31",
		"01/02/2026": "", "7": "", "d": "", "-1d": "", "2026-02-30": "", "999999999w": "",
	} {
		got := ""
		if start, after, err := parseWhen(text, now); err == nil {
			got = start.UTC().Format("01-02 15:04:05") + " to " + after.UTC().Format("01-02 15:04:05")
		}
		want(t, text, got, wanted)
	}
}

func TestSummariesPassTheScreen(t *testing.T) {
	u := newUser(t)
	u.session(1, "/w")
	u.summarize(claude(1), "mend the turbine")
	long := strings.Repeat("word ", 380)
	for reason, s := range map[string]summaries.Summary{
		"goal holds":              {Goal: "use ghp_" + strings.Repeat("a1B2c3", 6)},
		"the value of $MY_TOKEN":  {Blockers: []string{"zqxjkv77 is refused"}},
		"excerpt of a transcript": {Outcome: "User: hello\nAssistant: hi"},
		"a log dump":              {Evidence: []string{"12:00:01 INFO a", "12:00:02 INFO b", "12:00:03 INFO c"}},
		"outcome is too long":     {Outcome: long + long},
		"decisions is too long":   {Decisions: []string{long, long, long, long, long}},
		"at most 100 items":       {Unresolved: strings.Fields(long)},
		"is empty":                {Goal: " ", Decisions: []string{""}},
	} {
		u.with(func(x *Index) {
			x.Filter = redact.Filter{}.WithEnv([]string{"MY_TOKEN=zqxjkv77"})
			_, err := x.Summarize(t.Context(), claude(1), s)
			refused(t, err, "summary-rejected")
			if err != nil && !strings.Contains(err.Error(), reason) {
				t.Errorf("got %v, want %q", err, reason)
			}
		})
	}
	want(t, "the earlier summary", u.finds("turbine"), id(1)+" fresh")
	want(t, "a credential is held", u.holds("a1B2c3") || u.holds("zqxjkv77"), false)
}
