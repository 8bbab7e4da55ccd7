package toolchain

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/platform"
	"agentflow/internal/base/ui"
)

func (o Options) node(ctx context.Context) (Setup, error) {
	h, p := o.host(), o.project()
	s := Setup{
		Programs: append([]string{"node"}, h.installed(p.nodeManager().name)...),
		Borrow:   o.dependencies(func(rel string) bool { return filepath.Base(rel) == "node_modules" }),
		Scratch:  p.withoutTracked(p.nodeOutput()),
		warmup:   o.nodeWarmup,
	}
	s.BeforeChecks = p.nodeBeforeChecks(slices.Concat(s.Borrow, o.sharedNodeModules()))
	env := []string{
		"npm_config_update_notifier=false", "npm_config_audit=false", "npm_config_fund=false", "COREPACK_ENABLE_NETWORK=0",
		"COREPACK_ENABLE_AUTO_PIN=0", "COREPACK_DEFAULT_TO_LATEST=0",
	}
	// Corepack keeps yarn and pnpm themselves here.
	corepack := corepackHome()
	s.Read = h.shown(corepack+"/v1", corepack+"/lastKnownGood.json")
	if len(s.Read) > 0 {
		env = append(env, "COREPACK_HOME="+corepack)
	}
	if o.Downloads {
		sources, err := o.npmSources(ctx, &s)
		if err != nil {
			return s, hostsUnknown("node", err, "correct what `npm config list` prints")
		}
		env = append(env, sources...)
		if !p.has("node_modules") {
			s.Scratch = append(s.Scratch, "node_modules")
		}
	} else {
		sources, dir := o.npmSettings()
		env = append(append(env, sources...), "npm_config_offline=true")
		if shown := h.shown(dir + "/_cacache"); len(shown) > 0 {
			s.downloads = npmStore(shown[0]).downloads
		}
	}
	s.Env = func(d Dirs) []string {
		return append(slices.Clip(env), "npm_config_cache="+cmp.Or(d.Packages, d.Cache+"/npm"), "npm_config_logs_dir="+d.Cache+"/npm/_logs")
	}
	return s, nil
}

// sharedNodeModules returns the node_modules folders above the workspace that checks can write, as relative paths.
func (o Options) sharedNodeModules() (folders []string) {
	for up, dir := range o.project().upToRepository() {
		if up > 0 && platform.OS == "linux" && fsutil.WithinAny(o.Reads, dir+"/node_modules") {
			folders = append(folders, strings.Repeat("../", up)+"node_modules")
		}
	}
	return folders
}

// nodeBeforeChecks returns a script that removes the caches which the user's tools have left in
// these node_modules folders. Many of them, such as those of tsc and ESLint, trust a file's time.
func (p project) nodeBeforeChecks(folders []string) (script string) {
	for _, folder := range folders {
		for _, d := range listing(p.abs(folder)) {
			if matchesAny([]string{".cache", ".tmp", ".vite*", "*.tsbuildinfo"}, d.Name()) {
				script += "rm -rf -- " + ui.Word(folder+"/"+d.Name()) + "\n"
			}
		}
	}
	return script
}

// nodeOutput returns the usual output folders that the project ignores and seems to use.
// Being ignored is not enough, because a stock .gitignore names them all.
func (p project) nodeOutput() (out []string) {
	manifest := text(p.abs("package.json"))
	for _, folder := range [][2]string{
		{"coverage", "coverage"}, {".nyc_output", `"nyc`}, {"dist", "dist/"}, {".next", `"next"`},
	} {
		name, sign := folder[0], folder[1]
		if (p.folder(name) || !p.has(name) && strings.Contains(manifest, sign)) && p.ignored(name) {
			out = append(out, name)
		}
	}
	return out
}

func registryKey(key string) bool {
	return key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
}

// npmSettings returns the variables that name the operator's registries, and the folder of npm's
// cache. Without downloads it leaves out an address whose path may hold a token.
func (o Options) npmSettings() (env []string, dir string) {
	variable := func(key string) string {
		return cmp.Or(os.Getenv("npm_config_"+key), os.Getenv("NPM_CONFIG_"+strings.ToUpper(key)))
	}
	config := o.host().userSettings(cmp.Or(variable("userconfig"), inHome(".npmrc")))
	config["registry"] = cmp.Or(variable("registry"), config["registry"])
	dir = cmp.Or(variable("cache"), config["cache"], "~/.npm")
	if rel, ok := strings.CutPrefix(strings.Replace(dir, "${HOME}", "~", 1), "~/"); ok {
		dir = inHome(rel)
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if !registryKey(key) || config[key] == "" {
			continue
		}
		if r, err := parseRegistry(config[key]); err == nil && (o.Downloads || !r.secretPath) {
			env = append(env, "npm_config_"+key+"="+r.url)
		}
	}
	return env, dir
}

// npmSources allows the operator's registries, and returns the variables that name them.
func (o Options) npmSources(ctx context.Context, s *Setup) (env []string, err error) {
	quiet := []string{"npm_config_update_notifier=false", "npm_config_logs_max=0", "npm_config_logs_dir=" + os.DevNull}
	out, err := o.host().ask(ctx, quiet, "npm", "config", "list", "--json")
	if err != nil {
		return nil, err
	}
	var config map[string]any
	if err := json.Unmarshal(out, &config); err != nil {
		return nil, err
	}
	// npm leaves out an address that holds credentials.
	saved, _ := o.npmSettings()
	for _, entry := range saved {
		key, address, _ := strings.Cut(strings.TrimPrefix(entry, "npm_config_"), "=")
		config[key] = cmp.Or(config[key], any(address))
	}
	config["registry"] = cmp.Or(config["registry"], "")
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if address, ok := config[key].(string); ok && registryKey(key) {
			if address, err = s.allow(address); err != nil {
				return nil, err
			}
			env = append(env, "npm_config_"+key+"="+address)
		}
	}
	return env, nil
}
