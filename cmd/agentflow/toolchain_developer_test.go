//go:build integration

package main

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/launcher"
)

// A developer has a project, and a package registry on loopback from which the
// real tools install.
type developer struct {
	*project
	preset   string
	registry *httptest.Server
	// unplugged makes the registry refuse every request, and count it in asked.
	unplugged *atomic.Bool
	asked     *atomic.Int32
}

// newDeveloper points all four package managers at the registry, as a user would.
func newDeveloper(t *testing.T, preset string, files ...string) developer {
	t.Parallel()
	d := developer{project: newProject(t, files...), preset: preset, unplugged: &atomic.Bool{}, asked: &atomic.Int32{}}
	published := http.FileServer(http.Dir(d.root + "/registry"))
	d.registry = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.unplugged.Load() {
			d.asked.Add(1)
			w.WriteHeader(http.StatusGone)
			return
		}
		published.ServeHTTP(w, r)
	}))
	t.Cleanup(d.registry.Close)
	url := d.registry.URL
	d.write("../home/goenv", "GOPROXY="+url+"\nGOSUMDB=off\nGOTOOLCHAIN=local\n")
	d.write("../home/.npmrc", "update-notifier=false\naudit=false\nregistry="+url+"/\n")
	d.write("../home/.cargo/config.toml", "[source.crates-io]\nreplace-with = \"own\"\n[source.own]\nregistry = \"sparse+"+url+"/\"\n")
	d.env = append(d.env, "GOENV="+d.root+"/home/goenv", "RUSTUP_AUTO_INSTALL=0",
		"PIP_INDEX_URL="+url, "PIP_CONFIG_FILE="+os.DevNull, "PIP_DISABLE_PIP_VERSION_CHECK=1")
	return d
}

// aimed ends a script unless the preset has pointed its tool at the registry or
// at nothing, so that a broken preset cannot leave it with its default host.
func (d developer) aimed() string {
	condition := map[string]string{
		"go":     `test "$GOPROXY" = off || test "$GOPROXY $GOSUMDB" = "@ off"`,
		"node":   `test "$npm_config_registry $npm_config_update_notifier $npm_config_audit" = "@/ false false"`,
		"python": `test "$PIP_NO_INDEX" = 1 || test "$PIP_INDEX_URL $PIP_DISABLE_PIP_VERSION_CHECK" = "@ 1"`,
		"rust":   `test "$RUSTUP_AUTO_INSTALL" = 0 && test "$(grep -c -e replace-with -e @/ "$CARGO_HOME/config.toml")" = 2`,
	}[d.preset]
	return strings.ReplaceAll(condition, "@", d.registry.URL) + " || exit 99; "
}

func (d developer) publish(name, content string) { d.write("../registry/"+name, content) }

