//go:build integration

package main

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"agentflow/internal/network/login"
	"agentflow/internal/testkit/testenv"
)

const registrySecret = "made-up-registry-secret-0123"

// A privateRegistry answers only to the login. It is on https, with a company's own authority.
type privateRegistry struct {
	developer
	// url has no final slash.
	url, host string
	// refused counts the requests without the login, and changed those with it that were not downloads.
	refused, changed *atomic.Int32
}

func newPrivateRegistry(t *testing.T, preset string, files ...string) privateRegistry {
	t.Parallel()
	r := privateRegistry{developer: developer{project: newProject(t, files...), preset: preset}, refused: &atomic.Int32{}, changed: &atomic.Int32{}}
	published := http.FileServer(http.Dir(r.root + "/registry"))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		switch {
		case password != registrySecret && strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ") != registrySecret:
			r.refused.Add(1)
			http.Error(w, "log in", http.StatusUnauthorized)
		case req.Method != http.MethodGet && req.Method != http.MethodHead:
			r.changed.Add(1)
		default:
			published.ServeHTTP(w, req)
		}
	}))
	l, err := net.Listen("tcp4", "127.0.0.2:0")
	check(t, errors.Join(err, server.Listener.Close()))
	r.host = strings.Replace(l.Addr().String(), "127.0.0.2", "repo.test", 1)
	r.url = "https://" + r.host
	// The launcher's own code is a handy way to make a company's certificate.
	company, err := login.New(&url.URL{Scheme: "https", Host: r.host}, login.Bearer("unused"))
	check(t, err)
	authority, err := login.List{company}.Authority()
	check(t, err)
	server.Listener, server.TLS = l, authority.Server
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	r.write("../home/company.pem", string(authority.PEM))
	r.write("agentflow.yaml", fmt.Sprintf("toolchains: [%s]\npackages: [%[1]s]\nnetwork: [%q]\n", preset, l.Addr()))
	r.withHostsFile("127.0.0.2 repo.test\n")
	return r
}

// installs runs fetch as the worker. It must fail until logIn has been called and the
// operator has consented, and the secret must then be nowhere in the sandbox or the run's record.
func (r privateRegistry) installs(logIn func(), fetch string) {
	t := r.t
	r.start("trust", "--yes").exits(0)
	r.launchBare(fetch + " || exit 77").exits(77)
	want(t, "the registry asked for the login", r.refused.Load() > 0, true)
	logIn()
	want(t, "before consent", codes(r.launchBare(fetch).exits(125).result()), "consent-needed")
	r.start("trust", "--yes").exits(0).await("without seeing the login, from " + r.host)
	c := r.launchBare(fetch + ` || exit 1; env; cat ~/.npmrc ~/.netrc "$CARGO_HOME"/*.toml || true`).exits(0)
	seen := c.output()
	for _, name := range filesIn(t, r.state) {
		data, _ := os.ReadFile(filepath.Join(r.state, name))
		seen += string(data)
	}
	for _, spelling := range []string{registrySecret, base64.StdEncoding.EncodeToString([]byte("me:" + registrySecret))} {
		want(t, "the secret is shown or stored", strings.Contains(seen, spelling), false)
	}
	want(t, "requests with the login that were not downloads", r.changed.Load(), 0)
}

func (r privateRegistry) publishNpm() (tarballURL string) {
	r.write("../dep/package.json", `{"name":"@acme/dep","version":"1.0.0"}`)
	r.write("../dep/index.js", "")
	r.shell("cd ..; mv dep package; tar czf dep.tgz package")
	tarball := r.read("../dep.tgz")
	sum := sha512.Sum512([]byte(tarball))
	// As on GitLab, the tarball is beside the registry's path.
	const at = "files/7/@acme/dep/-/@acme/dep-1.0.0.tgz"
	r.publish(at, tarball)
	r.publish("npm/@acme/dep", fmt.Sprintf(`{"name":"@acme/dep","dist-tags":{"latest":"1.0.0"},"time":{"1.0.0":"2020-01-01T00:00:00Z"},`+
		`"versions":{"1.0.0":{"name":"@acme/dep","version":"1.0.0",`+
		`"dist":{"tarball":"%s/%s","integrity":"sha512-%s"}}}}`, r.url, at, base64.StdEncoding.EncodeToString(sum[:])))
	return r.url + "/" + at
}

const needsAcmeDep = `{"name":"app","version":"1.0.0","dependencies":{"@acme/dep":"1.0.0"}}`

func TestNpmUsesAPrivateRegistry(t *testing.T) {
	testenv.Tool(t, "curl")
	r := newPrivateRegistry(t, "node", "package.json", needsAcmeDep)
	tarball := r.publishNpm()
	r.publish("npm/-/whoami", "me")
	r.publish("api/variables", "private")
	settings := fmt.Sprintf("\ufeffregistry=%[1]s/public/\r\n@acme:registry=%[1]s/npm/\r\ncafile=%s/home/company.pem\r\n", r.url, r.root)
	r.write("../home/.npmrc", settings)
	r.write(".npmrc", "fetch-retries=0\n")
	r.env = append(r.env, "ACME_TOKEN="+registrySecret)
	r.installs(func() { r.write("../home/.npmrc", settings+"//"+r.host+"/:_authToken=${ACME_TOKEN}\r\n") },
		`cp package.json .npmrc "$TMPDIR" && cd "$TMPDIR" && npm install && grep -F `+tarball+` package-lock.json && npm ci --cache new && node -r @acme/dep -e 0`)
	r.launchBare(fmt.Sprintf(`curl -fs %[1]s/npm/@acme%%2fdep
		for path in npm/-/whoami api/variables; do test "$(curl -s %[1]s/$path)" = "log in"; done
		test "$(curl -s -X PUT -d {} %[1]s/npm/@acme%%2fdep)" = "log in"`, r.url)).exits(0)
	want(t, "requests with the login that were not downloads", r.changed.Load(), 0)
}

