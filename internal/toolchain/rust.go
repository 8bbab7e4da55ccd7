package toolchain

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// rust sets up the Rust preset. The operator's CARGO_HOME holds credentials and must stay unchanged,
// so cargo gets a new one in the cache. Without downloads, the new one links to the operator's crates.
func (o Options) rust(context.Context) (Setup, error) {
	s := Setup{Programs: append([]string{"cargo", "rustc"}, o.installed("cc", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver")...)}
	env := append(variables(os.Getenv, "RUSTUP_TOOLCHAIN"), "RUSTUP_AUTO_INSTALL=0")
	rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), inHome(".rustup"))
	s.Read = o.shown(rustup+"/toolchains", rustup+"/settings.toml")
	if len(s.Read) > 0 {
		env = append(env, "RUSTUP_HOME="+rustup)
	}
	user := cmp.Or(os.Getenv("CARGO_HOME"), inHome(".cargo"))
	sources := o.cargoSources(user)
	home, links := "cargo/offline", map[string]string{}
	if o.Downloads {
		home = "cargo/online"
		if err := o.allowCargo(&s, user, sources); err != nil {
			return s, hostsUnknown("rust", err, "run `cargo fetch` once in a project that has dependencies")
		}
	} else {
		env = append(env, "CARGO_NET_OFFLINE=true")
		for _, part := range []string{"registry/index", "registry/cache", "git/db"} {
			for _, dir := range o.shown(filepath.Join(user, part)) {
				s.Read, links[part] = append(s.Read, dir), dir
			}
		}
	}
	if o.has("Cargo.toml") && o.canScratch("target") && (!o.has("target") || o.has("target/CACHEDIR.TAG")) {
		s.Scratch = []string{"target"}
	}
	shared := func(cache string) []string { return append(slices.Clip(env), "CARGO_HOME="+filepath.Join(cache, home)) }
	s.Env = func(cache string) []string {
		// Cargo compares times, so two worktrees must not share a build.
		env := append(shared(cache), "CARGO_BUILD_BUILD_DIR="+cache+"/cargo/build/{workspace-path-hash}")
		if len(s.Scratch) == 0 {
			env = append(env, "CARGO_TARGET_DIR="+cache+"/cargo/target")
		}
		return env
	}
	s.CheckEnv = func(cache string) []string {
		// A file that is moved into place keeps its old time, so checks build afresh.
		return append(shared(cache), "CARGO_BUILD_BUILD_DIR={workspace-root}/target/check-"+rand.Text())
	}
	s.Prepare = func(cache string) error {
		if err := prepareCargo(cache, home, sources.config(), links); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		// An earlier worker has locked some of the cache.
		parent, err := fsutil.Real(filepath.Dir(cache))
		if err != nil {
			return err
		}
		fsutil.UnlockAll(filepath.Join(parent, filepath.Base(cache)))
		return prepareCargo(cache, home, sources.config(), links)
	}
	return s, nil
}

// prepareCargo creates cargo's home in the cache. Workers write there too, so it follows no
// link out of the cache. Several launches may call it at once.
func prepareCargo(cache, home, config string, links map[string]string) error {
	root, err := os.OpenRoot(cache)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, dir := range []string{filepath.Dir(home), home, home + "/registry", home + "/git"} {
		if info, err := root.Lstat(dir); err == nil && !info.IsDir() {
			_ = root.Remove(dir) // Mkdir reports what is left.
		}
		if err := root.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	// Cargo would prefer a file with the older name.
	err = errors.Join(root.RemoveAll(home+"/config"), replace(root, home+"/config.toml", func(temp string) error {
		return root.WriteFile(temp, []byte(config), 0o600)
	}))
	for part, target := range links {
		if now, _ := root.Readlink(home + "/" + part); now != target {
			err = errors.Join(err, replace(root, home+"/"+part, func(temp string) error { return root.Symlink(target, temp) }))
		}
	}
	return err
}

func replace(root *os.Root, name string, create func(temp string) error) error {
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		if err := root.RemoveAll(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	temp := name + "." + rand.Text()
	if err := create(temp); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

func (o Options) rustTest() string {
	// Without the flag, a workspace whose root is a package tests that one alone.
	if strings.Contains(text(o.abs("Cargo.toml")), "[workspace") {
		return "cargo test --workspace"
	}
	return "cargo test"
}
