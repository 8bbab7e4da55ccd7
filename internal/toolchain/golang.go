package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/policies"
)

// Cached test results miss what a test's subprocesses read, and stamping would
// fail a build whenever git is refused the repository.
const goFlags = "GOFLAGS=-count=1 -buildvcs=false -modcacherw"

func (o Options) golang(ctx context.Context) (Setup, error) {
	s := Setup{Programs: append([]string{"go"}, o.host().installed("cc")...), warmup: o.goWarmup} // cgo is off without a C compiler.
	if o.project().ignored("vendor") {
		s.Borrow = o.dependencies(func(rel string) bool { return rel == "vendor" })
	}
	setting := o.host().goSettings()
	env := append(variables(setting, "GOTOOLCHAIN", "GOEXPERIMENT", "CGO_ENABLED", "GOPRIVATE", "GONOPROXY", "GONOSUMDB"), goFlags)
	modules := ""
	if o.Downloads {
		sources, err := o.host().goSources(ctx, &s)
		if err != nil {
			return s, hostsUnknown("go", err, "correct what `go env GOPROXY GOSUMDB` prints")
		}
		env = append(env, sources...)
	} else {
		env = append(env, "GOPROXY=off")
		first, _, _ := strings.Cut(cmp.Or(setting("GOPATH"), inHome("go")), ":")
		// Only a folder that go has filled is used, whatever the setting names.
		if dir := cmp.Or(setting("GOMODCACHE"), first+"/pkg/mod"); fsutil.Exists(dir + "/cache/download") {
			if len(o.host().shown(dir)) > 0 {
				cache := goModules(filepath.Clean(dir))
				toolchains := o.host().shown(cache.toolchains()...)
				s.Read, s.downloads = toolchains, func(roots []string) []download { return cache.downloads(roots, toolchains) }
			} else if rel, inside := fsutil.Rel(o.Workspace, filepath.Clean(dir)); inside && rel != "." && o.project().folder(rel) {
				s.Borrow, modules = append(s.Borrow, rel), dir
				s.warmup = func(t Tree, d Dirs) Warmup {
					t.Reused = false // A copy of the project at its own path would cover the modules.
					return o.goWarmup(t, d)
				}
			}
		}
	}
	s.Env = func(d Dirs) []string {
		return append(slices.Clip(env), "GOCACHE="+d.Cache+"/go/build", "GOMODCACHE="+cmp.Or(modules, d.Packages, d.Cache+"/go/mod"))
	}
	return s, nil
}

// goSettings looks a name up as go does: in the environment, then in the file
// that `go env -w` writes.
func (h host) goSettings() func(string) string {
	config, _ := os.UserConfigDir()
	saved := h.userSettings(cmp.Or(os.Getenv("GOENV"), filepath.Join(config, "go/env")))
	return func(name string) string { return cmp.Or(os.Getenv(name), saved[name]) }
}

// goSources allows the operator's proxies and checksum database, and returns
// the variables that name them.
func (h host) goSources(ctx context.Context, s *Setup) ([]string, error) {
	// The last variable keeps go from leaving its telemetry process behind.
	out, err := h.ask(ctx, []string{"GOTOOLCHAIN=local", "GOWORK=off", "GO_TELEMETRY_CHILD=2"}, "go", "env", "-json", "GOPROXY", "GOSUMDB")
	if err != nil {
		return nil, err
	}
	var values struct{ GOPROXY, GOSUMDB string }
	if err := json.Unmarshal(out, &values); err != nil {
		return nil, err
	}
	var proxies strings.Builder
	for rest := values.GOPROXY; rest != ""; {
		entry, separator := rest, ""
		if i := strings.IndexAny(rest, ",|"); i >= 0 {
			entry, separator = rest[:i], rest[i:i+1]
		}
		rest = rest[len(entry)+len(separator):]
		if entry, err = h.goProxy(s, strings.TrimSpace(entry)); err != nil {
			return nil, err
		}
		proxies.WriteString(entry + separator)
	}
	sums, err := goSums(s, values.GOSUMDB)
	return []string{"GOPROXY=" + proxies.String(), "GOSUMDB=" + sums}, err
}

func (h host) goProxy(s *Setup, entry string) (string, error) {
	if dir, local := strings.CutPrefix(entry, "file://"); local {
		// It may hold other projects' modules.
		for _, dir := range h.shown(dir) {
			target, _, _ := fsutil.Resolve(dir) // shown has resolved it.
			s.Read, s.Requests = append(s.Read, dir), append(s.Requests, policies.Request{Kind: "read", Value: target})
		}
		return entry, nil
	}
	switch {
	case entry == "", entry == "off", entry == "direct":
		return entry, nil
	case !strings.Contains(entry, "://"):
		entry = "https://" + entry
	}
	return s.allow(entry)
}

// goSums reads off, NAME, NAME+KEY or NAME+KEY URL.
func goSums(s *Setup, value string) (string, error) {
	key, address, hasURL := strings.Cut(value, " ")
	if value == "off" || value == "" {
		return value, nil
	}
	if hasURL {
		address, err := s.allow(address)
		return key + " " + address, err
	}
	name, _, _ := strings.Cut(key, "+")
	address, err := s.allow("https://" + name)
	return strings.TrimPrefix(address, "https://") + value[len(name):], err
}

func (p project) goTest() string {
	if p.has("go.work") && !p.has("go.mod") {
		return "go test work"
	}
	return "go test ./..."
}
