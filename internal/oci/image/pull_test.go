package image

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"agentflow/internal/base/filetree"
	"agentflow/internal/oci/imageref"
	"agentflow/internal/oci/registry"
	"agentflow/internal/testkit/registrytest"
)

// A world is an empty cache and a registry whose answers can be spoilt.
type world struct {
	*testing.T
	Cache
	server *httptest.Server
	host   string
	// spoil may change the answer for a path; blobs counts those that were fetched.
	spoil atomic.Pointer[func(path string, body []byte) []byte]
	blobs atomic.Int32
}

func newWorld(t *testing.T) *world {
	w, inner := &world{T: t, Cache: In(t.TempDir())}, registrytest.Handler(true)
	w.server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		inner.ServeHTTP(answer, r)
		body := answer.Body.Bytes()
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
			w.blobs.Add(1)
		}
		if spoil := w.spoil.Load(); spoil != nil {
			body = (*spoil)(r.URL.Path, slices.Clone(body))
		}
		maps.Copy(out.Header(), answer.Header())
		out.WriteHeader(answer.Code)
		_, _ = out.Write(body)
	}))
	t.Cleanup(w.server.Close)
	w.host = w.server.Listener.Addr().String()
	return w
}

func (w *world) push(images ...registrytest.Image) Want {
	return Want{Ref: must(imageref.Pinned(registrytest.PushImage(w, w.host+"/worker:1", images...)))}
}

func (w *world) pulls(want Want, files string) *Image {
	w.Helper()
	image, err := w.Pull(w.Context(), want, func(string) {})
	if err != nil {
		w.Fatal(err)
	}
	if got := listing(w.Root(want.Ref)); got != files {
		w.Errorf("got %q, want %q", got, files)
	}
	return image
}

// refuses also requires that the cache is left as it was.
func (w *world) refuses(want Want, code, words string) {
	w.Helper()
	must(0, os.MkdirAll(w.dir, 0o700))
	before := listing(w.dir)
	image, err := w.Pull(w.Context(), want, func(string) {})
	refused(w.T, err, code, words)
	if found, _ := w.Find(want); image != nil || found != nil || listing(w.dir) != before {
		w.Errorf("got %+v and %+v, and the cache holds %q", image, found, listing(w.dir))
	}
}

func holding(text string) registrytest.Image { return registrytest.Image{Layers: layers(text)} }

func on(platform, text string) registrytest.Image {
	return registrytest.Image{Platform: platform, Layers: layers(text)}
}

func TestPullThenOffline(t *testing.T) {
	w := newWorld(t)
	want := w.push(registrytest.Image{Layers: layers("a=gzip, b=1 | .wh.b=, c=zstd"), Env: []string{
		"PATH=/opt/bin:.::/bin", "GOPATH=/go", "HOME=/root", "LD_PRELOAD=/x.so", "https_proxy=x", "ANTHROPIC_BASE_URL=x", "AGENTFLOW_TASK=x", "bare",
	}})
	var said []string
	must(w.Pull(t.Context(), want, func(text string) { said = append(said, text) }))
	if !slices.Contains(said, "pulling layer 2 of 2: 1 KiB of 1 KiB") || !slices.Contains(said, "unpacking layer 1 of 2") {
		t.Errorf("progress: %q", said)
	}
	w.server.Close()
	if got := w.pulls(want, "a=gzip, c=zstd").Env; !slices.Equal(got, []string{"GOPATH=/go", "PATH=/opt/bin:/bin"}) {
		t.Errorf("environment: %q", got)
	}
	must(w.Remove(t.Context(), want.Ref.String()))
	w.refuses(want, "registry-unreachable", w.host)
}

func TestPlatforms(t *testing.T) {
	w := newWorld(t)
	other, windows, newer := on("linux/s390x", "a=other"), on("windows/"+runtime.GOARCH, "a=windows"), on(platform+"/v3", "a=newer")
	w.refuses(w.push(other), "image-platform", "is for linux/s390x, and this machine needs "+platform)
	w.refuses(w.push(windows), "image-platform", "windows/")
	w.refuses(w.push(other, windows, on("unknown/unknown", "a=")), "image-platform", "linux/s390x, windows/"+runtime.GOARCH+", and this")
	w.pulls(w.push(other, windows, newer, holding("a=ours")), "a=ours")
}

func TestSpoiltTransfers(t *testing.T) {
	image := holding("a=1 | b=2")
	built := must(image.Build().Manifest())
	flip := func(body []byte) []byte { body[len(body)/2] ^= 1; return body }
	for name, c := range map[string]struct {
		path, words string
		change      func([]byte) []byte
	}{
		"manifest": {"/manifests/" + must(image.Build().Digest()).String(), "does not match", flip},
		"config":   {built.Config.Digest.Hex, "does not match its size and digest", flip},
		"layer":    {built.Layers[1].Digest.Hex, "does not match its size and digest", flip},
		"cut":      {built.Layers[1].Digest.Hex, "cut short 3 times, after at most 10 of", func(body []byte) []byte { return body[:10] }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			want := w.push(image)
			w.spoil.Store(new(func(path string, body []byte) []byte {
				if strings.HasSuffix(path, c.path) {
					return c.change(body)
				}
				return body
			}))
			w.refuses(want, "registry-failed", c.words)
			w.spoil.Store(nil)
			w.pulls(want, "a=1, b=2")
		})
	}
}

