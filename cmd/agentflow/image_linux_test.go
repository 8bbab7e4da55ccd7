//go:build integration

package main

import (
	"archive/tar"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/registrytest"
	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

// systemLayer holds these programs of the host in /bin, with their libraries.
func systemLayer(t *testing.T, programs ...string) (layer []registrytest.Entry) {
	files := map[string]string{}
	for _, name := range programs {
		path := testenv.Tool(t, name)
		if name != "claude" { // The CLI is the host's, and needs only its libraries.
			files["/bin/"+name] = path
		}
		libraries, _ := exec.Command("ldd", path).Output() // It fails for a static program.
		for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(libraries, -1) {
			files[string(match[1])] = string(match[1])
		}
	}
	for name, source := range files {
		data, err := os.ReadFile(source)
		check(t, err)
		layer = append(layer, registrytest.Entry{Typeflag: tar.TypeReg, Name: name, Linkname: string(data), Mode: 0o755})
	}
	return layer
}

// shellImage has a shell, and further layers of these entries.
func shellImage(t *testing.T, layers ...[]registrytest.Entry) registrytest.Image {
	return registrytest.Image{Env: []string{"PATH=/opt/bin:/bin", "EDITION=pinned"}, Layers: append([][]registrytest.Entry{systemLayer(t, "sh")}, layers...)}
}

// An imageRegistry counts requests, and can interfere with blobs.
type imageRegistry struct {
	*httptest.Server
	t        *testing.T
	requests atomic.Int32
	// blob, if set, sends the body of each blob.
	blob atomic.Pointer[func(w http.ResponseWriter, r *http.Request, body []byte)]
}

func newImageRegistry(t *testing.T) *imageRegistry {
	s, inner := &imageRegistry{t: t}, registrytest.Handler(true)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		blob := s.blob.Load()
		if blob == nil || r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/blobs/") {
			inner.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		inner.ServeHTTP(answer, r)
		w.Header().Set("Content-Length", answer.Header().Get("Content-Length"))
		(*blob)(w, r, answer.Body.Bytes())
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *imageRegistry) tag() string { return s.Listener.Addr().String() + "/worker:1" }

func (s *imageRegistry) push(images ...registrytest.Image) string {
	defer s.requests.Store(0)
	return registrytest.PushImage(s.t, s.tag(), images...)
}

// onImage writes a manifest, and consents to it.
func (p *project) onImage(ref, rest string) *project {
	p.t.Helper()
	p.write("agentflow.yaml", "image: "+ref+"\n"+rest)
	p.start("trust", "--yes").exits(0)
	return p
}

// refusedOnImage requires that the worker did not start.
func (p *project) refusedOnImage(code, says string, flags ...string) {
	p.t.Helper()
	c := p.start(append(append([]string{"launch", "--json"}, flags...), "--", "sh", "-c", "echo STARTED")...).exits(125).await(says)
	want(p.t, c.output(), codes(c.result()), code)
}

// cached names all that is in the cache's folder, whole or not.
func (p *project) cached() string {
	entries, _ := os.ReadDir(p.state + "/images") // It need not exist.
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func entryOf(ref string) string { return "sha256-" + ref[strings.LastIndexByte(ref, ':')+1:] }

func keysField(t *testing.T, signer *registrytest.Cosign) string {
	pem, err := os.ReadFile(signer.Public)
	check(t, err)
	return "image_keys:\n  - |\n    " + strings.ReplaceAll(string(pem), "\n", "\n    ") + "\n"
}

func TestTaskOnASignedImage(t *testing.T) {
	t.Parallel()
	signer := registrytest.NewCosign(t)
	built := shellImage(t, registrytest.Entries("etc/gone=1", "etc/release=old"), append(
		registrytest.Entries("etc/.wh.gone=", "etc/release=new\n", "opt/bin/mend=#!/bin/sh\nread release </etc/release; echo $release $EDITION >src/a\n"),
		registrytest.Entry{Typeflag: tar.TypeReg, Name: "bin/su", Mode: 0o4755},
		registrytest.Entry{Typeflag: tar.TypeBlock, Name: "dev/disk", Mode: 0o666}))
	for name, become := range map[string]func(*project){"root": (*project).becomeRoot, "user": (*project).becomeUser} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry := newImageRegistry(t)
			ref := registry.push(registrytest.Image{Platform: "linux/s390x"}, built)
			signer.Sign("sign", ref)
			p := newProject(t, "src/a", "broken\n", "policy.yaml", keysField(t, signer),
				"agentflow.yaml", "image: "+registry.tag()+"\npolicy: policy.yaml\ncommand: [sh, work.sh]\nrequires: [mend]\nwrite: [src/]\n"+
					"checks: read a <src/a && test \"$a\" = \"new $EDITION\" && test -e /etc/release\n",
				"work.sh", `
				try() { if (eval "$1") >/dev/null 2>&1; then echo "ALLOWED $1"; fi; }
				try 'test -x /bin/su'; try 'test -u /bin/su'; try 'test -e /dev/disk'; try 'test -e /etc/gone'
				try 'test -e /usr/bin/env'; try 'echo >/etc/release'; try 'echo >/new'
				mend && agentflow report done --summary mended`)
			p.start("assets", "add", "image:"+registry.tag(), "--key", signer.Public).exits(0).await("verified the signature").await("pinned in")
			p.withTasks(true, "t-1")
			become(p)
			p.start("trust", "--yes").exits(0).await(ref)
			c := p.start("launch", "t-1", "--backend", "oci", "--json").exits(0).await("set-id bits were cleared on 1 ").await("ALLOWED test -x /bin/su")
			r := c.result()
			want(t, "things allowed", strings.Count(c.output(), "ALLOWED"), 1)
			want(t, "probe and findings", r.Probe.Verdict+codes(r), "blocked")
			want(t, "image", r.Image.Reference, ref)
			want(t, "signers", len(r.Image.SignedBy), 1)
			p.start("runs", "show", r.Run).exits(0).await(r.Image.String())

			registry.Close()
			p.start("preflight").exits(0)
			p.start("launch").exits(0)
			if os.Geteuid() == 0 {
				p.giveTo(0)
			}
			task := p.task("t-1")
			want(t, "committed", p.git("show", "agentflow/t-1:src/a"), "new pinned")
			want(t, "status", task.Status, "closed")
			want(t, "the comment names the image", strings.Contains(task.Comments[len(task.Comments)-1].Text, r.Image.String()), true)
		})
	}
}

