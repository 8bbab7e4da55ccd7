package agent

import (
	"bytes"
	"context"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if !finding.Has(err, code) {
		t.Fatalf("got %v, want the finding %s", err, code)
	}
}

func adapter(t testing.TB, name string) *Adapter {
	t.Helper()
	a, ok := For(name)
	if !ok {
		t.Fatalf("no adapter for %s", name)
	}
	return a
}

type vars map[string]string

func (v vars) get(name string) string { return v[name] }

// tempDir can be removed even after lock.
func tempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "p")
	check(t, err)
	t.Cleanup(func() { _ = fsutil.RemoveAll(dir) })
	return dir
}

func plant(t testing.TB, dir string, files vars) string {
	t.Helper()
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return dir
}

// lock takes write permission from a tree.
func lock(t *testing.T, root string) {
	check(t, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Type() == fs.ModeSymlink {
			return err
		}
		return os.Chmod(path, 0o555)
	}))
}

type unpacked struct {
	install        Install
	cache, version string
}

var installs sync.Map

// installed finds the real CLI and checks its version, once. Its cache is then read-only.
func installed(t *testing.T, a *Adapter) unpacked {
	if u, ok := installs.Load(a.name); ok {
		return u.(unpacked)
	}
	testenv.Tool(t, a.name)
	install, err := a.Find(os.Getenv("PATH"), tempDir(t))
	check(t, err)
	cache, err := os.MkdirTemp("", "cache")
	check(t, err)
	home := tempDir(t)
	lock(t, home)
	argv, env := a.VersionCommand(install, cache)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = home, slices.Concat(env, []string{"HOME=" + home, "TMPDIR=" + home}), &syscall.SysProcAttr{}
	dropRoot(cmd.SysProcAttr)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	// tools/try-agent runs these tests on releases that are not accepted yet.
	version, err := a.CheckVersion(string(out))
	if !finding.Has(err, finding.ProviderTooOld) {
		check(t, err)
	}
	lock(t, cache)
	installs.Store(a.name, unpacked{install, cache, version})
	return unpacked{install, cache, version}
}

// A trial is one run of a real CLI, unconfined but for the tests' network namespace.
type trial struct {
	*testing.T
	adapter *Adapter
	model   *modeltest.Server
	launch  Launch
	home    string
	// env is added to the worker's environment.
	env []string
	// unprivileged runs the CLI as an ordinary user, who cannot write to Cache or ReadOnly.
	unprivileged bool
	// started, if set, is called with the running process.
	started func(*os.Process)

	mu       sync.Mutex
	unrouted []string
	progress []string
	stderr   bytes.Buffer
}

func newTrial(t *testing.T, name string, script ...modeltest.Step) *trial {
	r := &trial{T: t, adapter: adapter(t, name), model: modeltest.Start(t, script...), home: tempDir(t)}
	u := installed(t, r.adapter)
	r.launch = Launch{Install: u.install, Version: u.version, Cache: u.cache, State: tempDir(t), Dir: tempDir(t), Role: "writer", Brief: "do the task"}
	r.launch.Workspace = r.launch.Dir
	return r
}

const realKey = "made-up-real-key"

// keyLogin is the simplest login of each provider.
func keyLogin(name, url string) vars {
	return map[string]vars{
		"claude":  {"ANTHROPIC_API_KEY": realKey, "ANTHROPIC_BASE_URL": url},
		"codex":   {"OPENAI_API_KEY": realKey, "OPENAI_BASE_URL": url + "/v1"},
		"copilot": {"COPILOT_PROVIDER_API_KEY": realKey, "COPILOT_PROVIDER_BASE_URL": url + "/v1", "COPILOT_MODEL": "gpt-4.1"},
	}[name]
}