func (r privateRegistry) publishWheel() {
	const name = "dep-1.0-py3-none-any.whl"
	r.publish("pypi/simple/dep/index.html", `<a href="`+r.url+`/pypi/files/`+name+`">`+name+`</a>`)
	r.publish("pypi/files/"+name, zipped(r.t, "dep.py", "", "dep-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
		"dep-1.0.dist-info/RECORD", "", "dep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"))
}

func TestPipUsesAPrivateIndex(t *testing.T) {
	testenv.Tool(t, "python3")
	r := newPrivateRegistry(t, "python")
	r.publishWheel()
	index := func(user string) {
		r.write("../home/pip.conf", fmt.Sprintf("[global]\nindex-url = https://%s%s/pypi/simple\ncert = ~/company.pem\n", user, r.host))
	}
	index("")
	r.env = append(r.env, "PIP_CONFIG_FILE="+r.root+"/home/pip.conf")
	r.installs(func() { index("me:" + registrySecret + "@") }, `python3 -m pip download --no-input --retries 0 -d "$TMPDIR" dep`)
}

func TestGoUsesAPrivateProxy(t *testing.T) {
	r := newPrivateRegistry(t, "go")
	const module, at = "module example.test/dep\n", "go/example.test/dep/@v/v1.0.0"
	r.publish(at+".info", `{"Version":"v1.0.0"}`)
	r.publish(at+".mod", module)
	r.publish(at+".zip", zipped(t, "example.test/dep@v1.0.0/go.mod", module))
	r.env = append(r.env, "GOPROXY="+r.url+"/go", "GOSUMDB=off", "GOTOOLCHAIN=local", "SSL_CERT_FILE="+r.root+"/home/company.pem")
	const fetch = "go mod download example.test/dep@v1.0.0"
	r.installs(func() { r.write("../home/.netrc", "machine repo.test\nlogin me\npassword "+registrySecret+"\n") }, fetch)
	r.write("agentflow.yaml", r.read("agentflow.yaml")+"checks: ["+fetch+"]\n")
	want(t, "checks", len(r.launchBare("true").exits(0).result().Checks), 1)
}

func TestCargoUsesAPrivateRegistry(t *testing.T) {
	const pkg = "[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n"
	r := newPrivateRegistry(t, "rust", "Cargo.toml", fmt.Sprintf(pkg, "app")+"[dependencies]\ndep = { version = \"1\", registry = \"my-own\" }\n", "src/lib.rs", "",
		"../dep-1.0.0/Cargo.toml", fmt.Sprintf(pkg, "dep"), "../dep-1.0.0/src/lib.rs", "")
	r.env = append(r.env, "RUSTUP_HOME="+filepath.Join(testenv.Tool(t, "cargo"), "../../../.rustup"), "RUSTUP_AUTO_INSTALL=0")
	r.shell("cd ..; tar czf dep.crate dep-1.0.0")
	crate := r.read("../dep.crate")
	r.publish("cargo/index/config.json", `{"dl":"`+r.url+`/cargo/crates/{crate}.crate","auth-required":true}`)
	r.publish("cargo/crates/dep.crate", crate)
	r.publish("cargo/index/3/d/dep", fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))))
	r.write("../home/.cargo/config.toml", fmt.Sprintf("[registries.my-own]\nindex = \"sparse+%s/cargo/index/\"\n[http]\ncainfo = \"%s/home/company.pem\"\n", r.url, r.root))
	r.installs(func() {
		r.write("../home/.cargo/credentials.toml", "[registries.my-own]\ntoken = \"Bearer "+registrySecret+"\"\n")
	},
		`cp -R Cargo.toml src "$TMPDIR" && cd "$TMPDIR" && CARGO_NET_RETRY=0 cargo fetch`)
}

// A registry on this machine is reached without the proxy's variables.
func TestALocalRegistryGetsTheLogin(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.Method, r.URL.Path, r.Header.Get("Authorization") == "Bearer "+registrySecret)
	}))
	defer server.Close()
	p := newProject(t, "agentflow.yaml", "toolchains: [node]\npackages: [node]\n",
		"../home/.npmrc", fmt.Sprintf("registry=%s/\n//%s/:_authToken=%s\n", server.URL, server.Listener.Addr(), registrySecret))
	p.start("trust", "--yes").exits(0)
	p.start("launch", "--", "sh", "-c", "curl -s $0; curl -s -X PUT $0", server.URL+"/dep").exits(0).await("GET /dep true\nPUT /dep false\n")
}
