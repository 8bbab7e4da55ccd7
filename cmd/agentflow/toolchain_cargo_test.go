//go:build integration

package main

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func rustDeveloper(t *testing.T) developer {
	const pkg = "[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n"
	d := newDeveloper(t, "rust", "Cargo.toml", fmt.Sprintf(pkg, "app")+"[dependencies]\ndep = \"1\"\n",
		"src/lib.rs", "#[test]\nfn answer() { assert_eq!(dep::same(41), 6 * 7) }\n",
		"../dep-1.0.0/Cargo.toml", fmt.Sprintf(pkg, "dep"), "../dep-1.0.0/src/lib.rs", "pub fn same(n: u8) -> u8 { n }\n")
	// rustup keeps its toolchains beside .cargo, in the real HOME.
	d.env = append(d.env, "RUSTUP_HOME="+filepath.Join(testenv.Tool(t, "cargo"), "../../../.rustup"))
	d.shell("cd ..; tar czf dep.crate dep-1.0.0")
	crate := d.read("../dep.crate")
	d.publish("config.json", `{"dl":"`+d.registry.URL+`/{crate}.crate"}`)
	d.publish("dep.crate", crate)
	d.publish("3/d/dep", fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))))
	d.shell("cargo fetch")
	return d
}

func TestRustWorksOffline(t *testing.T) {
	d := rustDeveloper(t)
	d.worksOffline(offline{
		source: "src/lib.rs", check: "cargo test", lacks: "No such file|Operation not permitted", wrong: "left: 43",
		build: "cargo test; test -d target/debug", users: []string{"../home/.cargo"},
	})
	// The worker's build persists, and is fooled by the edit that the check saw.
	d.launch("cargo test -v").await("Fresh dep").await("1 passed")

	// Nor does the user's own build decide a check.
	d.shell(`cp src/lib.rs ../wrong.rs; sed s/43/42/ ../wrong.rs >src/lib.rs; cargo test --offline
		cp ../wrong.rs src/lib.rs; touch -t 200001010000 src/lib.rs; cargo test --offline`)
	before := d.stamps("target")
	d.launch("cargo build").exits(1).await("left: 43")
	want(t, "target is unchanged", d.stamps("target") == before, true)
}

func TestRustDownloads(t *testing.T) {
	d := rustDeveloper(t)
	d.shell("rm -r ~/.cargo/registry")
	d.worksWithPackages("cargo build")
	want(t, "downloads were left with the user", d.has("../home/.cargo/registry") || d.has("target"), false)
}
