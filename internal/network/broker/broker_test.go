package broker

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	key        = "sk-made-Zq81LmN4vB7xKp02TgYh55RwEc9uJdA3"
	tenAndFive = `{"usage":{"input_tokens":10,"cache_read_input_tokens":1000,"output_tokens":5}}`
)

var check = testenv.Check

// A rig is a broker in front of a scripted provider.
type rig struct {
	*Broker
	t    *testing.T
	sent atomic.Int64
}

func start(t *testing.T, c Config, provider http.HandlerFunc) *rig {
	return startLingering(t, c, time.Hour, provider)
}

func startLingering(t *testing.T, c Config, linger time.Duration, provider http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{t: t}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.sent.Add(1)
		_, _ = io.Copy(io.Discard, req.Body)
		provider(w, req)
	}))
	t.Cleanup(s.Close)
	authorize := func(h http.Header) error { h.Set("X-Api-Key", key); return nil }
	c.Routes = append(c.Routes,
		Route{Method: "POST", Path: "/v1/messages", Upstream: s.URL + "/base/messages?v=1", Model: true, Authorize: authorize},
		Route{Method: "POST", Path: "/v1/models/", Upstream: s.URL + "/base/models/", Model: false, Authorize: authorize},
		Route{Method: "POST", Path: "/v1/models/open", Upstream: s.URL + "/open", Model: false, Authorize: nil},
		Route{Method: "POST", Path: "/expired", Upstream: s.URL, Model: true, Authorize: func(http.Header) error {
			return finding.Finding{Path: "/home/me/auth.json", Problem: "cannot renew " + key, Next: "renew it"}
		}},
	)
	c.Requests, c.Tokens = cmp.Or(c.Requests, 1000), cmp.Or(c.Tokens, 1e9)
	c.Secrets = func() []string { return []string{"", key} }
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r.Broker, err = serve(l, c, linger)
	check(t, err)
	t.Cleanup(r.Close)
	return r
}

