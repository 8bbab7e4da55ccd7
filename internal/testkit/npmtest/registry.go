// Package npmtest is an npm registry on loopback, so that the real npm can
// install real and made-up packages with no network. Only tests import it.
package npmtest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// Filesystem is the real MCP server that tools/mcp pins.
const Filesystem = "@modelcontextprotocol/server-filesystem"

// A Registry serves packages until its test ends.
type Registry struct {
	// URL is the value for npm_config_registry.
	URL string

	tb       testing.TB
	mu       sync.Mutex
	versions map[string]map[string]any
	tarballs map[string][]byte
}

// Start returns an empty registry.
func Start(tb testing.TB) *Registry {
	r := &Registry{tb: tb, versions: map[string]map[string]any{}, tarballs: map[string][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	tb.Cleanup(server.Close)
	r.URL = server.URL + "/"
	return r
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := strings.TrimPrefix(req.URL.Path, "/")
	if tarball, ok := r.tarballs[name]; ok {
		_, _ = w.Write(tarball)
	} else if versions, ok := r.versions[name]; ok {
		_ = json.NewEncoder(w).Encode(map[string]any{"name": name, "versions": versions, "dist-tags": map[string]string{}})
	} else {
		http.Error(w, `{"error":"Not found"}`, http.StatusNotFound)
	}
}

// Publish adds a package, given as contents by path; package.json names it. A
// file that starts with #! is executable. It returns the tarball's URL.
func (r *Registry) Publish(files map[string]string) string {
	r.tb.Helper()
	var manifest map[string]any
	if err := json.Unmarshal([]byte(files["package.json"]), &manifest); err != nil {
		r.tb.Fatalf("package.json: %v", err)
	}
	tarball, err := pack(files)
	if err != nil {
		r.tb.Fatal(err)
	}
	name, version, sum := fmt.Sprint(manifest["name"]), fmt.Sprint(manifest["version"]), sha512.Sum512(tarball)
	at := name + "/-/" + filepath.Base(name) + "-" + version + ".tgz"
	manifest["dist"] = map[string]string{"tarball": r.URL + at, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	_, manifest["_hasShrinkwrap"] = files["npm-shrinkwrap.json"]
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.versions[name] == nil {
		r.versions[name] = map[string]any{}
	}
	r.versions[name][version], r.tarballs[at] = manifest, tarball
	return r.URL + at
}

// PublishFilesystem adds that server and its dependencies, as `make tool-mcp`
// installed them, and returns its npm:NAME@VERSION.
func (r *Registry) PublishFilesystem() string {
	r.tb.Helper()
	root := filepath.Join(testenv.ModuleRoot(), ".tools", "mcp")
	var lock struct {
		Packages map[string]struct{ Version string }
	}
	data, err := os.ReadFile(filepath.Join(root, "installed"))
	if err == nil {
		err = json.Unmarshal(data, &lock)
	}
	if err != nil {
		r.tb.Fatalf("this test needs %s (%v): run `make tool-mcp`", Filesystem, err)
	}
	delete(lock.Packages, "")
	for at := range lock.Packages {
		files, err := readPackage(os.DirFS(filepath.Join(root, at)))
		if err != nil {
			r.tb.Fatal(err)
		}
		r.Publish(files)
	}
	return "npm:" + Filesystem + "@" + lock.Packages["node_modules/"+Filesystem].Version
}

func readPackage(dir fs.FS) (map[string]string, error) {
	files := map[string]string{}
	return files, fs.WalkDir(dir, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case name == "node_modules":
			return fs.SkipDir
		case err != nil || d.IsDir():
			return err
		}
		data, err := fs.ReadFile(dir, name)
		files[name] = string(data)
		return err
	})
}

func pack(files map[string]string) ([]byte, error) {
	var out bytes.Buffer
	zip, err := gzip.NewWriterLevel(&out, gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	archive := tar.NewWriter(zip)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(files[name]))}
		if strings.HasPrefix(files[name], "#!") {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(files[name])); err != nil {
			return nil, err
		}
	}
	err = errors.Join(archive.Close(), zip.Close())
	return out.Bytes(), err
}
