package broker

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// ask posts body to the broker, and returns the answer.
func (r *rig) ask(path, body string) string {
	req, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.URL()+path, strings.NewReader(body))
	check(r.t, err)
	req.Header.Set("X-Api-Key", r.Token())
	resp, err := http.DefaultClient.Do(req)
	check(r.t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	check(r.t, err)
	return string(answer)
}

func TestTargetsAreNamedOnce(t *testing.T) {
	named := make(chan string, 100)
	r := start(t, Config{FirstUse: func(t Target) { named <- t.Model }}, answering(200, tenAndFive))
	models := []string{"small", "large", "large", `\u001b[2J`}
	for i := range 20 {
		models = append(models, fmt.Sprint(i))
	}
	for _, model := range models {
		r.ask("/v1/messages", `{"model": "`+model+`"}`)
	}
	if first := []string{<-named, <-named, <-named}; !slices.Equal(first, []string{"small", "large", ""}) || len(named) != maxTargets-3 || r.MainTarget().Model != "large" {
		t.Errorf("named %q and %d more; the main target is %v", first, len(named), r.MainTarget())
	}
}

func TestAnAnswerCanMoveARoute(t *testing.T) {
	moved := httptest.NewServer(answering(200, "moved"))
	defer moved.Close()
	first := httptest.NewServer(answering(200, moved.Listener.Addr().String()))
	defer first.Close()
	var host atomic.Value
	r := start(t, Config{Routes: []Route{
		{Method: "POST", Path: "/plan", Upstream: first.URL, Observe: func(body []byte) { host.Store(string(body)) }},
		{Method: "POST", Path: "/ask", Upstream: first.URL, Host: func() string { name, _ := host.Load().(string); return name }},
	}}, nil)
	before := r.ask("/ask", "")
	r.ask("/plan", "")
	if after := r.ask("/ask", ""); before == "moved" || after != "moved" {
		t.Errorf("got %q and then %q", before, after)
	}
}

func TestTheOperatorsAuthoritiesAreTrusted(t *testing.T) {
	provider := httptest.NewTLSServer(answering(200, tenAndFive))
	defer provider.Close()
	roots := x509.NewCertPool()
	roots.AddCert(provider.Certificate())
	for want, config := range map[string]*tls.Config{"x509": nil, tenAndFive: {RootCAs: roots}} {
		r := start(t, Config{TLS: config, Routes: []Route{{Method: "POST", Path: "/ask", Upstream: provider.URL}}}, nil)
		if got := r.ask("/ask", ""); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
