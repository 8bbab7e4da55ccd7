//go:build integration

package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"agentflow/internal/job"
	"agentflow/sandbox"
)

// canary fails if an earlier check has left a file in the folder that a variable names, and leaves one.
func canary(variable string) string {
	return fmt.Sprintf(`test ! -e "$%[1]s/canary"; mkdir -p "$%[1]s"; touch "$%[1]s/canary"`, variable)
}

// checks writes a manifest with these further lines and checks.
func (d developer) checks(lines string, checks ...string) {
	manifest := "toolchains: [" + d.preset + "]\n" + lines + "checks:\n"
	for _, check := range checks {
		manifest += fmt.Sprintf("  - %q\n", check)
	}
	d.write("agentflow.yaml", manifest)
}

func TestGoChecksAreWarmAndSeeEveryChange(t *testing.T) {
	d := goDeveloper(t)
	d.write("include/v.h", "#define V 1\n")
	d.write("c/main.go", "package main\n\n// #include \"../include/v.h\"\nimport \"C\"\n\nfunc main() { println(C.V) }\n")
	d.write("large/a.go", "package large\n\nconst Text = \""+strings.Repeat("x", 1<<19)+"\"\n")
	d.write("large/a_test.go", "package large\n\nimport \"os\"\n\nfunc init() { os.WriteFile(os.Getenv(\"GOCACHE\")+\"/canary\", nil, 0o600) }\n")
	// go build -n prints what it would compile.
	warm := "example.test/dep testing runtime/cgo"
	if sandbox.Native().Mounts() {
		warm += " ./large"
	}
	d.checks("write: [include/]\n", "test -z \"$(go build -n "+warm+" 2>&1 | grep /compile)\"", "go build -n net/http 2>&1 | grep -c /compile",
		canary("GOCACHE"), "go run ./c")
	d.launch("true").exits(0)
	checks := d.launch("echo '#error broken' >include/v.h").exits(1).await("#error broken").result().Checks
	want(t, "the other checks pass", checks[0].Passed && checks[1].Passed && checks[2].Passed, true)

	// The worker's cache is the control: Go alone does not notice the change.
	d.write("include/v.h", "#define V 1\n")
	d.launch("go run ./c; echo '#error broken' >include/v.h; go run ./c; echo FOOLED").exits(1).await("FOOLED")
}

// downloadsOnce runs a check that fetches and uses a package, and then spoils the download.
// It must pass again once the registry is gone.
func (d developer) downloadsOnce(lines string, checks ...string) {
	d.checks(lines+"packages: ["+d.preset+"]\n", checks...)
	d.start("trust", "--yes").exits(0)
	d.launch("true").exits(0)
	d.unplugged.Store(true)
	d.launch("true").exits(0)
}

func TestChecksKeepGoDownloadsButNotWhatTheyDoToThem(t *testing.T) {
	d := goDeveloper(t)
	d.shell("go clean -modcache")
	d.write("cmd/app/main_test.go", "package main\n\nimport \"testing\"\n\nfunc TestAnswer(t *testing.T) { if answer() != 41 { t.Fatal(answer()) } }\n")
	d.downloadsOnce("", "go test ./...", `dep=$GOMODCACHE/example.test/dep@v1.0.0/dep.go; rm "$dep"; echo broken >"$dep"`)
	want(t, "requests to the registry", d.asked.Load(), 0)
}

func TestChecksKeepNodeDownloadsButNotWhatTheyDoToThem(t *testing.T) {
	d := nodeDeveloper(t)
	d.shell("rm -r node_modules ~/.npm")
	d.downloadsOnce("", "npm ci && node src/answer.js", canary("npm_config_cache"), `rm -r "$npm_config_cache/_cacache"`)
}

func TestChecksKeepPythonDownloadsButNotWhatTheyDoToThem(t *testing.T) {
	d := pythonDeveloper(t)
	// pip caches only what a trusted host allows it to.
	var asked atomic.Int32
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		w.Header().Set("Cache-Control", "max-age=86400")
		http.ServeFile(w, r, d.root+"/registry"+r.URL.Path)
	}))
	t.Cleanup(files.Close)
	d.write("requirements.txt", "--trusted-host 127.0.0.1\n"+files.URL+"/dep/dep-1.0-py3-none-any.whl\n")
	d.downloadsOnce("network: ['"+files.Listener.Addr().String()+"']\n",
		`pip install --target "$TMPDIR/lib" -r requirements.txt`, canary("PIP_CACHE_DIR"), `rm -r "$PIP_CACHE_DIR"/http*`)
	want(t, "downloads", asked.Load(), 1)
}

