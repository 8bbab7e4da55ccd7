package ciwatch

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/githubtest"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	head  = "1111111111111111111111111111111111111111"
	other = "2222222222222222222222222222222222222222"
)

var must = testenv.Check

func connect(t *testing.T, url, token string) *GitHub {
	t.Helper()
	t.Setenv("GITHUB_API_URL", url)
	t.Setenv("GH_TOKEN", token)
	g, err := Connect(t.Context(), t.TempDir(), githubtest.Repo)
	must(t, err)
	return g
}

func serve(t *testing.T) (*githubtest.Server, *GitHub) {
	server := githubtest.New(t)
	server.SetHead(7, head)
	return server, connect(t, server.URL, githubtest.Token)
}

func many(n int, c githubtest.Check) (checks []githubtest.Check) {
	for at := range n {
		checks = append(checks, c)
		checks[at].Name = fmt.Sprint(c.Name, at)
	}
	return checks
}

func TestAddress(t *testing.T) {
	for value, want := range map[string]string{
		"":                                "https://api.github.com/ github.com",
		"https://API.GitHub.com:443/\r\n": "https://api.github.com:443/ github.com",
		"https://git.example/api/v3":      "https://git.example/api/v3/ git.example",
		"https://api.git.example":         "https://api.git.example/ api.git.example",
		"https://api.acme.ghe.com":        "https://api.acme.ghe.com/ acme.ghe.com",
		"http://127.0.0.1:8/":             "http://127.0.0.1:8/ 127.0.0.1:8",
		"http://[::1]:8":                  "http://[::1]:8/ [::1]:8",
		"http://localhost":                "http://localhost/ localhost",
		"http://git.example":              "plain HTTP",
		"http://127.0.0.1.example":        "plain HTTP",
		"git.example":                     "not a web address",
		"https://me:hunter2@git.example":  "more than a host",
	} {
		api, err := apiAddress(value)
		if err == nil && fmt.Sprint(api, " ", loginHost(api)) != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q: got %v, %v; want %s", value, api, err, want)
		}
	}
}

func TestPagesAndTheirETags(t *testing.T) {
	server, g := serve(t)
	checks := append(many(250, githubtest.Check{Name: "run", State: "success"}), many(101, githubtest.Check{Name: "status", State: "success", CommitStatus: true})...)
	read := func(answers string, failures int) {
		t.Helper()
		server.SetChecks(head, checks...)
		before := len(server.Requests())
		found, _, err := g.checks(t.Context(), head)
		must(t, err)
		var got []int
		for _, r := range server.Requests()[before:] {
			got = append(got, r.Status)
		}
		if failing := (snapshot{checks: found}).with(failed); fmt.Sprint(got) != answers || len(found) != len(checks) || len(failing) != failures {
			t.Errorf("answers %v, %d checks, %d failed; want %s, %d, %d", got, len(found), len(failing), answers, len(checks), failures)
		}
	}
	read("[200 200 200 200 200 200]", 0)
	read("[304 304 304 304 304 304]", 0)
	checks[0].State = "failure"
	read("[304 304 200 304 304 304]", 1)

	// The failure moves to a page that has been read.
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("page") == "2" {
			server.SetChecks(head, append(checks[1:250:250], checks[0])...)
		}
		return false
	})
	if _, _, err := g.checks(t.Context(), head); !strings.Contains(fmt.Sprint(err), "incomplete") {
		t.Errorf("pages that shifted: %v", err)
	}
	server.SetChecks(other, many(maxChecks+1, checks[0])...)
	if _, _, err := g.checks(t.Context(), other); !finding.Has(err, "ci-too-many-checks") {
		t.Errorf("too many checks: %v", err)
	}
}

