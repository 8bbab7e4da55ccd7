//go:build integration

package main

import (
	"strings"
	"testing"
)

// keepsOthersOut fetches a dependency for the project, moves the lock file to another project, and
// requires that a worker finds the dependency's file only while the lock file is its own.
func (d developer) keepsOthersOut(lock, name string) {
	d.unplugged.Store(true)
	d.write("agentflow.yaml", "toolchains: ["+d.preset+"]\n")
	search := `find ` + d.root + `/home/go ` + d.root + `/home/.npm ` + d.root + `/home/.cargo $GOMODCACHE $npm_config_cache ` +
		`$(sed -n 's/.*local-registry = "\(.*\)"/\1/p' "$CARGO_HOME/config.toml") -path '` + name + `' 2>/dev/null | sed 's/.*/FOUND/'`
	want(d.t, "with the lock file", strings.Contains(d.launchBare(search).exits(0).output(), "FOUND\n"), true)
	d.shell("mkdir ../other; mv " + lock + " ../other; ln -s ../other/" + lock)
	want(d.t, "without it", strings.Contains(d.launchBare(search).exits(0).output(), "FOUND\n"), false)
}

func TestGoKeepsOtherProjectsModulesOut(t *testing.T) {
	goDeveloper(t).keepsOthersOut("go.sum", "*/dep.go")
}

func TestNodeKeepsOtherProjectsPackagesOut(t *testing.T) {
	nodeDeveloper(t).keepsOthersOut("package-lock.json", "*/content-v2/*")
}

func TestRustKeepsOtherProjectsCratesOut(t *testing.T) {
	d := rustDeveloper(t)
	// The mirror's address has a token. One more dependency is in a registry of its own, and one in Git.
	const token = "Xq7madeUP41e09b52d8a"
	d.shell(`cp -R ../registry ../copy; mv ../copy ../registry/` + token + `; mkdir ../own; cp -R ../registry/3 ../registry/config.json ../own; mv ../own ../registry
		printf '[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+%s/` + token + `/"\n[registries.own]\nindex = "sparse+%s/own/"\n' ` +
		d.registry.URL + ` ` + d.registry.URL + ` >~/.cargo/config.toml
		cargo new -q --lib --vcs git ../tool; git -C ../tool add .; git -C ../tool -c user.name=a -c user.email=a@a.test commit -qm tool
		printf 'own = { package = "dep", version = "1", registry = "own" }\ntool = { git = "file://%s/tool" }\n' "$(dirname "$PWD")" >>Cargo.toml
		cargo fetch`)
	d.unplugged.Store(true)
	d.write("agentflow.yaml", "toolchains: [rust]\n")
	built := d.launchBare(`test "$CARGO_NET_OFFLINE" = true; cargo check --locked; env; cat "$CARGO_HOME/config.toml"`).exits(0)
	want(t, "the token is shown", strings.Contains(built.output(), token), false)
	d.keepsOthersOut("Cargo.lock", "*/dep-1.0.0.crate")
}

func TestPythonKeepsAVirtualEnvironmentsLoginOut(t *testing.T) {
	d := pythonDeveloper(t)
	d.write("agentflow.yaml", "toolchains: [python]\nwrite: [src]\nchecks: [pip --version]\n")
	d.write(".venv/pip.conf", "[global]\nindex-url = https://me:hunter2@a.test/simple\n")
	d.withTasks(true, "t-1")
	const script = `pip --version; cat .venv/pip.conf "$VIRTUAL_ENV/pip.conf" || :; touch src/new`
	for _, args := range [][]string{{"t-1"}, nil} {
		want(t, "the password is shown", strings.Contains(d.launch(script, args...).exits(0).output(), "hunter2"), false)
	}
}