func answering(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, line := range header {
			name, value, _ := strings.Cut(line, ": ")
			w.Header().Add(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// open sends a request as it is written, with the token in place of TOKEN.
func (r *rig) open(text string) (net.Conn, *http.Response) {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.listener.Addr().String())
	check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	check(r.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, strings.ReplaceAll(text, "TOKEN", r.Token()))
	check(r.t, err)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(r.t, err)
	return conn, resp
}

// post is a request with a body of 30 bytes.
func post(target string, header ...string) string {
	header = append(header, "Host: other.test", "Authorization: Bearer TOKEN", "Content-Length: 30")
	return "POST " + target + " HTTP/1.1\r\n" + strings.Join(header, "\r\n") + "\r\n\r\n" + strings.Repeat(" ", 30)
}

// want checks the status, and returns all that the worker received.
func (r *rig) want(status int, request string) string {
	r.t.Helper()
	_, resp := r.open(request)
	dump, err := httputil.DumpResponse(resp, true)
	check(r.t, err)
	if resp.StatusCode != status {
		r.t.Errorf("%.60q: want %d, got %s", request, status, dump)
	}
	return string(dump)
}

func (r *rig) wantStop(cause string, sent int64) Stop {
	r.t.Helper()
	stop := *cmp.Or(r.Stop(), &Stop{})
	if stop.Cause != cause || r.sent.Load() != sent {
		r.t.Errorf("got %+v after %d requests, want %q after %d", stop, r.sent.Load(), cause, sent)
	}
	return stop
}

func TestTheTokenIsSwappedForTheKey(t *testing.T) {
	seen := make(chan string, 1)
	r := start(t, Config{}, func(_ http.ResponseWriter, req *http.Request) {
		dump, _ := httputil.DumpRequest(req, false)
		seen <- string(dump)
	})
	request := post("/v1/messages?beta=true", "Anthropic-Beta: kept", "X-Copy: TOKEN", "Cookie: evil", "X-Forwarded-Host: evil",
		"X-HTTP-Method-Override: evil", "X_Original_URL: evil", "Accept-Encoding: evil", "Connection: X-Api-Key", "Upgrade: evil")
	for _, header := range []string{"Authorization: Bearer TOKEN", "Authorization: token TOKEN", "x-api-key: TOKEN", "api-key: TOKEN"} {
		r.want(200, strings.Replace(request, "Authorization: Bearer TOKEN", header, 1))
		got := <-seen
		for text, want := range map[string]bool{
			"POST /base/messages?v=1&beta=true ": true, key: true, "kept": true, "Accept-Encoding: identity": true,
			r.Token(): false, "evil": false, "other.test": false,
		} {
			if strings.Contains(got, text) != want {
				t.Errorf("%q: want %v in %s", text, want, got)
			}
		}
	}
	for _, header := range []string{"X-None: TOKEN", "Authorization: Bearer", "x-api-key: TOKENx", "x-api-key: " + key} {
		r.want(401, strings.Replace(request, "Authorization: Bearer TOKEN", header, 1))
	}
	r.wantStop("", 4)
}

func TestOnlyRoutesPass(t *testing.T) {
	r := start(t, Config{}, func(w http.ResponseWriter, req *http.Request) { fmt.Fprintf(w, "<%s>", req.RequestURI) })
	for path, want := range map[string]string{"/v1/models/gpt-4.1": "</base/models/gpt-4.1>", "/v1/models/": "</base/models/>", "/v1/models/open": "</open>"} {
		if got := r.want(200, post(path)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", path, got)
		}
	}
	for target := range strings.FieldsSeq(`/ /v1/messages/ /v1/messages/batches /v1/messagesx /v1/models /V1/messages //v1/messages /v1/%6dessages
		/v1/models/../messages /v1/models/%2e%2e/messages /v1/models/..;/messages /v1/models/a%2fb /v1/models/a\b /v1/models//a /v1/models/.
		/v1/messages#a /v1/messages?a#b http://other.test/v1/messages *`) {
		r.want(404, post(target))
	}
	r.want(404, strings.Replace(post("/v1/messages"), "POST", "DELETE", 1))
	r.want(426, strings.Replace(post("/v1/responses", "Connection: Upgrade", "Upgrade: WebSocket"), "POST", "GET", 1))
	r.want(415, post("/v1/messages", "Content-Encoding: zstd"))
	r.want(413, strings.Replace(post("/v1/messages"), "30", fmt.Sprint(maxRequestBytes+1), 1))
	r.wantStop("", 3)
}

func TestARedirectIsNeitherFollowedNorShown(t *testing.T) {
	r := start(t, Config{}, answering(307, "", "Location: /elsewhere"))
	if got := r.want(502, post("/v1/messages")); strings.Contains(got, "elsewhere") {
		t.Error(got)
	}
	r.wantStop("", 1)
}

func TestNoPartOfTheKeyComesBack(t *testing.T) {
	for _, quote := range []string{key, key[:14] + "...", key[9:30], key[len(key)-8:], "sk-ma****" + key[len(key)-4:], "…" + key[len(key)-4:]} {
		r := start(t, Config{}, answering(400, `{"message":"bad key:\n`+quote+`, sorry..."}`, "X-Echo: Bearer "+quote, "Set-Cookie: crumb", "Request-Id: kept"))
		got := r.want(400, post("/v1/messages"))
		if !strings.Contains(got, `{"message":"bad key:\n[redacted], sorry..."}`) || !strings.Contains(got, "kept") ||
			strings.Contains(got, "X-Echo") || strings.Contains(got, "crumb") {
			t.Errorf("%s: got %s", quote, got)
		}
	}
	for _, provider := range []http.HandlerFunc{answering(500, strings.Repeat(" ", maxErrorBytes-4)+key), answering(500, key, "Content-Encoding: br")} {
		if got := start(t, Config{}, provider).want(500, post("/v1/messages")); !strings.Contains(got, "withheld") {
			t.Errorf("got %.200s", got)
		}
	}
}

func TestRedactionDoesNotConfirmAGuessAtTheNextCharacter(t *testing.T) {
	s := redactor{key}
	if !s.revealsSecret(key[:blockSize]) || s.revealsSecret(key[1:blockSize+1]) {
		t.Error("a known block reveals the character after it")
	}
}

func TestAKeySplitBetweenPiecesIsRedacted(t *testing.T) {
	text := "data: sk-made-by-the-model " + key + "\n\n"
	for cut := range len(text) {
		first, held := redactor{key}.piece([]byte(text[:cut]))
		second, held := redactor{key}.piece(append(held, text[cut:]...))
		if got := string(first) + string(second); got != "data: sk-made-by-the-model [redacted]\n\n" || len(held) != 0 {
			t.Fatalf("cut at %d: got %q", cut, got)
		}
	}
	if got := start(t, Config{}, answering(200, text+"sk-m")).want(200, post("/v1/messages")); strings.Contains(got, key) || !strings.Contains(got, "sk-m\r\n0") {
		t.Error(got)
	}
}

const firstEvent = "data: {\"delta\":\"123456789\"}\n\n"

// stalling sends one event, and the usage only when released.
func stalling(release <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, firstEvent)
		w.(http.Flusher).Flush()
		select {
		case <-release:
			fmt.Fprint(w, "data: "+tenAndFive+"\n\n")
		case <-req.Context().Done():
		}
	}
}

