package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/oci/archive"
	"agentflow/internal/testkit/registrytest"
)

func TestRoundTrip(t *testing.T) { roundTrip(t, newFront(t).host) }

func roundTrip(t *testing.T, host string) {
	for _, kind := range []string{"skill", "plugin", "mcp"} {
		var reported atomic.Int64
		repo, tree := host+"/team/"+kind, skill(kind)
		o := Options{Progress: func(done, total int64) { reported.Store(done * 100 / total) }}
		pinned := must(Push(t.Context(), repo+":v1", "notes", kind, tree, o))
		if again := must(Push(t.Context(), repo+"-copy", "notes", kind, skill(kind), Options{})); digestOf(again) != digestOf(pinned) {
			t.Errorf("one tree gave %s and %s", pinned, again)
		}
		for _, ref := range []string{repo + ":v1", "oci://" + pinned, repo + ":gone@" + digestOf(pinned).String()} {
			if percent := reported.Swap(0); percent != 100 {
				t.Errorf("progress ended at %d%%", percent)
			}
			a := must(Pull(t.Context(), ref, o))
			if a.Name != "notes" || a.Source+"@"+a.Revision != pinned || a.Tree.Digest() != tree.Digest() || a.SignedBy != nil {
				t.Errorf("%s: got %+v", ref, a)
			}
		}
	}
	pullFails(t, host+"/team/skill:v2", "registry-not-found", "does not have it")
	pullFails(t, host+"/team/none:v1", "registry-not-found", "does not have it")
}