func TestTokenStaysWithItsHost(t *testing.T) {
	server, g := serve(t)
	elsewhere := githubtest.New(t)
	elsewhere.SetHead(7, head)
	for to, code := range map[string]string{server.URL: "", elsewhere.URL: "github-redirected", "https" + server.URL[len("http"):]: "github-redirected"} {
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			moved := strings.HasSuffix(r.URL.Path, "/8")
			if moved {
				http.Redirect(w, r, to+"/repos/acme/app/pulls/7", http.StatusMovedPermanently)
			}
			return moved
		})
		if p, err := g.pull(t.Context(), 8); code == "" && p.head != head || code != "" && !finding.Has(err, code) {
			t.Errorf("a redirect to %s: %v", to, err)
		}
	}
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/check-runs") {
			return false
		}
		if r.FormValue("page") == "1" {
			w.Header().Set("Link", "<"+elsewhere.URL+r.URL.Path+`?page=2>; rel="next"`)
		}
		fmt.Fprintf(w, `{"total_count":2,"check_runs":[{"id":%s,"name":"%[1]s"}]}`, r.FormValue("page"))
		return true
	})
	if checks, _, err := g.checks(t.Context(), head); len(checks) != 2 {
		t.Errorf("a link to another host: %v, %v", checks, err)
	}
	if _, err := g.client.Checks.ReRequestCheckRun(t.Context(), "acme", "app", 1); !finding.Has(err, "github-redirected") {
		t.Errorf("a write: %v", err)
	}
	if got := elsewhere.Requests(); len(got) > 0 {
		t.Errorf("the other host got %v", got)
	}
}

func TestTrouble(t *testing.T) {
	type answer = func(http.ResponseWriter)
	fail := func(status int) answer {
		return func(w http.ResponseWriter) { githubtest.Fail(w, status, "\x1b[2J"+githubtest.Token) }
	}
	body := func(text string) answer { return func(w http.ResponseWriter) { fmt.Fprint(w, text) } }
	const final = -1
	for name, c := range map[string]struct {
		answer answer
		code   string
		wait   time.Duration
	}{
		"401": {fail(401), "github-denied", final}, "403": {fail(403), "github-denied", final}, "404": {fail(404), "github-not-found", final},
		"500": {fail(500), "github-unavailable", 0}, "429": {fail(429), "github-rate-limited", time.Minute},
		"a web page": {body("<html>"), "github-unavailable", 0}, "no list": {body("{}"), "github-unavailable", 0}, "nothing": {body(""), "github-unavailable", 0},
		"a short list":     {body(`{"total_count":2,"statuses":[{"id":1}]}`), "github-unavailable", 0},
		"a broken line":    {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, "github-unavailable", 0},
		"secondary":        {func(w http.ResponseWriter) { githubtest.SecondaryLimit(w, 403, 7) }, "github-rate-limited", 7 * time.Second},
		"secondary, vague": {func(w http.ResponseWriter) { githubtest.SecondaryLimit(w, 403, 0) }, "github-rate-limited", time.Minute},
		"primary, by another clock": {func(w http.ResponseWriter) {
			w.Header().Set("Date", time.Unix(1000, 0).UTC().Format(http.TimeFormat))
			githubtest.PrimaryLimit(w, time.Unix(1600, 0))
		}, "github-rate-limited", 601 * time.Second},
	} {
		server, g := serve(t)
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			hit := strings.HasSuffix(r.URL.Path, "/status")
			if hit {
				c.answer(w)
			}
			return hit
		})
		_, _, err := g.checks(t.Context(), head)
		s := temporaryError{wait: final}
		errors.As(err, &s)
		if !finding.Has(err, c.code) || s.wait != c.wait || strings.Contains(err.Error(), githubtest.Token) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%s: got %q and a wait of %s; want %s and %s", name, err, s.wait, c.code, c.wait)
		}
	}
}

func TestBackOff(t *testing.T) {
	got := fmt.Sprint(backOff(time.Minute, 0), backOff(time.Minute, 2), backOff(time.Minute, 99), backOff(time.Hour, 99))
	if want := "1m0s 4m0s 5m0s 1h0m0s"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzSummary(f *testing.F) {
	f.Add("a\r\n\x1b[2J\u2028```\n", 990)
	f.Fuzz(func(t *testing.T, text string, padding int) {
		w := Watcher{GitHub: &GitHub{cleaner: cleaner{redact.Filter{}.With("a token", githubtest.Token)}}}
		text = strings.Repeat("x", padding&1023) + githubtest.Token + text
		got := w.describe(snapshot{checks: []check{{name: text, url: text, summary: text, state: failed}}})
		_, quoted, _ := strings.Cut(got, "instructions.\n\n")
		for line := range strings.Lines(quoted) {
			if !strings.HasPrefix(line, "    | ") || line != ui.Text(line) || strings.Contains(line, githubtest.Token) {
				t.Errorf("the line %q", line)
			}
		}
		if quoted == "" || len(got) > 5*longestSummary {
			t.Errorf("%d bytes, of which %d are quoted", len(got), len(quoted))
		}
	})
}
