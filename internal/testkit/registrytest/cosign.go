package registrytest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// Password opens the private key of every Cosign.
const Password = "made-up password"

// Cosign is the real cosign with a key pair that it generated.
type Cosign struct {
	// Private and Public are the paths of the keys.
	Private, Public string

	tb  testing.TB
	dir string
	env []string
}

// NewCosign generates a key pair. The test fails if cosign ever asks for a host
// beyond loopback, such as Sigstore's public services.
func NewCosign(tb testing.TB) *Cosign {
	tb.Helper()
	proxy := "http://" + Serve(tb, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tb.Errorf("cosign asked for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	dir := tb.TempDir()
	c := &Cosign{
		Private: filepath.Join(dir, "cosign.key"), Public: filepath.Join(dir, "cosign.pub"), tb: tb, dir: dir,
		env: []string{"HOME=" + dir, "COSIGN_PASSWORD=" + Password, "HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy},
	}
	// With an empty trusted root, cosign does not fetch the public one.
	write(tb, filepath.Join(dir, "root.json"), `{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	c.must("generate-key-pair")
	return c
}

// Run runs cosign, with the test's DOCKER_CONFIG. An error holds all it printed.
func (c *Cosign) Run(args ...string) error {
	c.tb.Helper()
	cmd := exec.Command(testenv.Tool(c.tb, "cosign"), args...)
	cmd.Dir, cmd.Env = c.dir, append(slices.Clip(c.env), "DOCKER_CONFIG="+os.Getenv("DOCKER_CONFIG"))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cosign %q: %w\n%s", args, err, out)
	}
	return nil
}

func (c *Cosign) must(args ...string) {
	c.tb.Helper()
	if err := c.Run(args...); err != nil {
		c.tb.Fatal(err)
	}
}

// Sign runs "sign", "attest" or "sign-blob" with the private key and no transparency log.
func (c *Cosign) Sign(verb string, args ...string) {
	c.tb.Helper()
	c.must(append([]string{verb, "--yes", "--key", c.Private, "--use-signing-config=false", "--tlog-upload=false"}, args...)...)
}

// Verify runs "verify", or a verb such as "verify-blob", with the public key at the path public.
func (c *Cosign) Verify(verb, public string, args ...string) error {
	c.tb.Helper()
	return c.Run(append([]string{verb, "--key", public, "--insecure-ignore-tlog", "--trusted-root", "root.json"}, args...)...)
}
