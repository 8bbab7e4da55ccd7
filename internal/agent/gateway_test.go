package agent

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestCertificatesOfACompany(t *testing.T) {
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) > 0 {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	gateway.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	gateway.Config.ErrorLog = log.New(io.Discard, "", 0)
	gateway.StartTLS()
	defer gateway.Close()
	key, err := x509.MarshalPKCS8PrivateKey(gateway.TLS.Certificates[0].PrivateKey)
	check(t, err)
	files := vars{
		"ca.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})),
		"key.pem": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
	for _, c := range []struct {
		provider string
		env      vars
		status   int
	}{
		{"claude", vars{}, 0},
		{"claude", vars{"NODE_EXTRA_CA_CERTS": "TOP/missing.pem"}, 0},
		{"claude", vars{"NODE_EXTRA_CA_CERTS": "TOP/ca.pem"}, 200},
		{"claude", vars{"SSL_CERT_FILE": "TOP/ca.pem", "CLAUDE_CODE_CLIENT_CERT": "TOP/ca.pem", "CLAUDE_CODE_CLIENT_KEY": "TOP/key.pem"}, 202},
		{"codex", vars{"CODEX_CA_CERTIFICATE": "TOP/ca.pem"}, 200},
		{"copilot", vars{"NODE_EXTRA_CA_CERTS": "TOP/ca.pem"}, 200},
	} {
		login, err := machine{c.provider, both(keyLogin(c.provider, gateway.URL), c.env), files}.login(t)
		check(t, err)
		status, client := 0, http.Client{Transport: &http.Transport{TLSClientConfig: login.TLS, DisableKeepAlives: true}}
		resp, err := client.Get(gateway.URL)
		if err == nil {
			status = resp.StatusCode
			check(t, resp.Body.Close())
		}
		if status != c.status {
			t.Errorf("%s with %v: got %d (%v), want %d", c.provider, c.env, status, err, c.status)
		}
	}
}

func TestAKeyInAHeaderIsASecret(t *testing.T) {
	login, err := machine{"claude", vars{"ANTHROPIC_API_KEY": "k", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: payments\nX-Gateway-Auth: Bearer hunter2"}, nil}.login(t)
	check(t, err)
	if got := login.Secrets(); !slices.Equal(got, []string{"k", "hunter2"}) {
		t.Errorf("the secrets are %q", got)
	}
}

func TestKeyHelperRunsOnlyWhenNeeded(t *testing.T) {
	for lifetime, want := range map[string]string{"": "Bearer 11", "0": "Bearer 22"} {
		settings, err := machine{"claude", vars{"CLAUDE_CODE_API_KEY_HELPER_TTL_MS": lifetime}, vars{
			claudeUser: `{"apiKeyHelper": "echo >> TOP/runs; wc -l < TOP/runs"}`,
		}}.settings(t)
		check(t, err)
		login, err := settings.Login(t.Context())
		check(t, err)
		login, err = login.Open(t.Context())
		check(t, err)
		if got := signed(t, login.Routes[0]); got != want {
			t.Errorf("with the lifetime %q: got %q, want %q", lifetime, got, want)
		}
	}
}