func TestEachRuntimeRunsAnImage(t *testing.T) {
	// As on Debian, the top folders are links. Those where the sandbox mounts must not lead a mount astray.
	built := registrytest.Image{Layers: [][]registrytest.Entry{
		registrytest.Entries("bin -> usr/bin", "lib -> usr/lib", "lib64 -> /usr/lib64", "tmp -> /usr", "proc -> /usr", "etc/hosts -> /bin/sh"),
		systemLayer(t, "sh", "getent"),
	}}
	eachRuntime(t, func(t *testing.T, runtime string) {
		p := newProject(t, "out/.keep", "").onImage(newImageRegistry(t).push(built),
			"command: getent hosts localhost >out/a\nwrite: [out/]\nchecks: test -s out/a && ! test -e /tmp/bin\n")
		p.start("launch", "--runtime", runtime).exits(0)
		p.start("launch", "--runtime", runtime, "--", "env").exits(127).await("cannot be run on the image")
	})
}

func TestAPullShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	control, tty, err := pty.Open()
	check(t, err)
	defer control.Close()
	defer tty.Close()
	c := newProject(t).onImage(newImageRegistry(t).push(shellImage(t)), "").command("launch", "--", "sh", "-c", ":")
	c.Stderr = tty
	go func() { _, _ = io.Copy(&c.stderr, control) }()
	c.start().exits(0)
	eventually(t, "the pull's end is shown", func() bool { return strings.Contains(c.output(), " is ready (") })
	c.await("\r\x1b[Kpulling layer 1 of 1: ").await("unpacking layer 1 of 1\r\x1b[Kagentflow: ")
}

func TestAgentOnAnImage(t *testing.T) {
	t.Parallel()
	layers := [][]registrytest.Entry{systemLayer(t, "sh", "bash", "claude"), registrytest.Entries("etc/release=MARK-image\n")}
	p := newProject(t).onImage(newImageRegistry(t).push(registrytest.Image{Layers: layers}), "provider: claude\n")
	server := p.withModel("claude", modeltest.Shell("read text </etc/release; echo $text"), modeltest.Say("ok"))
	p.start("launch", "--prompt", "go").exits(0)
	want(t, "its shell read the image", server.Received("MARK-image"), true)
}