// signIn serves the login's routes as a broker would. The server is also the
// worker's proxy, so it sees any attempt to reach another host.
func (r *trial) signIn(operator vars) {
	settings, err := r.adapter.ReadSettings(operator.get, r.launch.Workspace)
	check(r, err)
	login, err := settings.Login(r.Context())
	check(r, err)
	login, err = login.Open(r.Context())
	check(r, err)
	r.launch.Settings = settings
	token := login.TokenPrefix + "agentflow-RUNTOKEN"
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		i := slices.IndexFunc(login.Routes, func(rt Route) bool { return rt.Method == req.Method && rt.Path == req.URL.Path })
		sent := slices.Contains([]string{token, "Bearer " + token, "bearer " + token}, req.Header.Get("X-Api-Key")+req.Header.Get("Authorization"))
		if i < 0 || !sent || req.Header.Get("Content-Encoding") != "" {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.unrouted = append(r.unrouted, req.Method+" "+req.RequestURI)
			http.NotFound(w, req)
			return
		}
		req.Header.Del("Authorization")
		req.Header.Del("X-Api-Key")
		to, err := url.Parse(login.Routes[i].Upstream)
		if err != nil || login.Routes[i].Authorize(req.Header) != nil {
			r.Errorf("the route %s does not work", req.URL.Path)
			return
		}
		(&httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL = to }}).ServeHTTP(w, req)
	}))
	r.Cleanup(relay.Close)
	r.launch.Login, r.launch.BaseURL, r.launch.Token = login, relay.URL, token
	r.env = append(r.env, "HTTPS_PROXY="+relay.URL, "NO_PROXY=127.0.0.1")
}

func (r *trial) run() Result {
	inv, err := r.adapter.Prepare(r.launch)
	check(r, err)
	if r.unprivileged {
		for _, path := range inv.ReadOnly {
			lock(r.T, path)
		}
	}
	return r.exec(inv)
}

func (r *trial) exec(inv Invocation) Result {
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Minute)
	defer cancel()
	stream := r.adapter.NewStream(r.launch.State, func(line string) { r.progress = append(r.progress, line) })
	cmd := exec.CommandContext(ctx, inv.Argv[0], inv.Argv[1:]...)
	cmd.Env = slices.Concat([]string{"HOME=" + r.home, "TMPDIR=" + tempDir(r), "PATH=" + os.Getenv("PATH")}, r.env, inv.Env)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.launch.Dir, bytes.NewReader(inv.Stdin), stream, &r.stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 5*time.Second
	if r.unprivileged {
		dropRoot(cmd.SysProcAttr)
	}
	check(r, cmd.Start())
	defer func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }()
	if r.started != nil {
		r.started(cmd.Process)
	}
	err := cmd.Wait()
	result := stream.Finish()
	r.Logf("exit: %v\nresult: %+v\nprogress:\n%s\nstderr:\n%s", err, result, strings.Join(r.progress, "\n"), &r.stderr)
	return result
}

func (r *trial) wantEnding(result Result, ending string) {
	r.Helper()
	if result.Ending != ending {
		r.Fatalf("the run ended as %q, want %q", result.Ending, ending)
	}
}

// wantOnlyRoutes checks that the CLI asked for nothing but the login's routes,
// and that the model was sent the real key.
func (r *trial) wantOnlyRoutes(key string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.unrouted {
		if login := r.launch.Login; login != nil && request == "CONNECT "+login.Needless+":443" {
			continue
		}
		// These are an organisation's unverified skills and agents, and a ChatGPT user's preferences.
		if !strings.HasPrefix(request, "GET /copilot_internal/team_customizations") && !strings.HasPrefix(request, "GET /account/") {
			r.Errorf("the CLI asked for %s", request)
		}
	}
	for _, request := range r.model.Requests() {
		// Older releases of Claude test the connection at /api/hello, with no key.
		if request.Key != key && request.Path != "/api/hello" {
			r.Errorf("%s carried the key %q, want %q", request.Path, request.Key, key)
		}
	}
}

func (r *trial) offered(tools ...string) bool {
	return slices.ContainsFunc(r.model.Calls(), func(call modeltest.Request) bool {
		return slices.ContainsFunc(call.Tools, func(tool string) bool { return slices.Contains(tools, tool) })
	})
}

func eachProvider(t *testing.T, test func(t *testing.T, name string)) {
	for _, name := range Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

// handOver adds an asset to the launch. files are named from the asset's own
// path, which "" stands for. The worker sees them in the workspace, unless
// that path is taken: then the two differ, and show which the CLI loaded.
func handOver(t testing.TB, l *Launch, kind, path string, files vars, servers ...assets.Server) {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	a := Asset{
		Name: name, Kind: kind, Path: path, Servers: servers,
		Copy: plant(t, filepath.Join(tempDir(t), filepath.Base(path)), files), Root: filepath.Join(l.Workspace, path),
	}
	if _, err := os.Stat(a.Root); err != nil {
		plant(t, a.Root, files)
	}
	l.Assets = append(l.Assets, a)
}

func entries(t testing.TB, dir string) (names []string) {
	list, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range list {
		names = append(names, entry.Name())
	}
	return names
}
