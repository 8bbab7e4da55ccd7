package toolchain

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/platform"
)

// pnpm sets up what pnpm needs beyond Node. The operator's store holds every project's packages,
// so it is never shown: the project's own are in node_modules.
func (o Options) pnpm(ctx context.Context) (Setup, error) {
	s := Setup{Programs: []string{"pnpm"}}
	// pnpm records the project's path and the store's, and would install again where they differ.
	env := pnpmSettings("verify_deps_before_run=false", "update_notifier=false")
	if m := o.project().nodeManager(); m.name == "pnpm" && m.version != "" {
		found, err := o.pinnedPnpm(&s, m)
		if err != nil {
			return s, err
		}
		if found {
			env = append(env, "pnpm_config_pm_on_fail=ignore") // The version is right, so pnpm need not ask a registry.
		}
	}
	if o.Downloads {
		// From version 11, pnpm ignores the variable that the node preset sets.
		registry, err := o.npmRegistry(ctx, &Setup{})
		if err != nil {
			return s, hostsUnknown("pnpm", err, "correct what `npm config list` prints")
		}
		env = append(env, "pnpm_config_registry="+registry)
	}
	s.Env = func(d Dirs) []string {
		if !o.Downloads {
			return append(slices.Clip(env), "pnpm_config_offline=true")
		}
		// With another store, pnpm replaces node_modules. It asks first unless ci is set, which would also freeze the lock file.
		return slices.Concat(env, pnpmSettings("store_dir="+d.Cache+"/pnpm/store", "cache_dir="+d.Cache+"/pnpm/cache", "ci=true", "frozen_lockfile=false"))
	}
	return s, nil
}

// pnpmSettings spells each NAME=value as pnpm 10 reads it, and as later versions do.
func pnpmSettings(settings ...string) (env []string) {
	for _, setting := range settings {
		env = append(env, "npm_config_"+setting, "pnpm_config_"+setting)
	}
	return env
}

// pinnedPnpm makes the version that the project pins the one that runs, and reports whether it is.
// From version 10, pnpm hands over to a copy of the pinned version in its own home. That home
// also holds the store, so the copy goes first on PATH and the rest stays hidden.
func (o Options) pinnedPnpm(s *Setup, m nodeManager) (found bool, err error) {
	name, version := o.host().packageOf("pnpm")
	switch major, _, _ := strings.Cut(version, "."); {
	case name == "corepack":
		return true, o.host().checkCorepack(m)
	case version == m.version:
		return true, nil
	case len(major) == 1, o.keepsOwnPnpm(m):
		return false, nil
	}
	for _, dir := range o.host().shown(pnpmCopies(m.version)...) {
		if len(o.host().shown(dir+"/bin/pnpm")) > 0 {
			s.Path, s.Read = []string{dir + "/bin"}, []string{dir}
			return true, nil
		}
	}
	if version == "" || o.Downloads {
		return false, nil
	}
	return false, unusable("package.json pins pnpm "+m.version+", which your pnpm "+version+" has not downloaded",
		"run `pnpm install` in the project")
}

// keepsOwnPnpm reports whether a setting tells pnpm not to hand over to the pinned version.
func (o Options) keepsOwnPnpm(m nodeManager) bool {
	const key = "manage-package-manager-versions"
	workspace := yamlSettings(text(m.root + "/pnpm-workspace.yaml"))
	return slices.Contains([]string{
		os.Getenv("npm_config_manage_package_manager_versions"), settings(text(m.root + "/.npmrc"))[key],
		o.host().userSettings(inHome(".npmrc"))[key], workspace["managePackageManagerVersions"],
	}, "false") || slices.Contains([]string{"ignore", "warn"}, cmp.Or(os.Getenv("pnpm_config_pm_on_fail"), workspace["pmOnFail"]))
}

// pnpmCopies returns the folders in which pnpm may have put a version of itself.
func pnpmCopies(version string) (dirs []string) {
	home := inHome(".local/share/pnpm")
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		home = data + "/pnpm"
	} else if platform.OS == "darwin" {
		home = inHome("Library/pnpm")
	}
	home = cmp.Or(os.Getenv("PNPM_HOME"), home)
	for _, tool := range entries(home+"/.tools", "*pnpm*") { // pnpm 10
		dirs = append(dirs, filepath.Join(tool, version))
	}
	for _, store := range slices.Concat(entries(home+"/package-manager-store", "v*"), entries(home+"/store", "v*")) {
		dirs = slices.Concat(dirs, entries(store+"/links/@/pnpm/"+version, "*"), entries(store+"/links/@pnpm/exe/"+version, "*"))
	}
	return dirs
}