// shell runs a script in the project, unconfined.
func (d developer) shell(script string) {
	d.t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = d.dir, d.env
	if out, err := cmd.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// launch runs a script as the worker. The checks run only if it succeeds.
func (d developer) launch(script string, args ...string) *call {
	return d.launchBare(d.aimed()+script, args...)
}

func (d developer) launchBare(script string, args ...string) *call {
	if !slices.Contains(args, "--deadline") {
		args = append(slices.Clip(args), "--deadline", "10m")
	}
	c := d.start(slices.Concat([]string{"launch", "--json"}, args, []string{"--", "sh", "-ec", script})...)
	<-c.ended // A first build compiles the standard library, which can outlast patience.
	return c
}

func (d developer) read(name string) string {
	data, err := os.ReadFile(filepath.Join(d.dir, name))
	check(d.t, err)
	return string(data)
}

// stamps changes when anything beneath the paths is written.
func (d developer) stamps(paths ...string) string {
	var b strings.Builder
	for _, path := range paths {
		check(d.t, filepath.Walk(filepath.Join(d.dir, path), func(name string, info fs.FileInfo, err error) error {
			if err == nil {
				fmt.Fprintln(&b, name, fsutil.StampOf(info))
			}
			return err
		}))
	}
	return b.String()
}

func zipped(t *testing.T, files ...string) string {
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	for pair := range slices.Chunk(files, 2) {
		w, err := archive.Create(pair[0])
		check(t, err)
		_, err = w.Write([]byte(pair[1]))
		check(t, err)
	}
	check(t, archive.Close())
	return b.String()
}

// aimedAtNothing stands in for a preset's settings where a test leaves it out.
const aimedAtNothing = "env GOPROXY=off GOTOOLCHAIN=local PIP_NO_INDEX=1 CARGO_NET_OFFLINE=true RUSTUP_AUTO_INSTALL=0 " +
	"npm_config_offline=true npm_config_update_notifier=false "

// An offline case is a project whose test fails until 41 becomes 42 in source.
type offline struct {
	source string
	// check is the command that init must choose.
	check string
	// build is what the worker runs after its edit. Its output must not count as work.
	build string
	// lacks is a regular expression for what the check says without the preset.
	// wrong is what it says of 43.
	lacks, wrong string
	// users are the paths that no launch may change.
	users []string
}

func (d developer) worksOffline(c offline) {
	t := d.t
	d.unplugged.Store(true)
	d.start("init").exits(0)
	manifest := d.read("agentflow.yaml")
	d.withTasks(true, "t-1", "t-2")
	before := d.stamps(c.users...)
	// An edit keeps the file's size and time, which is all that some caches look at.
	edit := func(from, to string) string {
		return fmt.Sprintf(`cp -p %[1]s "$TMPDIR/old"; sed s/%s/%s/ "$TMPDIR/old" >%[1]s; touch -r "$TMPDIR/old" %[1]s; `, c.source, from, to)
	}
	checked := func(call *call, passed bool) {
		t.Helper()
		// A check that cannot start is run again, without the work.
		checks := slices.DeleteFunc(call.result().Checks, func(check launcher.Check) bool { return check.Base && !passed })
		if len(checks) != 1 || !strings.HasSuffix(checks[0].Command, c.check) || checks[0].Passed != passed {
			t.Fatalf("checks: %+v\n%s", checks, call.output())
		}
	}

	task := d.launch(edit("41", "42")+c.build, "t-1").exits(0)
	checked(task, true)
	want(t, "the task", d.task("t-1").Status, "closed")
	want(t, "committed", d.git("diff", "--name-only", "main", "agentflow/t-1"), c.source)

	inPlace := d.launch(edit("41", "42") + c.build).exits(0)
	checked(inPlace, true)
	want(t, "changed in place", strings.Join(inPlace.result().Changed, " "), c.source)
	want(t, "untracked", d.git("ls-files", "--others", "--exclude-standard"), "")

	d.write("agentflow.yaml", "write: [.]\nchecks:\n  - "+aimedAtNothing+c.check)
	without := d.launchBare(edit("41", "42"), "t-2").exits(1)
	checked(without, false)
	if !regexp.MustCompile(c.lacks).MatchString(without.output()) {
		t.Fatalf("without the preset, the check does not say %q:\n%s", c.lacks, without.output())
	}
	d.write("agentflow.yaml", manifest)

	checked(d.launch(edit("42", "43")).exits(1).await(c.wrong), false)
	want(t, "the user's caches are unchanged", d.stamps(c.users...) == before, true)
	want(t, "requests to the registry", d.asked.Load(), 0)
}

// worksWithPackages runs fetch, which needs the registry, as worker and as check.
func (d developer) worksWithPackages(fetch string) {
	manifest := fmt.Sprintf("toolchains: [%s]\nchecks: [%q]\n", d.preset, d.aimed()+fetch)
	d.write("agentflow.yaml", manifest)
	want(d.t, "offline", d.launch(fetch+" || exit 77").exits(77).result().State, "failed")
	d.write("agentflow.yaml", manifest+"packages: ["+d.preset+"]\n")
	want(d.t, "before consent", codes(d.launch(fetch).exits(125).result()), "consent-needed")
	d.start("trust", "--yes").exits(0).await(strings.TrimPrefix(d.registry.URL, "http://"))
	want(d.t, "checks", len(d.launch(fetch).exits(0).result().Checks), 1)
}
