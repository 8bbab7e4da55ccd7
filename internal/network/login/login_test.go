package login

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"testing"
	"testing/iotest"
)

const token = "made-up-token-0123456789"

func at(tb testing.TB, address string) Login {
	u, _ := url.Parse(address)
	l, err := New(u, Bearer(token))
	if err != nil {
		tb.Fatal(err)
	}
	return l
}

func TestOnlyDownloadsBeneathThePathGetTheLogin(t *testing.T) {
	list := List{at(t, "https://Repo.test/npm")}
	list[0].Except = func(rest string) bool { return strings.HasPrefix(rest, "-/") }
	for request, want := range map[string]bool{
		"GET /npm/": true, "HEAD /npm/a/-/a-1.0.0.tgz": true, "GET /npm/@acme%2fa?write=true": true,
		"PUT /npm/a": false, "POST /npm/a": false, "DELETE /npm/a": false, "GET /npm/a?%5FMethod=DELETE": false,
		"GET /": false, "GET /npm-other/a": false, "GET /npm%2Fa": false, "GET /npm/-/whoami": false, "GET /npm/%2d%2fwhoami": false, "GET /npm//-/whoami": false,
		"GET /npm/../a": false, "GET /npm/%2e%2e%2fa": false, "GET /npm/%252e%252e/a": false, "GET /npm/..;/a": false, "GET /npm/..%5ca": false, "GET /npm/./-/whoami": false,
	} {
		method, target, _ := strings.Cut(request, " ")
		u, _ := url.ParseRequestURI(target)
		if got := list.For("https", "repo.test", 443, &http.Request{Method: method, URL: u}) != nil; got != want {
			t.Errorf("%s: got %t", request, got)
		}
	}
	r := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/npm/a"}}
	if list.For("http", "repo.test", 443, r) != nil || list.For("https", "a.repo.test", 443, r) != nil || list.For("https", "repo.test", 8443, r) != nil {
		t.Error("another scheme, host or port got the login")
	}
	if r.ContentLength = -1; list.For("https", "repo.test", 443, r) != nil {
		t.Error("a request with a body got the login")
	}
}

func FuzzPath(f *testing.F) {
	f.Add("/npm/@a%2fb/%2e%2e/c")
	list := List{at(f, "https://repo.test/npm/")}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err == nil && list.For("https", "repo.test", 443, &http.Request{Method: http.MethodGet, URL: u}) != nil && !strings.HasPrefix(path.Clean(u.Path)+"/", "/npm/") {
			t.Errorf("%q leaves the path", target)
		}
	})
}

func TestAnAnswerCannotBringTheLoginBack(t *testing.T) {
	l := at(t, "https://repo.test")
	read := func(body string, packed bool) (string, error) {
		r := &http.Request{Header: http.Header{"Accept-Encoding": {"br, gzip"}, "Range": {"bytes=0-5"}, "X-Http-Method-Override": {"PUT"}}}
		if l.Apply(r); fmt.Sprint(r.Header) != "map[Accept-Encoding:[gzip] Authorization:[Bearer "+token+"]]" {
			t.Errorf("sent %v", r.Header)
		}
		resp := &http.Response{StatusCode: 200, ContentLength: -1, Request: r, Header: http.Header{"Set-Cookie": {"a=b"}, "X-Echo": {"a" + token}, "Etag": {"1"}}}
		if packed {
			var b bytes.Buffer
			w := gzip.NewWriter(&b)
			_, _ = io.WriteString(w, body)
			_ = w.Close()
			body, resp.Header["Content-Encoding"] = b.String(), []string{"gzip"}
		}
		resp.Body = io.NopCloser(iotest.OneByteReader(strings.NewReader(body)))
		if err := l.Screen(resp); err != nil || fmt.Sprint(resp.Header) != "map[Etag:[1]]" {
			t.Errorf("got %v, %v", resp.Header, err)
		}
		got, err := io.ReadAll(resp.Body)
		return string(got), err
	}
	for _, packed := range []bool{false, true} {
		near := strings.Repeat("x", 5000) + token[1:]
		if got, err := read(near, packed); got != near || err != nil {
			t.Errorf("an ordinary body gave %d bytes, %v", len(got), err)
		}
		if got, err := read(strings.Repeat("x", 5000)+token+"y", packed); strings.Trim(got, "x") != "" || !errors.Is(err, ErrUnsafeAnswer) {
			t.Errorf("a body with the token gave %q, %v", strings.Trim(got, "x"), err)
		}
	}
}

func TestALoginIsNotPrinted(t *testing.T) {
	if text := fmt.Sprintf("%v %+v %#v", List{at(t, "https://repo.test")}, at(t, "https://repo.test"), Bearer(token)); strings.Contains(text, token) {
		t.Error(text)
	}
	if _, err := New(&url.URL{Scheme: "https", Host: "repo.test"}, Bearer(token+"\r\nX: y")); err == nil || strings.Contains(err.Error(), token) {
		t.Errorf("a token with a line break gave %v", err)
	}
}

func TestOnlyCertificatesAreCopied(t *testing.T) {
	list, file := List{at(t, "https://repo.test")}, t.TempDir()+"/ca.pem"
	a, err := list.Authority()
	if err != nil {
		t.Fatal(err)
	}
	text := "\ufeff" + strings.ReplaceAll(string(a.PEM), "\n", "\r\n") + "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
	files := []string{file, file + ".missing", file}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil || !bytes.Equal(Certificates(files), a.PEM) {
		t.Errorf("got %s, %v", Certificates(files), err)
	}
}
