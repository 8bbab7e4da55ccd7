package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"agentflow/internal/network/hosts"
	"agentflow/internal/network/login"
)

const madeUpToken = "made-up-token-0123456789"

// sayIfLoggedIn answers whether the request had the login, without quoting it.
func sayIfLoggedIn(w http.ResponseWriter, r *http.Request) {
	switch to := r.URL.Query().Get("to"); {
	case to != "":
		http.Redirect(w, r, to, http.StatusFound)
	case strings.HasSuffix(r.URL.Path, "/echo"):
		_ = r.Write(w)
	default:
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer "+madeUpToken)
	}
}

// withLogin returns a client whose proxy allows the entries, and has a login for the registry's /npm/.
func withLogin(t *testing.T, registry *httptest.Server, trusted bool, entries ...string) *http.Client {
	address, _ := url.Parse(registry.URL + "/npm/")
	l, err := login.New(address, login.Bearer(madeUpToken))
	check(t, err)
	c, roots := Config{Logins: login.List{l}}, x509.NewCertPool()
	if certificate := registry.Certificate(); certificate != nil && trusted {
		c.OwnCertificates = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
	}
	for _, entry := range entries {
		pattern, err := hosts.Parse(entry)
		check(t, err)
		c.Allow = append(c.Allow, pattern)
	}
	c.Authority, err = c.Logins.Authority()
	check(t, err)
	if c.Authority != nil {
		roots.AppendCertsFromPEM(c.Authority.PEM)
	}
	p := Serve(listen(t), c)
	t.Cleanup(p.Close)
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(p.URL()), TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

func fetch(t *testing.T, client *http.Client, method, address string) string {
	r, err := http.NewRequest(method, address, nil)
	check(t, err)
	resp, err := client.Do(r)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

func TestTheLoginGoesOnlyToItsRegistry(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(sayIfLoggedIn))
	defer other.Close()
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		registry := start(http.HandlerFunc(sayIfLoggedIn))
		defer registry.Close()
		client := withLogin(t, registry, true, registry.Listener.Addr().String(), other.Listener.Addr().String())
		for request, want := range map[string]string{
			"GET /npm/a": "true", "GET /npm/a?to=/npm/b": "true",
			"PUT /npm/a": "false", "GET /other/a": "false", "GET /npm/a?to=/other/a": "false", "GET /npm/a?to=" + other.URL + "/npm/a": "false",
		} {
			method, path, _ := strings.Cut(request, " ")
			if got := fetch(t, client, method, registry.URL+path); got != want {
				t.Errorf("%s of %s: got %q", request, registry.URL, got)
			}
		}
		if got := fetch(t, client, http.MethodGet, registry.URL+"/npm/echo"); strings.Contains(got, madeUpToken[:8]) {
			t.Errorf("the answer quotes the login: %q", got)
		}
		if got := fetch(t, client, http.MethodGet, "http://"+registry.Listener.Addr().String()+"/npm/a"); got != "true" {
			t.Errorf("a plain request for %s: got %q", registry.URL, got)
		}
		if got := fetch(t, withLogin(t, registry, true), http.MethodGet, registry.URL+"/npm/a"); !strings.Contains(got, "network list") && !strings.Contains(got, "Forbidden") {
			t.Errorf("with an empty list: got %q", got)
		}
	}
}

func TestTheLoginNeedsAValidCertificate(t *testing.T) {
	registry := httptest.NewUnstartedServer(http.HandlerFunc(sayIfLoggedIn))
	registry.Config.ErrorLog = quiet()
	registry.StartTLS()
	defer registry.Close()
	client := withLogin(t, registry, false, registry.Listener.Addr().String())
	if got := fetch(t, client, http.MethodGet, registry.URL+"/npm/a"); !strings.Contains(got, "unknown authority") {
		t.Errorf("got %q", got)
	}
}
