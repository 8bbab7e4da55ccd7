package history

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/history/sources"
	"agentflow/internal/history/summaries"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

func want[T comparable](tb testing.TB, what string, got, wanted T) {
	tb.Helper()
	if got != wanted {
		tb.Errorf("%s: got %#v, want %#v", what, got, wanted)
	}
}

func refused(tb testing.TB, err error, code string) {
	tb.Helper()
	if !finding.Has(err, code) {
		tb.Errorf("got %v, want %s", err, code)
	}
}

// A user has a HOME. Each call opens the index anew, as a command does.
type user struct {
	tb          testing.TB
	home, state string
	env         map[string]string
}

func newUser(tb testing.TB) *user {
	// SQLite is given a URI, in which these characters are syntax.
	base, err := filepath.EvalSymlinks(tb.TempDir())
	check(tb, err)
	home := base + "/a b?c#d%41&e=f+g;h"
	return &user{tb, home, home + "/state", map[string]string{"HOME": home}}
}

func (u *user) with(do func(x *Index)) {
	u.tb.Helper()
	x, err := Open(u.tb.Context(), Options{StateDir: u.state, Roots: sources.Find(func(name string) string { return u.env[name] }, u.state)})
	check(u.tb, err)
	do(x)
	check(u.tb, x.Close())
}

func (u *user) write(name, content string) string {
	u.tb.Helper()
	path := filepath.Join(u.home, name)
	check(u.tb, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return path
}

func id(n int) string     { return fmt.Sprintf("%06x0a-1111-4111-8111-1111111c%04x", n, n) }
func claude(n int) string { return "claude:" + id(n) }

func turn(workspace string) string {
	return `{"type":"assistant","cwd":"` + workspace + `","message":{"stop_reason":"end_turn"}}` + "\n"
}

// session writes a complete session of Claude's, and returns its path.
func (u *user) session(n int, workspace string) string {
	return u.write(".claude/projects/"+strings.ReplaceAll(workspace, "/", "-")+"/"+id(n)+".jsonl", turn(workspace))
}

func (u *user) refresh(rebuild bool) (r Report) {
	u.tb.Helper()
	u.with(func(x *Index) {
		var err error
		r, err = x.Refresh(u.tb.Context(), rebuild)
		check(u.tb, err)
	})
	return r
}

// counts refreshes, and returns the numbers that are not zero and the findings' codes.
func (u *user) counts() string {
	u.tb.Helper()
	r := u.refresh(false)
	var parts []string
	for i, n := range []int{r.Added, r.Changed, r.Unchanged, r.Deleted, r.Unreachable} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", []string{"added", "changed", "unchanged", "deleted", "unreachable"}[i]))
		}
	}
	for _, f := range r.Findings {
		parts = append(parts, f.Code)
	}
	return strings.Join(parts, ", ")
}

func (u *user) summarize(name, goal string) {
	u.tb.Helper()
	u.with(func(x *Index) {
		_, err := x.Summarize(u.tb.Context(), name, summaries.Summary{Goal: goal})
		check(u.tb, err)
	})
}

func (u *user) register(dir string, include, watch []string) (folder summaries.Folder, err error) {
	u.with(func(x *Index) {
		folder, _, err = x.Register(u.tb.Context(), filepath.Join(u.home, dir), include, watch)
	})
	return folder, err
}

func (u *user) forget(name string) (gone []string, err error) {
	u.with(func(x *Index) { gone, err = x.Forget(u.tb.Context(), name) })
	return gone, err
}

func (u *user) show(name string) (d Details, err error) {
	u.with(func(x *Index) { d, err = x.Show(u.tb.Context(), name) })
	return d, err
}

func (u *user) search(q Query) (found Found, err error) {
	q.Limit = 100
	u.with(func(x *Index) { found, err = x.Search(u.tb.Context(), q) })
	return found, err
}

// found returns the source and the freshness of each result.
func (u *user) found(q Query) string {
	u.tb.Helper()
	found, err := u.search(q)
	check(u.tb, err)
	var parts []string
	for _, r := range found.Results {
		parts = append(parts, r.Source+" "+string(r.Freshness))
	}
	return strings.Join(parts, ", ")
}

func (u *user) finds(text string) string { return u.found(Query{Text: text}) }

// holds reports whether the name or the bytes of any file of the history have text.
func (u *user) holds(text string) (found bool) {
	check(u.tb, filepath.WalkDir(u.state, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			found = found || bytes.Contains(append(data, e.Name()...), []byte(text))
		}
		return err
	}))
	return found
}