func TestHangingUpDodgesNothing(t *testing.T) {
	for linger, want := range map[time.Duration]Usage{time.Hour: {1, 10, 1000, 5}, 0: {1, 10, 0, 3 + unseenOutput}} {
		release := make(chan struct{})
		r := startLingering(t, Config{Tokens: 15}, linger, stalling(release))
		conn, resp := r.open(post("/v1/messages"))
		// The provider is still waiting, so this also shows that nothing is buffered.
		_, err := io.ReadFull(resp.Body, make([]byte, len(firstEvent)))
		check(t, err)
		check(t, conn.Close())
		if linger > 0 {
			close(release)
		}
		r.want(403, post("/v1/messages"))
		r.wantStop("tokens", 1)
		if r.Usage() != want || r.Estimated() != (linger == 0) {
			t.Errorf("got %+v, want %+v", r.Usage(), want)
		}
	}
}

func TestCloseCutsAnAnswerOffAndCountsIt(t *testing.T) {
	r := start(t, Config{}, stalling(nil))
	_, resp := r.open(post("/v1/messages"))
	r.Close()
	if _, err := io.ReadAll(resp.Body); err == nil || r.Usage().OutputTokens < unseenOutput || r.Stop() != nil {
		t.Errorf("got %v, %+v", err, r.Usage())
	}
}

func TestACompressedAnswerIsCountedAndWithheld(t *testing.T) {
	r := start(t, Config{}, answering(200, "opaque", "Content-Encoding: gzip"))
	r.want(502, post("/v1/messages"))
	r.Close()
	if r.Usage() != (Usage{1, 10, 0, unseenOutput}) {
		t.Errorf("got %+v", r.Usage())
	}
}

func TestOnlyARequestPastTheBudgetStopsTheRun(t *testing.T) {
	for cause, c := range map[string]Config{"requests": {Requests: 2}, "tokens": {Tokens: 30}} {
		r := start(t, c, answering(200, tenAndFive))
		for _, path := range []string{"/v1/messages", "/v1/messages", "/v1/models/a"} {
			r.want(200, post(path))
		}
		r.wantStop("", 3)
		r.want(403, post("/v1/messages"))
		<-r.Stopped()
		r.want(403, post("/v1/models/a"))
		r.wantStop(cause, 3)
		if r.Usage() != (Usage{2, 20, 2000, 10}) {
			t.Errorf("got %+v", r.Usage())
		}
	}
}

func (r *rig) burst(n int) {
	var all sync.WaitGroup
	for range n {
		all.Go(func() {
			_, resp := r.open(post("/v1/messages"))
			_, _ = io.Copy(io.Discard, resp.Body)
		})
	}
	all.Wait()
}

// together answers only when n requests are in flight.
func together(n int, provider http.HandlerFunc) http.HandlerFunc {
	var arrived sync.WaitGroup
	arrived.Add(n)
	return func(w http.ResponseWriter, req *http.Request) {
		arrived.Done()
		arrived.Wait()
		provider(w, req)
	}
}

func TestParallelRequestsShareTheBudget(t *testing.T) {
	r := start(t, Config{}, together(8, answering(200, tenAndFive)))
	r.burst(8)
	r.wantStop("", 8)
	for cause, c := range map[string]Config{"requests": {Requests: 3}, "tokens": {Tokens: 31}} {
		r := start(t, c, answering(200, tenAndFive))
		r.burst(40)
		r.wantStop(cause, 3)
	}
}

