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
// so cargo gets a new one in the cache. Without downloads, the new one uses the copy of the project's crates.
func (o Options) rust(context.Context) (Setup, error) {
	h, p := o.host(), o.project()
	s := Setup{Programs: append([]string{"cargo", "rustc"}, h.installed("cc", "rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver")...)}
	env := append(variables(os.Getenv, "RUSTUP_TOOLCHAIN"), "RUSTUP_AUTO_INSTALL=0")
	rustup := cmp.Or(os.Getenv("RUSTUP_HOME"), inHome(".rustup"))
	s.Read = h.shown(rustup+"/toolchains", rustup+"/settings.toml")
	if len(s.Read) > 0 {
		env = append(env, "RUSTUP_HOME="+rustup)
	}
	user := userCargoHome()
	sources := h.cargoSources(user)
	if o.Downloads {
		if err := h.allowCargo(&s, user, sources); err != nil {
			return s, hostsUnknown("rust", err, "run `cargo fetch` once in a project that has dependencies")
		}
	} else {
		env = append(env, "CARGO_NET_OFFLINE=true")
		if shown := h.shown(user); len(shown) > 0 {
			s.downloads = cargoHome(shown[0]).downloads
		}
	}
	// A member of a Cargo workspace would build in the top's target folder.
	isMember := slices.ContainsFunc(p.upToRepository()[1:], func(dir string) bool { return strings.Contains(text(dir+"/Cargo.toml"), "[workspace") })
	if isMember {
		env = append(env, "CARGO_TARGET_DIR=target")
	}
	if p.has("Cargo.toml") && p.canScratch("target") && (!p.has("target") || p.has("target/CACHEDIR.TAG")) {
		s.Scratch = []string{"target"}
	}
	shared := func(d Dirs) []string {
		return append(slices.Clip(env), "CARGO_HOME="+filepath.Join(d.Cache, o.newCargoHome(d)))
	}
	s.Env = func(d Dirs) []string {
		// Cargo compares times, so two worktrees must not share a build.
		env := append(shared(d), "CARGO_BUILD_BUILD_DIR="+d.Cache+"/cargo/build/{workspace-path-hash}")
		if len(s.Scratch) == 0 {
			env = append(env, "CARGO_TARGET_DIR="+d.Cache+"/cargo/target")
		}
		return env
	}
	s.CheckEnv = func(d Dirs) []string {
		// Cargo would take one workspace's crate for another's of the same name, so each has a folder.
		return append(shared(d), "CARGO_BUILD_BUILD_DIR="+d.Cache+"/cargo/workspaces{workspace-root}/.build")
	}
	s.BeforeChecks = rustBeforeChecks
	s.warmup = func(t Tree, d Dirs) Warmup {
		w := o.rustWarmup(t)
		compilers := append(entries(rustup+"/toolchains", "*"), rustup+"/settings.toml")
		w.tools = append(h.versions("rustc", compilers...), sources.config(o.Downloads, localRegistries(d.Packages)))
		return w
	}
	s.Prepare = func(d Dirs) error {
		config := sources.config(o.Downloads, localRegistries(d.Packages))
		if err := prepareCargo(d, o.newCargoHome(d), config); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		// An earlier worker has locked some of the cache.
		parent, err := fsutil.Real(filepath.Dir(d.Cache))
		if err != nil {
			return err
		}
		fsutil.UnlockAll(filepath.Join(parent, filepath.Base(d.Cache)))
		return prepareCargo(d, o.newCargoHome(d), config)
	}
	return s, nil
}

// lockedHome starts the name of a CARGO_HOME for one copy of the packages. Tasks with different
// lock files may run at once, so they cannot share one.
const lockedHome = "cargo/locked-"

// newCargoHome returns the sandbox's CARGO_HOME, relative to the cache.
func (o Options) newCargoHome(d Dirs) string {
	switch {
	case o.Downloads:
		return "cargo/online"
	case d.Packages == "":
		return "cargo/offline"
	}
	return lockedHome + filepath.Base(d.Packages)
}

// prepareCargo creates cargo's home in the cache. Workers write there too, so it follows no
// link out of the cache. Several launches may call it at once.
func prepareCargo(d Dirs, home, config string) error {
	root, err := os.OpenRoot(d.Cache)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, dir := range []string{filepath.Dir(home), home, home + "/git"} {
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
	if d.Packages == "" {
		return err
	}
	repositories := d.Packages + "/git"
	if now, _ := root.Readlink(home + "/git/db"); now != repositories && fsutil.Exists(repositories) {
		err = errors.Join(err, replace(root, home+"/git/db", func(temp string) error { return root.Symlink(repositories, temp) }))
	}
	homes, _ := fs.Glob(root.FS(), lockedHome+"*") // The pattern is a constant.
	for _, other := range homes {
		if !fsutil.Exists(filepath.Dir(d.Packages) + "/" + strings.TrimPrefix(other, lockedHome)) {
			_ = root.RemoveAll(other) // Its packages are gone. What is left only takes space.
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

func (p project) rustTest() string {
	// Without the flag, a workspace whose root is a package tests that one alone.
	if strings.Contains(text(p.abs("Cargo.toml")), "[workspace") {
		return "cargo test --workspace"
	}
	return "cargo test"
}