func TestACutDownloadIsTriedAgain(t *testing.T) {
	image, w := holding("a=1 | b=2"), newWorld(t)
	want, layer := w.push(image), must(image.Build().Manifest()).Layers[1].Digest.Hex
	// The second try ends before the first did.
	lengths := []int{30, 10}
	w.spoil.Store(new(func(path string, body []byte) []byte {
		if strings.HasSuffix(path, layer) && len(lengths) > 0 {
			body, lengths = body[:lengths[0]], lengths[1:]
		}
		return body
	}))
	w.pulls(want, "a=1, b=2")
	if len(lengths) > 0 {
		t.Error("the layer was not cut twice")
	}
}

func TestRefusedImagesLeaveNothing(t *testing.T) {
	w := newWorld(t)
	w.refuses(w.push(holding("a=1 | ../../b=2")), "image-unsafe", "/worker@sha256:")
	w.refuses(w.push(holding("a=1 | b => ../image.json")), "image-unsafe", "leads out")
	want := w.push(holding("a=1 | b=2"))
	w.limit.layers = 1
	w.refuses(want, "image-too-large", "2 layers")
	w.limit.layers, w.limit.bytes = 2, 10
	w.refuses(want, "image-too-large", "layers add up")
	w.limit = defaultLimits()
	ctx, stop := context.WithCancel(t.Context())
	if _, err := w.Pull(ctx, want, func(string) { stop() }); !errors.Is(err, context.Canceled) || listing(w.dir) != "" {
		t.Errorf("got %v, and the cache holds %q", err, listing(w.dir))
	}
	w.pulls(want, "a=1, b=2")
}

func TestDecompressionBomb(t *testing.T) {
	w := newWorld(t)
	zeros := "b=" + strings.Repeat("0", 4<<20)
	for _, text := range []string{zeros, "a=1 | .wh.a=, " + zeros} {
		want := w.push(holding(text))
		w.limit.allowance = 1 << 20
		w.refuses(want, "image-too-large", "decompression bomb")
		w.limit = defaultLimits()
		pulled := must(w.Pull(t.Context(), want, func(string) {}))
		if pulled.Bytes < 4<<20 {
			t.Errorf("got %+v", pulled)
		}
		must(w.Remove(t.Context(), want.Ref.Digest))
	}
}

func TestImagesAndAssetsAreToldApart(t *testing.T) {
	w := newWorld(t)
	tree := &filetree.Tree{Files: []filetree.File{{Path: "SKILL.md", Kind: filetree.Plain}}}
	skill := must(registry.Push(t.Context(), w.host+"/notes:1", "notes", "skill", tree, registry.Options{}))
	w.refuses(Want{Ref: must(imageref.Pinned(skill))}, "image-invalid", "it is a skill")
	for _, want := range []Want{w.push(holding("a=1")), w.push(holding("a=1"), on("linux/s390x", "a=2"))} {
		_, err := registry.Pull(t.Context(), want.Ref.String(), registry.Options{})
		refused(t, err, "registry-not-asset", "it is a container image")
	}
}

func TestConcurrentPullsFetchOnce(t *testing.T) {
	w := newWorld(t)
	want := w.push(holding("a=1 | b=2"))
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			if _, err := w.Pull(t.Context(), want, func(string) {}); err != nil || listing(w.Root(want.Ref)) != "a=1, b=2" {
				t.Errorf("not whole: %v", err)
			}
		})
	}
	all.Wait()
	if w.blobs.Load() != 3 {
		t.Errorf("%d blobs were fetched, want the config and two layers", w.blobs.Load())
	}
}

func TestListHoldAndRemove(t *testing.T) {
	w := newWorld(t)
	one, two := w.push(holding("a=1")), w.push(holding("a=22"))
	w.pulls(one, "a=1")
	w.pulls(two, "a=22")
	for _, name := range []string{"", "sha256:", "..", "worker"} {
		_, err := w.Remove(t.Context(), name)
		refused(t, err, "image-unknown", "names 0")
	}
	held := must(w.Hold(t.Context(), one.Ref))
	_, err := w.Remove(t.Context(), one.Ref.Digest)
	refused(t, err, "image-in-use", one.Ref.Digest)
	must(0, held.Close())
	must(w.Remove(t.Context(), one.Ref.Digest[7:19]))
	_, err = w.Hold(t.Context(), one.Ref)
	refused(t, err, "image-not-pulled", "lacks the image")
	if got := must(w.List()); len(got) != 1 || got[0].Reference != two.Ref.String() || got[0].Bytes != 2 {
		t.Errorf("got %+v", got)
	}

	must(0, os.WriteFile(w.entry(two.Ref.Digest)+"/"+recordName, []byte(`{"version":2}`), 0o600))
	w.refuses(two, "image-damaged", "version 2")
	_, err = w.List()
	refused(t, err, "image-damaged", "version 2")
	must(w.Remove(t.Context(), two.Ref.Digest))
	w.pulls(two, "a=22")
}
