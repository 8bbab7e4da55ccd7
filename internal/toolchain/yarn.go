package toolchain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// yarn sets up what Yarn needs beyond Node. Berry, which is Yarn 2 and later, refuses a YARN_
// variable that it does not know, so each one here must be Berry's.
func (o Options) yarn(ctx context.Context) (Setup, error) {
	s, m := Setup{Programs: []string{"yarn"}}, o.project().nodeManager()
	if name, _ := o.host().packageOf("yarn"); name == "corepack" && m.name == "yarn" && m.version != "" {
		if err := o.host().checkCorepack(m); err != nil {
			return s, err
		}
	}
	for _, name := range []string{"cache", "plugins", "releases", "unplugged"} {
		if o.project().folder(".yarn/" + name) {
			s.Borrow = append(s.Borrow, ".yarn/"+name)
		}
	}
	env := []string{"YARN_ENABLE_TELEMETRY=0", "YARN_ENABLE_NETWORK=0"}
	if o.Downloads {
		registry, err := o.npmRegistry(ctx, &s)
		if err != nil {
			return s, hostsUnknown("yarn", err, "correct what `npm config list` prints")
		}
		env[1] = "YARN_NPM_REGISTRY_SERVER=" + strings.TrimSuffix(registry, "/")
		if slices.Contains(s.Hosts, "registry.npmjs.org") {
			s.Hosts = append(s.Hosts, "registry.yarnpkg.com") // The lock files of Yarn 1 use this name for it.
		}
	}
	s.Env = func(d Dirs) []string {
		return append(slices.Clip(env), "YARN_INSTALL_STATE_PATH="+d.Cache+"/yarn/"+d.copyName()+".gz")
	}
	return s, o.addPlugAndPlay(&s, m)
}

// pnpFiles are what Plug'n'Play has in place of node_modules.
var pnpFiles = []string{".pnp.cjs", ".pnp.js", ".pnp.data.json", ".pnp.loader.mjs"}

// addPlugAndPlay gives a worktree the map of the packages, and shows the archives that the map names.
func (o Options) addPlugAndPlay(s *Setup, m nodeManager) error {
	if !slices.ContainsFunc(pnpFiles, func(name string) bool { return fsutil.Exists(m.root + "/" + name) }) {
		return nil
	}
	if m.root != o.Workspace {
		return unusable("Yarn's Plug'n'Play works only if the manifest is beside yarn.lock, in "+m.root,
			"move agentflow.yaml there, and narrow its write paths to this package")
	}
	s.Lend = func(root string) map[string]string {
		files := o.project().contents(pnpFiles...)
		for name, content := range files {
			files[name] = relocatePnp(content, o.Workspace, root)
		}
		return files
	}
	if shown := o.host().shown(o.host().yarnCache()); len(shown) > 0 {
		// Node resolves the links on the way, so the copy goes to the real path.
		s.PackagesAt, _, _ = fsutil.Resolve(shown[0])
		s.downloads = func(roots []string) []download { return o.yarnArchives(s.PackagesAt, roots) }
	}
	return nil
}

// yarnCache returns the folder in which Berry keeps the archives of all the operator's projects.
func (h host) yarnCache() string {
	saved, global := yamlSettings(h.userText(inHome(".yarnrc.yml"))), inHome(".yarn/berry")
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		global = data + "/yarn/berry"
	}
	global = strings.Replace(cmp.Or(os.Getenv("YARN_GLOBAL_FOLDER"), saved["globalFolder"], global), "${HOME}", inHome("."), 1)
	if !filepath.IsAbs(global) {
		global = inHome(global)
	}
	return global + "/cache"
}

// yarnArchives returns the archives in cache that the map names. Each must have one of the checksums in yarn.lock.
func (o Options) yarnArchives(cache string, roots []string) (all []download) {
	locks, sums := lockFiles(roots, "yarn.lock"), map[string]bool{}
	for _, lock := range locks {
		for line := range strings.Lines(lock) {
			if sum, found := strings.CutPrefix(strings.TrimSpace(line), "checksum: "); found {
				sums[sum[strings.LastIndex(sum, "/")+1:]] = true
			}
		}
	}
	proof := sha256.Sum256([]byte(strings.Join(locks, "\x00")))
	for _, content := range o.project().contents(pnpFiles...) {
		eachPnpLocation(content, func(location string) string {
			if archive, _, zipped := strings.Cut(location, ".zip/"); zipped {
				name := filepath.Base(archive + ".zip")
				file := filepath.Join(cache, name)
				all = append(all, download{claim: fmt.Sprintf("%s %x", name, proof), files: []string{file}, copy: func(c copier) error {
					sum := sha512.New()
					if _, err := fsutil.Hash(file, sum); err == nil && sums[fmt.Sprintf("%x", sum.Sum(nil))] {
						return c.copy(file, name)
					}
					return nil
				}})
			}
			return location
		})
	}
	return all
}
