// Package registrytest gives tests real registries on loopback, and the real
// cosign. Only tests import it.
package registrytest

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Handler is go-containerregistry's registry, with or without the referrers API.
func Handler(referrers bool) http.Handler {
	return registry.New(registry.WithReferrersSupport(referrers), registry.Logger(log.New(io.Discard, "", 0)))
}

// Serve serves h until the test ends, and returns its HOST:PORT.
func Serve(tb testing.TB, h http.Handler) string {
	server := httptest.NewServer(h)
	tb.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// User is the one account of a registry that has a password.
const User = "publisher"

// Login returns a folder for DOCKER_CONFIG, as docker login leaves it.
func Login(tb testing.TB, host, password string) string {
	tb.Helper()
	dir := tb.TempDir()
	auth := base64.StdEncoding.EncodeToString([]byte(User + ":" + password))
	write(tb, filepath.Join(dir, "config.json"), fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, auth))
	return dir
}

func write(tb testing.TB, path, text string) {
	tb.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
}