func TestAFailedLoginStopsAndSendsNothing(t *testing.T) {
	r := start(t, Config{}, answering(200, ""))
	r.want(403, post("/expired"))
	r.Close()
	if stop := r.wantStop("login-failed", 0); stop.Detail != "cannot renew [redacted]" || stop.Next != "renew it" || r.Usage() != (Usage{}) {
		t.Errorf("got %+v, %+v", stop, r.Usage())
	}
}

func TestUsageLimits(t *testing.T) {
	const unified, limit = "Anthropic-Ratelimit-Unified-", "usage-limit"
	later := time.Now().Add(2 * time.Hour).UTC()
	epoch := fmt.Sprint(later.Unix())
	for _, c := range []struct {
		status       int
		body, header string
		cause        string
		retry        bool
	}{
		{429, "", "Retry-After: 7200", limit, true},
		{429, "", "Retry-After: " + later.Format(http.TimeFormat), limit, true},
		{429, "", "Retry-After: 5", "", false},
		{429, "", unified + "Status: rejected|" + unified + "Reset: " + epoch + "|" + unified + "7d-Reset: 9999999999", limit, true},
		{429, "", unified + "Status: allowed|" + unified + "Reset: " + epoch, "", false},
		{429, "", "Anthropic-Ratelimit-Tokens-Reset: " + later.Format(time.RFC3339), limit, true},
		{429, "", "X-Ratelimit-Reset-Requests: 2h0m0s|X-Ratelimit-Remaining-Requests: 0", limit, true},
		{429, "", "X-Ratelimit-Reset-Requests: 2h0m0s|X-Ratelimit-Remaining-Requests: 9", "", false},
		{429, "", "X-Codex-Primary-Reset-At: " + epoch + "|X-Codex-Primary-Used-Percent: 100.0", limit, true},
		{429, `{"error":{"type":"usage_limit_reached","resets_at":` + epoch + `}}`, "", limit, true},
		{429, `{"error":{"type":"usage_limit_reached","resets_in_seconds":7200}}`, "", limit, true},
		{429, `{"error":{"code":"insufficient_quota"}}`, "", limit, false},
		{429, `{"error":{"message":"insufficient_quota"}}`, "", "", false},
		{402, "", "", limit, false},
		{503, "", "Retry-After: 7200", "", false},
		{200, `data: {"type":"response.failed","response":{"error":{"code":"insufficient_quota"}}}` + "\n\n", "", limit, false},
	} {
		r := start(t, Config{}, answering(c.status, c.body, strings.Split(cmp.Or(c.header, "A: b"), "|")...))
		r.want(c.status, post("/v1/messages"))
		if at := r.wantStop(c.cause, 1).RetryAt; at.IsZero() == c.retry || c.retry && at.Sub(later).Abs() > 10*time.Minute {
			t.Errorf("%+v: retry at %v", c, at)
		}
	}
}

func TestTheOperatorsProxyIsUsedAndItsCredentialKept(t *testing.T) {
	via := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		http.Error(w, req.RequestURI+" "+req.Header.Get("Proxy-Authorization"), http.StatusServiceUnavailable)
	}))
	defer via.Close()
	env := map[string]string{"HTTP_PROXY": "http://me:hunter2@" + via.Listener.Addr().String()}
	r := start(t, Config{Routes: []Route{{Method: "POST", Path: "/far", Upstream: "http://api.test/far"}}, Getenv: func(name string) string { return env[name] }}, nil)
	if got := r.want(503, post("/far")); !strings.Contains(got, "http://api.test/far Basic [redacted]") {
		t.Error(got)
	}
}

func TestServeReportsEveryProblem(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	_, err = Serve(l, Config{Getenv: func(string) string { return "ftp://me:hunter2@proxy.test" }, Routes: []Route{
		{Method: "GET", Path: "a"},
		{Method: "GET", Path: "/a", Upstream: "https://me:hunter2@api.test"},
		{Method: "GET", Path: "/a", Upstream: "https://api.test"},
	}})
	for _, code := range []string{"broker-route-invalid", "provider-url-invalid", "upstream-proxy-invalid", "budget-invalid"} {
		if !finding.Has(err, code) {
			t.Errorf("no %s in %v", code, err)
		}
	}
	if text, _ := json.Marshal(err); strings.Contains(string(text), "hunter2") {
		t.Errorf("got %s", text)
	}
}