func TestASkillHasTheDraftsLayout(t *testing.T) {
	ref := must(name.ParseReference(push(t, newFront(t).host+"/notes", "a", nil)))
	config, layer := `{"schemaVersion":"1","name":"notes"}`, pack("notes", skill("a"))
	want := fmt.Sprintf(`{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","artifactType":"application/vnd.agentskills.skill.v1",`+
		`"config":{"mediaType":"application/vnd.agentskills.skill.config.v1+json","size":%d,"digest":"%s"},`+
		`"layers":[{"mediaType":"application/vnd.agentskills.skill.content.v1.tar+gzip","size":%d,"digest":"%s"}],`+
		`"annotations":{"io.agentskills.skill.name":"notes","org.opencontainers.image.title":"notes"}}`,
		len(config), hash([]byte(config)), len(layer), hash(layer))
	if got := must(remote.Get(ref)).Manifest; string(got) != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestATagIsResolvedOnce(t *testing.T) {
	f, s := newFront(t), newSigner(t)
	push(t, f.host+"/notes:v1", "a", s)
	pull(t, f.host+"/notes:v1", s.Public())
	if n := f.count("GET /v2/notes/manifests/v1") + f.count("HEAD /v2/notes/manifests/v1"); n != 1 {
		t.Errorf("asked %d times", n)
	}
}

// publishToolHive makes an index with one platform for each text.
func publishToolHive(t *testing.T, ref, kinds string, texts ...string) part {
	index := manifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, ArtifactType: "dev.toolhive." + kinds + ".v1"}
	for i, text := range texts {
		arch := []string{"amd64", "arm64"}[i]
		config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{"Labels":{"dev.toolhive.%s.name":"labelled"}}}`, arch, kinds)
		d := publish(t, ref, manifest{ArtifactType: index.ArtifactType}, part{types.OCIConfigJSON, config}, part{types.OCILayer, pack("", skill(text))}).descriptor()
		d.Platform = &v1.Platform{OS: "linux", Architecture: arch}
		index.Manifests = append(index.Manifests, d)
	}
	c := clientFor(t, ref)
	whole := jsonPart(index.MediaType, map[string]any{
		"schemaVersion": 2, "mediaType": index.MediaType, "artifactType": index.ArtifactType, "manifests": index.Manifests,
	})
	return must(whole, c.pusher.Put(t.Context(), c.ref, whole))
}

func TestToolHive(t *testing.T) {
	ref := newFront(t).host + "/hive:v1"
	for _, kinds := range []string{"skills", "plugins"} {
		index := publishToolHive(t, ref, kinds, "a", "a")
		if a := pull(t, ref); a.Name != "labelled" || a.Revision != hash(index.data).String() || a.Tree.Digest() != skill("a").Digest() {
			t.Errorf("got %+v", a)
		}
		publishToolHive(t, ref, kinds, "a", "b")
		pullFails(t, ref, "registry-not-asset", "differs from one platform")
	}
}

func TestAManifestIsJudgedBeforeItsLayerIsFetched(t *testing.T) {
	f := newFront(t)
	ref := f.host + "/notes:v1"
	push(t, ref, "a", nil)
	c := clientFor(t, ref)
	for words, edit := range map[string]func(*manifest){
		"":                          func(*manifest) {},
		" ":                         func(m *manifest) { m.ArtifactType = "" },
		`has the type "helm"`:       func(m *manifest) { m.ArtifactType = "helm" },
		"has 0 layers":              func(m *manifest) { m.Layers = nil },
		"has 2 layers":              func(m *manifest) { m.Layers = append(m.Layers, m.Layers[0]) },
		`layer has the type "text"`: func(m *manifest) { m.Layers[0].MediaType = "text" },
		`config has the type "a"`:   func(m *manifest) { m.Config.MediaType = "a" },
		"the limit is 128 MiB":      func(m *manifest) { m.Layers[0].Size = archive.MaxBytes + 1 },
		"the limit is 4 MiB":        func(m *manifest) { m.Config.Size = maxDocument + 1 },
		"has -1 bytes":              func(m *manifest) { m.Layers[0].Size = -1 },
		"not an OCI manifest":       func(m *manifest) { m.SchemaVersion = 1 },
	} {
		f.intercept("", nil)
		m, _, err := c.manifest(c.ref)
		layer := must(m, err).Layers[0].Digest.Hex
		edit(m)
		f.intercept("/v1", send(jsonPart("", m).data))
		_, err = Pull(t.Context(), ref, Options{})
		if strings.TrimSpace(words) == "" {
			if err != nil || f.count(layer) != 1 {
				t.Errorf("a sound manifest: %v", err)
			}
		} else if err == nil || !strings.Contains(err.Error(), words) || f.count(layer) != 0 {
			t.Errorf("got %v after %d downloads, want %q", err, f.count(layer), words)
		}
	}
}

func TestImagesAreNotAssets(t *testing.T) {
	ref := must(name.ParseReference(newFront(t).host + "/image"))
	must(0, remote.Write(ref, must(random.Image(16, 1))))
	pullFails(t, ref.String(), "registry-not-asset", "not a skill, plugin or MCP server")
	must(0, remote.WriteIndex(ref, must(random.Index(16, 1, 2))))
	pullFails(t, ref.String(), "registry-not-asset", "a list of images")
}

func TestConfigsAndLayersAreDistrusted(t *testing.T) {
	ref := newFront(t).host + "/team/fallback"
	l, _ := layoutToWrite("skill")
	with := func(config string, layer []byte) string {
		publish(t, ref, manifest{ArtifactType: l.artifact}, part{l.config, []byte(config)}, part{l.layer, layer})
		return ref
	}
	sound := pack("other", skill("a"))
	for config, want := range map[string]string{`{}`: "fallback", `{"name":"Résumé_2.0","metadata":{"a":1}}`: "Résumé_2.0"} {
		if got := pull(t, with(config, sound)).Name; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, bad := range []string{"..", "../a", "a/b", `a\\b`, "/a", ".git", "-rf", `a\n`, `a\u202e`, "__pycache__", strings.Repeat("a", 129)} {
		pullFails(t, with(`{"name":"`+bad+`"}`, sound), "asset-invalid", "not safe for a folder")
	}
	pullFails(t, with(`{"schemaVersion":"2"}`, sound), "registry-not-asset", "unknown version")
	pullFails(t, with(`name: a`, sound), "registry-not-asset", "config cannot be read")
	pullFails(t, with(`{}`, pack("a", &filetree.Tree{})), "registry-not-asset", "no files")
	pullFails(t, with(`{}`, pack("..", skill("a"))), "asset-invalid", "holds ..")
}

func TestARegistryCannotSubstituteContent(t *testing.T) {
	f, s := newFront(t), newSigner(t)
	signed, other := push(t, f.host+"/notes:v1", "a", s), push(t, f.host+"/notes:v2", "b", nil)
	forged, digest := must(remote.Get(must(name.ParseReference(other)))).Manifest, digestOf(signed).String()
	layer := pack("notes", skill("a"))
	f.intercept(hash(layer).Hex, send(layer))
	pull(t, signed, s.Public())

	f.intercept(hash(layer).Hex, send(append(pack("notes", skill("b")), make([]byte, 64)...)))
	pullFails(t, signed, "registry-failed", "does not match")
	f.intercept(hash(layer).Hex, send(layer[:10]))
	pullFails(t, signed, "registry-failed", "sha256")
	f.intercept("manifests/"+digest, send(forged))
	pullFails(t, signed, "registry-failed", "does not match")
	f.intercept("/v1", send(forged, "Docker-Content-Digest", digest))
	pullFails(t, f.host+"/notes:v1", "registry-unsigned", "is not signed", s.Public())
	f.intercept("/v1", send(forged, "Docker-Content-Digest", digest, "Content-Type", string(types.DockerManifestSchema1Signed)))
	pullFails(t, f.host+"/notes:v1", "registry-failed", "does not match its digest", s.Public())

	padded := slices.Concat(forged, bytes.Repeat([]byte(" "), maxDocument-len(forged)))
	f.intercept("/v1", send(padded))
	pull(t, f.host+"/notes:v1")
	f.intercept("/v1", send(append(padded, ' ')))
	pullFails(t, f.host+"/notes:v1", "registry-failed", "4 MiB")
}

func TestALayerMayBeLargerThanAManifest(t *testing.T) {
	noise := must(random.Layer(2*maxDocument, types.OCILayer))
	var text bytes.Buffer
	must(text.ReadFrom(must(noise.Uncompressed())))
	var steps atomic.Int64
	o := Options{Progress: func(done, total int64) {
		if done < total {
			steps.Add(1)
		}
	}}
	pinned := must(Push(t.Context(), newFront(t).host+"/large", "large", "mcp", skill(text.String()), o))
	up := steps.Swap(0)
	if a := must(Pull(t.Context(), pinned, o)); a.Tree.Digest() != skill(text.String()).Digest() || up == 0 || steps.Load() == 0 {
		t.Errorf("%s, in %d steps up and %d down", a.Tree.Digest(), up, steps.Load())
	}
}

func TestWhatCannotBePushed(t *testing.T) {
	f := newFront(t)
	ref, single := f.host+"/notes", &filetree.Tree{Single: true, Files: skill("a").Files[1:2]}
	for _, c := range []struct {
		ref, name, kind string
		tree            *filetree.Tree
		code, words     string
	}{
		{ref + "@" + hash(nil).String(), "a", "skill", skill("a"), "registry-reference", "needs a tag"},
		{ref + "/Upper", "a", "skill", skill("a"), "registry-reference", "not a full"},
		{ref, "a", "hooks", skill("a"), "registry-not-asset", "only the folder"},
		{ref, "a", "mcp", single, "registry-not-asset", "only the folder"},
		{ref, "../a", "skill", skill("a"), "registry-not-asset", "cannot be pushed as"},
	} {
		_, err := Push(t.Context(), c.ref, c.name, c.kind, c.tree, Options{})
		refused(t, err, c.code, c.words)
	}
	if n := f.count(""); n != 0 {
		t.Errorf("%d requests were made", n)
	}
}

func TestAReferenceNamesItsHost(t *testing.T) {
	for _, good := range []string{"registry.example.test/team/notes", "localhost:5000/notes:v1", "oci://[::1]:5000/notes"} {
		must(parse(good))
	}
	for _, bad := range []string{"", "notes", "team/notes:v1", "https://registry.example.test/notes", "registry.example.test/notes@sha256:12"} {
		_, err := parse(bad)
		refused(t, err, "registry-reference", "not a full")
	}
}

func TestFailures(t *testing.T) {
	f := newFront(t)
	pinned := push(t, f.host+"/notes", "a", nil)
	f.intercept(digestOf(pinned).Hex, status(http.StatusForbidden))
	pullFails(t, pinned, "registry-unauthorized", "HTTP 403")
	f.intercept(digestOf(pinned).Hex, status(http.StatusTeapot))
	pullFails(t, pinned, "registry-failed", "418")

	ctx, cancel := context.WithCancel(t.Context())
	f.intercept(digestOf(pinned).Hex, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	if _, err := Pull(ctx, pinned, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("interrupted: %v", err)
	}

	server := httptest.NewTLSServer(registrytest.Handler(true))
	pullFails(t, server.Listener.Addr().String()+"/notes", "registry-unreachable", "certificate")
	server.Close()
	pullFails(t, server.Listener.Addr().String()+"/notes", "registry-unreachable", "connection refused")

	f.intercept("", nil)
	pull(t, pinned)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	for _, config := range []string{`{"auths":`, `{"credsStore":"not-installed"}`} {
		must(0, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(config), 0o600))
		pullFails(t, pinned, "registry-unauthorized", "cannot read Docker's credentials")
	}
}

func TestARateLimitAdvisesALogin(t *testing.T) {
	for host, login := range map[string]string{"docker.io": "docker login", "registry.test": "docker login registry.test"} {
		c := &client{ctx: t.Context(), ref: must(parse(host + "/acme/app:1"))}
		if next := finding.From(c.explain(&transport.Error{StatusCode: http.StatusTooManyRequests}))[0].Next; !strings.HasSuffix(next, login) {
			t.Errorf("%s: %s", host, next)
		}
	}
}