func TestChecksDoNotSeeTheCachesInNodeModules(t *testing.T) {
	d := nodeDeveloper(t)
	caches := []string{".cache/eslint/results", ".tmp/app.tsbuildinfo", ".vite/deps/a.js", "app.tsbuildinfo"}
	for _, name := range caches {
		d.write("node_modules/"+name, "passed")
	}
	before := d.stamps("node_modules")
	d.checks("write: [src/]\n", "! grep -r passed node_modules", "node src/answer.js; mkdir node_modules/.cache")
	d.withTasks(true, "t-1")
	d.launch("grep -r passed node_modules").exits(0)
	d.launch("grep -r passed node_modules; touch src/new", "t-1").exits(0)
	want(t, "node_modules is unchanged", d.stamps("node_modules") == before, true)
}

func TestRustChecksReuseOnlyTheDependenciesThatTheyLock(t *testing.T) {
	d := rustDeveloper(t)
	const pkg = "[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n"
	d.write("../bad-1.0.0/Cargo.toml", fmt.Sprintf(pkg, "bad"))
	d.write("../bad-1.0.0/src/lib.rs", "")
	d.write("../bad-1.0.0/build.rs", `fn main() { std::fs::write(std::env::var("CARGO_HOME").unwrap() + "/canary", "").unwrap() }`)
	d.shell("cd ..; tar czf registry/bad.crate bad-1.0.0")
	d.publish("3/b/bad", fmt.Sprintf(`{"name":"bad","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(d.read("../registry/bad.crate")))))
	d.write("src/lib.rs", "#[test]\nfn answer() { assert_eq!(dep::same(42), 6 * 7) }\n")
	d.write("build.rs", `fn main() { std::fs::write(std::env::var("CARGO_HOME").unwrap() + "/canary", "").unwrap() }`)
	// This workspace's crate has the same name and older sources.
	d.write("other/Cargo.toml", fmt.Sprintf(pkg, "app")+"[workspace]\n")
	d.write("other/src/lib.rs", "#[test]\nfn other() {}\n")
	manifest := d.read("Cargo.toml")
	d.write("Cargo.toml", manifest+"bad = \"1\"\n")
	d.shell("cargo fetch; touch -t 200001010000 src/lib.rs other/src/lib.rs")
	d.checks("packages: [rust]\n", `test ! -e "$CARGO_HOME/canary"`, "cargo test -v", "cd other; cargo test")
	d.start("trust", "--yes").exits(0)
	mounts := sandbox.Native().Mounts()
	want(t, "the dependency's build script has not run before the checks", d.launch("true").await("test other").result().Checks[0].Passed, !mounts)

	d.write("Cargo.toml", manifest)
	d.shell("cargo fetch")
	d.launch("true").exits(0)
	d.unplugged.Store(true)
	again := d.launch("true").exits(0).await("Compiling app").await("test answer")
	want(t, "the dependency is built already", strings.Contains(again.output(), "Fresh dep"), mounts)
	want(t, "requests to the registry", d.asked.Load(), 0)
}

func TestChecksRunWhenTheWarmupIsKilled(t *testing.T) {
	d := developerWithGo(t, "mkdir -p $GOCACHE; touch $GOCACHE/canary; kill -KILL 0")
	d.checks("", canary("GOCACHE"))
	d.start("trust", "--yes").exits(0)
	d.launch("true").exits(0).await("the checks start with an empty go cache")
}

func TestAGoWarmupThatMeetsTheDeadlineIsNotRepeated(t *testing.T) {
	d := developerWithGo(t, "mkdir -p $GOCACHE; echo >>$GOCACHE/tries; sleep 600")
	d.checks("", `test "$(wc -l <"$GOCACHE/tries")" -eq 1`)
	d.start("trust", "--yes").exits(0)
	for range 2 {
		d.launch("true", "--deadline", "5s").exits(0)
	}
}

// developerWithGo has a Go project, and this script in place of go.
func developerWithGo(t *testing.T, script string) developer {
	d := newDeveloper(t, "go", "a.go", "package a\n", "../tools/go", "#!/bin/sh\n"+script+"\n")
	d.shell("chmod +x ../tools/go")
	d.env = append(d.env, "PATH="+d.root+"/tools:"+job.Lookup(d.env, "PATH"))
	return d
}