func TestAnImageNeedsConsent(t *testing.T) {
	t.Parallel()
	registry := newImageRegistry(t)
	first, second := registry.push(shellImage(t)), registry.push(shellImage(t, registrytest.Entries("other=")))
	p := newProject(t, "agentflow.yaml", "command: [sh, -c, ':']\nimage: "+first+"\n")
	commitAll(t, p.dir)
	p.refusedOnImage("consent-needed", first)
	p.start("images", "pull").exits(1).await("consent-needed")
	wantPreflight(p, "consent-needed image-not-pulled")
	wantPreflight(p, "", "--base", "main")
	p.start("trust", "--yes").exits(0)
	wantPreflight(p, "image-not-pulled")
	p.start("doctor", "--can", "read", "/usr/bin/env").exits(1).await("can-unknown")
	var summary launcher.Summary
	check(t, json.Unmarshal([]byte(p.start("launch", "--dry-run", "--json").exits(0).stdout.String()), &summary))
	want(t, "a dry run", string(summary.Backend)+" "+summary.Image.String(), "oci "+first+" (a launch would first pull and verify it)")

	p.refusedOnImage("image-conflict", "--backend asks for linux", "--backend", "linux")
	p.refusedOnImage("image-conflict", "--backend asks for seatbelt", "--backend", "seatbelt", "--dry-run")
	for rest, code := range map[string]string{
		"image: " + second: "consent-needed", "image: " + registry.tag(): "manifest-invalid", "toolchains: [go]\nimage: " + first: "image-conflict",
	} {
		p.write("agentflow.yaml", rest)
		p.refusedOnImage(code, "agentflow.yaml")
	}
	for _, rest := range []string{"", "image: " + second, "image: " + first + "\nstages: {code: {image: " + second + "}}"} {
		p.write("agentflow.yaml", "command: [sh, -c, ':']\n"+rest)
		wantPreflight(p, "permission-widened", "--base", "main")
	}
	want(t, "requests so far", registry.requests.Load(), 0)

	p.start("trust", "--yes").exits(0)
	p.start("images", "pull").exits(0).await(first + " is ready").await(second + " is ready")
	wantPreflight(p, "")
	p.start("doctor", "--can", "read", "/bin/sh").exits(0).await("the image's own")
	// Another project's consent has filled the cache, and is not this one's.
	p.dir = p.root + "/clone"
	p.write("agentflow.yaml", "image: "+first)
	p.refusedOnImage("consent-needed", first)
}

func TestAnImageNeedsTheRightSignature(t *testing.T) {
	t.Parallel()
	registry, right, wrong := newImageRegistry(t), registrytest.NewCosign(t), registrytest.NewCosign(t)
	ref := registry.push(shellImage(t))
	p := newProject(t, "policy.yaml", keysField(t, right)).onImage(ref, "policy: policy.yaml\ncommand: [sh, -c, ':']\n")
	commitAll(t, p.dir)
	p.refusedOnImage("image-unsigned", "policy.yaml asks for a signature")
	wrong.Sign("sign", ref)
	p.refusedOnImage("image-unsigned", "policy.yaml asks for a signature")
	p.start("assets", "add", "image:"+registry.tag(), "--key", right.Public).exits(1).await("image-unsigned")
	want(t, "the cache", p.cached(), "")

	// The project cannot swap the key: not against its base, and not against the operator's.
	const config = "../home/.config/agentflow/config.yaml"
	p.write(config, keysField(t, right))
	for _, policy := range []string{"version: 1\n", keysField(t, wrong)} {
		p.write("policy.yaml", policy)
		wantPreflight(p, "permission-widened", "--base", "main")
		p.refusedOnImage("image-unsigned", "config.yaml asks for a signature")
	}
	p.write(config, "version: 1\n")
	p.start("launch").exits(0)
	p.write(config, keysField(t, right))
	p.refusedOnImage("image-unsigned", "config.yaml asks for a signature")
	right.Sign("sign", ref)
	want(t, "signers", len(p.start("launch", "--json").exits(0).result().Image.SignedBy), 2)
}

func TestBadImagesLeaveNothing(t *testing.T) {
	t.Parallel()
	registry, p := newImageRegistry(t), newProject(t)
	holding := func(entries ...registrytest.Entry) registrytest.Image {
		return registrytest.Image{Layers: [][]registrytest.Entry{registrytest.Entries("first=1"), entries}}
	}
	for _, c := range []struct {
		image      registrytest.Image
		code, says string
	}{
		{registrytest.Image{Platform: "linux/s390x"}, "image-platform", "is for linux/s390x"},
		{holding(registrytest.Entries("../../canary=x")...), "image-unsafe", "leads out"},
		{holding(registrytest.Entries("hard => ../../../runs")...), "image-unsafe", "is a hard link"},
		{holding(registrytest.Entry{Typeflag: tar.TypeBlock, Name: "opt/disk"}), "image-unsafe", "is a device"},
	} {
		p.onImage(registry.push(c.image), "").refusedOnImage(c.code, c.says)
		want(t, "the cache after "+c.says, p.cached(), "")
	}

	ref := registry.push(shellImage(t))
	p.onImage(ref, "")
	for says, spoil := range map[string]func([]byte) []byte{
		"does not match": func(body []byte) []byte { return append([]byte{^body[0]}, body[1:]...) },
		"cut short":      func(body []byte) []byte { return body[:len(body)/2] },
	} {
		registry.blob.Store(new(func(w http.ResponseWriter, _ *http.Request, body []byte) {
			if !json.Valid(body) {
				body = spoil(body)
			}
			_, _ = w.Write(body)
		}))
		p.refusedOnImage("registry-failed", says)
		want(t, "the cache after "+says, p.cached(), "")
	}
	registry.blob.Store(nil)
	p.start("launch", "--", "sh", "-c", ":").exits(0)
	want(t, "the cache", p.cached(), entryOf(ref))
}

