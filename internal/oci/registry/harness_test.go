package registry

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/signing"
	"agentflow/internal/oci/archive"
	"agentflow/internal/testkit/registrytest"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func skill(text string) *filetree.Tree {
	return &filetree.Tree{Files: []filetree.File{
		{Path: "AGENTS.md", Kind: filetree.Link, Data: []byte("SKILL.md")},
		{Path: "SKILL.md", Kind: filetree.Plain, Data: []byte(text)},
		{Path: "scripts/run", Kind: filetree.Exec, Data: []byte("#!/bin/sh\n")},
	}}
}

func pack(root string, t *filetree.Tree) []byte {
	var out bytes.Buffer
	must(0, archive.Write(&out, root, t))
	return out.Bytes()
}

func newSigner(tb testing.TB) *signing.Signer {
	s, _, err := signing.LoadOrCreate(filepath.Join(tb.TempDir(), "key.pem"))
	return must(s, err)
}

func file(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	return must(path, os.WriteFile(path, data, 0o600))
}

func push(t *testing.T, ref, text string, s *signing.Signer) string {
	t.Helper()
	pinned, err := Push(t.Context(), ref, "notes", "skill", skill(text), Options{Signer: s})
	if err != nil {
		t.Fatal(err)
	}
	return pinned
}

func digestOf(pinned string) v1.Hash {
	_, digest, _ := strings.Cut(pinned, "@")
	return must(v1.NewHash(digest))
}

func pull(t *testing.T, ref string, keys ...*signing.Key) *Artifact {
	t.Helper()
	a, err := Pull(t.Context(), ref, Options{Keys: keys})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func pullFails(t *testing.T, ref, code, words string, keys ...*signing.Key) {
	t.Helper()
	a, err := Pull(t.Context(), ref, Options{Keys: keys})
	refused(t, err, code, words)
	if a != nil {
		t.Errorf("got %+v as well", a)
	}
}

var refused = testenv.Refused

func clientFor(t *testing.T, ref string) *client {
	c := must(connect(t.Context(), must(parse(ref)), ""))
	t.Cleanup(c.close)
	return c
}

// publish tags an artifact that Push would not make.
func publish(t *testing.T, ref string, m manifest, config, layer part) part {
	c := clientFor(t, ref)
	whole := must(c.put(m, config, layer, nil))
	return must(whole, c.pusher.Put(t.Context(), c.ref, whole))
}

// A front stands before a real registry, to watch requests and answer some itself.
type front struct {
	host string

	mu       sync.Mutex
	requests []string
	suffix   string
	answer   http.HandlerFunc
}

func newFront(t *testing.T) *front {
	f, behind := &front{}, registrytest.Handler(true)
	f.host = registrytest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.requests = append(f.requests, r.Method+" "+r.URL.Path)
		handler := behind
		if f.answer != nil && strings.HasSuffix(r.URL.Path, f.suffix) {
			handler = f.answer
		}
		f.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	return f
}

// intercept answers for the paths with this ending, and forgets earlier requests.
func (f *front) intercept(suffix string, answer http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.suffix, f.answer, f.requests = suffix, answer, nil
}

func (f *front) count(part string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(f.requests), func(r string) bool { return !strings.Contains(r, part) }))
}

func send(data []byte, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		_, _ = w.Write(data)
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}