func TestAnInterruptedPullLeavesNoEntry(t *testing.T) {
	t.Parallel()
	registry := newImageRegistry(t)
	ref := registry.push(shellImage(t, registrytest.Entries("last=1")))
	p := newProject(t).onImage(ref, "command: [sh, -c, 'test -e /last']\n")
	var stalled atomic.Int32
	registry.blob.Store(new(func(w http.ResponseWriter, r *http.Request, body []byte) {
		if !json.Valid(body) && len(body) < 1000 {
			stalled.Add(1)
			<-r.Context().Done()
			return
		}
		_, _ = w.Write(body)
	}))
	interrupt := func(signal syscall.Signal, status int) {
		t.Helper()
		stalled.Store(0)
		c := p.start("launch")
		eventually(t, "it asks for the last layer", func() bool { return stalled.Load() > 0 })
		want(t, "the first layer is unpacked", p.has("../home/.local/state/agentflow/images/.partial/root/bin/sh"), true)
		c.signal(signal).exits(status)
	}
	interrupt(syscall.SIGINT, 130)
	want(t, "the cache after SIGINT", p.cached(), "")
	interrupt(syscall.SIGKILL, -1)
	wantPreflight(p, "image-not-pulled")
	p.start("images", "list").exits(0).await("no image is cached")
	want(t, "the cache after SIGKILL and a listing", p.cached(), "")
	interrupt(syscall.SIGKILL, -1)
	registry.blob.Store(nil)
	p.start("launch").exits(0)
	want(t, "the cache", p.cached(), entryOf(ref))
}

func TestConcurrentLaunchesShareAnImage(t *testing.T) {
	t.Parallel()
	registry := newImageRegistry(t)
	ref := registry.push(shellImage(t))
	p := newProject(t).onImage(ref, "")
	var layers atomic.Int32
	registry.blob.Store(new(func(w http.ResponseWriter, _ *http.Request, body []byte) {
		if !json.Valid(body) {
			layers.Add(1)
		}
		_, _ = w.Write(body)
	}))
	var calls []*call
	for range 3 {
		calls = append(calls, p.start("launch", "--", "sh", "-c", "echo READY; read line"))
	}
	for _, c := range calls {
		c.await("READY")
	}
	want(t, "layers fetched", layers.Load(), 1)
	p.start("images", "list").exits(0).await(ref)
	for _, c := range calls {
		p.start("images", "remove", ref).exits(1).await("image-in-use")
		c.send("go").exits(0)
	}
	p.start("images", "remove", ref).exits(0)
	want(t, "the cache", p.cached(), "")
}

func TestImageFromARegistryWithALogin(t *testing.T) {
	host := registrytest.Distribution(t, "made-up")
	login := registrytest.Login(t, host, "made-up")
	t.Setenv("DOCKER_CONFIG", login)
	p := newProject(t).onImage(registrytest.PushImage(t, host+"/worker:1", shellImage(t)), "")
	p.refusedOnImage("registry-unauthorized", "docker login")

	p.write("../docker/config.json", `{"credsStore":"test"}`)
	p.write("bin/docker-credential-test", "#!/bin/sh\necho '{\"Username\":\""+registrytest.User+"\",\"Secret\":\"made-up\"}'\n")
	check(t, os.Chmod(p.dir+"/bin/docker-credential-test", 0o755))
	p.env = append(p.env, "DOCKER_CONFIG="+p.root+"/docker", "PATH="+p.dir+"/bin:"+p.root+"/bin:"+os.Getenv("PATH"))
	p.refusedOnImage("registry-unauthorized", "a worker could replace")
	check(t, os.Rename(p.dir+"/bin", p.root+"/bin"))
	p.start("launch", "--", "sh", "-c", ":").exits(0)
}
