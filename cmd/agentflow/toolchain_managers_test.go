//go:build integration

package main

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// pinned returns the folder of a package manager that tools/managers pins.
func pinned(t *testing.T, name string) string {
	dir := testenv.ModuleRoot() + "/.tools/managers/node_modules/" + name
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("%v: run `make tool-managers`", err)
	}
	return dir
}

// putFirst puts a folder first on the developer's PATH.
func (d developer) putFirst(dir string) {
	i := slices.IndexFunc(d.env, func(variable string) bool { return strings.HasPrefix(variable, "PATH=") })
	d.env[i] = "PATH=" + dir + ":" + d.env[i][len("PATH="):]
}

// installs links a program into a folder on the developer's PATH.
func (d developer) installs(name, file string) {
	check(d.t, os.MkdirAll(d.root+"/installed", 0o755))
	check(d.t, os.Symlink(file, d.root+"/installed/"+name))
	d.putFirst(d.root + "/installed")
}

// publishPackage packs a folder as version of name, and returns the tarball's checksum. fields go into its description.
func (d developer) publishPackage(dir, name, version, fields string) [sha512.Size]byte {
	file := fmt.Sprintf("files/%s-%s.tgz", name, version)
	d.shell(fmt.Sprintf(`mkdir -p ../registry/files ../packing; rm -f ../packing/package; ln -s "$(cd %q; pwd)" ../packing/package
		tar -C ../packing -chf - package | gzip -1 >../registry/%s`, dir, file))
	sum := sha512.Sum512([]byte(d.read("../registry/" + file)))
	d.publish(name, fmt.Sprintf(`{"name":%[1]q,"dist-tags":{"latest":%[2]q},"time":{%[2]q:"2020-01-01T00:00:00Z"},"versions":{%[2]q:{"name":%[1]q,"version":%[2]q,%[3]s`+
		`"dist":{"tarball":"%[4]s/%[5]s","integrity":"sha512-%[6]s"}}}}`, name, version, fields, d.registry.URL, file, base64.StdEncoding.EncodeToString(sum[:])))
	return sum
}

// managedDeveloper has a monorepo whose test runs through a dependency's program, and fails until 41 becomes 42.
func managedDeveloper(t *testing.T, preset, lib string) developer {
	d := newDeveloper(t, preset,
		"package.json", `{"name":"app","private":true,"workspaces":["lib"],"scripts":{"test":"dep"},"dependencies":{"dep":"1.0.0","peer":"1.0.0","lib":"`+lib+`"}}`,
		".gitignore", "node_modules\n.pnp.*\n.yarn\n", "lib/package.json", `{"name":"lib","version":"1.0.0"}`, "lib/index.js", "module.exports = 41\n",
		"test.js", "console.log('with', process.env.npm_config_user_agent); require('assert').equal(require('dep')(require('lib')), 42)\n",
		"../dep/package.json", `{"name":"dep","version":"1.0.0","bin":{"dep":"run.js"},"peerDependencies":{"peer":"*"}}`,
		"../dep/index.js", "module.exports = require('peer')\n", "../dep/run.js", "#!/usr/bin/env node\nrequire(process.cwd() + '/test.js')\n",
		"../peer/package.json", `{"name":"peer","version":"1.0.0"}`, "../peer/index.js", "module.exports = n => n\n")
	d.publishPackage("../dep", "dep", "1.0.0", `"bin":{"dep":"run.js"},"peerDependencies":{"peer":"*"},`)
	d.publishPackage("../peer", "peer", "1.0.0", "")
	d.env = append(d.env, "COREPACK_NPM_REGISTRY="+d.registry.URL, "COREPACK_DEFAULT_TO_LATEST=0", "COREPACK_ENABLE_DOWNLOAD_PROMPT=0")
	return d
}

func (d developer) pin(manager string) {
	d.write("package.json", strings.Replace(d.read("package.json"), "{", `{"packageManager":"`+manager+`",`, 1))
}

// closesATask lets init write the manifest, and a worker change 41 to 42 in source and then run build.
// The task must close with that change alone, and without a request to the registry.
func (d developer) closesATask(source, build string) *call {
	d.t.Helper()
	d.unplugged.Store(true)
	if !d.has("agentflow.yaml") {
		d.start("init").exits(0)
	}
	want(d.t, "the manifest names the preset", strings.Contains(d.read("agentflow.yaml"), d.preset), true)
	d.withTasks(true, "t-1")
	c := d.launchBare(fmt.Sprintf(`sed s/41/42/ %[1]s >"$TMPDIR/new"; cat "$TMPDIR/new" >%[1]s; `, source)+build, "t-1").exits(0)
	want(d.t, "checks", len(c.result().Checks), 1)
	want(d.t, "the task", d.task("t-1").Status, "closed")
	want(d.t, "committed", d.git("diff", "--name-only", "main", "agentflow/t-1"), source)
	want(d.t, "requests to the registry", d.asked.Load(), 0)
	return c
}

func pnpmDeveloper(t *testing.T) developer {
	d := managedDeveloper(t, "pnpm", "workspace:*")
	d.write("pnpm-workspace.yaml", "packages: [lib]\nverifyDepsBeforeRun: error\n")
	return d
}

func TestPnpmDoesNotInstallAgainInAWorktree(t *testing.T) {
	d := pnpmDeveloper(t)
	d.installs("pnpm", pinned(t, "pnpm10")+"/bin/pnpm.cjs")
	d.shell("pnpm install")
	d.closesATask("lib/index.js", "pnpm test; if test -e "+d.root+"/home/.local/share/pnpm/store; then exit 8; fi; "+
		"if env -u pnpm_config_verify_deps_before_run -u npm_config_verify_deps_before_run pnpm test; then exit 9; fi").await("VERIFY_DEPS_BEFORE_RUN")
}

func TestPnpmSwitchesToThePinnedVersion(t *testing.T) {
	d := pnpmDeveloper(t)
	d.installs("pnpm", pinned(t, "pnpm10")+"/bin/pnpm.cjs")
	d.publishPackage(pinned(t, "pnpm9"), "pnpm", "9.15.9", `"bin":{"pnpm":"bin/pnpm.cjs"},`)
	d.pin("pnpm@9.15.9")
	d.write("agentflow.yaml", "toolchains: [pnpm]\nwrite: [lib]\nchecks: [pnpm test]\n")
	d.launchBare("true").exits(125).await("run `pnpm install`")
	d.shell("pnpm install")
	d.closesATask("lib/index.js", "").await("with pnpm/9.15.9")
}

func TestPnpmThroughCorepack(t *testing.T) {
	d := pnpmDeveloper(t)
	d.installs("pnpm", pinned(t, "corepack")+"/dist/pnpm.js")
	d.installs("corepack", pinned(t, "corepack")+"/dist/corepack.js")
	d.pin(fmt.Sprintf("pnpm@9.15.9+sha512.%x", d.publishPackage(pinned(t, "pnpm9"), "pnpm", "9.15.9", "")))
	d.shell("cd ../registry; rm pnpm; mkdir -p pnpm/-; mv files/pnpm-* pnpm/-")
	d.publish("pnpm/9.15.9", `{"dist":{"tarball":"`+d.registry.URL+`/pnpm/-/pnpm-9.15.9.tgz"}}`)
	d.write("agentflow.yaml", "toolchains: [pnpm]\nwrite: [lib]\nchecks: [pnpm test]\n")
	d.launchBare("true").exits(125).await("run `corepack install`")
	d.shell("corepack install; pnpm install")
	d.closesATask("lib/index.js", "").await("with pnpm/9.15.9")
}

func TestYarnClassic(t *testing.T) {
	d := managedDeveloper(t, "yarn", "1.0.0")
	d.installs("yarn", pinned(t, "yarn1")+"/bin/yarn.js")
	// As root, Yarn takes a folder in /usr/local for the home.
	d.env = append(d.env, "YARN_CACHE_FOLDER="+d.root+"/home/yarn", "YARN_DISABLE_SELF_UPDATE_CHECK=true", "FAKEROOTKEY=1")
	d.shell("yarn install --registry " + d.registry.URL)
	d.closesATask("lib/index.js", "").await("with yarn/1.22")
}

func TestYarnBerry(t *testing.T) {
	for name, settings := range map[string]string{"node_modules": "nodeLinker: node-modules\n", "PnP": "", "PnP with its own cache": "enableGlobalCache: false\n"} {
		t.Run(name, func(t *testing.T) {
			d := managedDeveloper(t, "yarn", "workspace:*")
			d.installs("yarn", pinned(t, "yarn4")+"/bin/yarn.js")
			d.write("../home/.yarnrc.yml", "enableTelemetry: false\nunsafeHttpWhitelist: [127.0.0.1]\nnpmRegistryServer: "+d.registry.URL+"\n")
			d.write(".yarnrc.yml", settings)
			d.shell("yarn install")
			other := d.root + "/home/.yarn/berry/cache/other-npm-1.0.0-0-10c0.zip"
			check(t, os.WriteFile(other, nil, 0o644))
			d.closesATask("lib/index.js", "yarn test; ! cat "+other).await("with yarn/4.")
			if name == "PnP" {
				d.launchBare("echo 'module.exports = 42' >lib/index.js; yarn test; ! cat " + other).exits(0)
			}
		})
	}
}

func TestUvRunsTheWorktreesCode(t *testing.T) {
	testenv.Tool(t, "uv")
	d := newDeveloper(t, "uv", ".gitignore", ".venv\n__pycache__\n",
		"pyproject.toml", "[project]\nname = 'app'\nversion = '1'\n[project.scripts]\nanswer = 'app:main'\n"+
			"[build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'\n",
		"src/app/__init__.py", "ANSWER = 41\ndef main(): print('the answer is', ANSWER)\n", "tests/test_app.py", "import app\ndef test(): assert app.ANSWER == 42\n",
		"agentflow.yaml", "toolchains: [uv]\nwrite: [src]\nchecks: ['cd tests; uv run python -m pytest -q']\n")
	d.env = append(d.env, "UV_OFFLINE=1", "UV_PYTHON_DOWNLOADS=never")
	d.launchBare("true").exits(125).await("run `uv sync`")
	d.shell("uv venv --system-site-packages --python /usr/bin/python3; uv sync")
	d.closesATask("src/app/__init__.py", "uv run answer; cd /; env -i \"$VIRTUAL_ENV/bin/answer\" | grep 42").await("the answer is 42")
}

func TestAnImportHookFindsTheWorktreesCode(t *testing.T) {
	d := newDeveloper(t, "python", ".gitignore", ".venv\n__pycache__\n*.egg-info\n", ".env", "KEY=hunter2\n", "code/__init__.py", "ANSWER = 41\n", "tests/t.py", "import app\nassert app.ANSWER == 42\n",
		"setup.py", "import setuptools\nsetuptools.setup(name='app', packages=['app'], package_dir={'app': 'code'})\n",
		"agentflow.yaml", "toolchains: [python]\nwrite: [code]\nchecks: ['cd tests; python t.py']\n")
	d.write(".gitignore", d.read(".gitignore")+".env\nnotes\n")
	d.write("notes", "the checkout's own")
	d.shell(`/usr/bin/python3 -m venv --system-site-packages .venv; .venv/bin/pip install --no-index --no-build-isolation --use-pep517 -e .
		ls .venv/lib/*/site-packages/__editable__*finder.py`)
	// The checkout's path leads to the worktree, and to nothing else.
	d.closesATask("code/__init__.py", fmt.Sprintf("cd tests; python t.py; if cat %[1]s/.env || cat %[1]s/notes || touch %[1]s/tests/new; then exit 9; fi", d.dir))
	want(t, "the checkout's code", d.read("code/__init__.py"), "ANSWER = 41\n")
}

func TestPnpmDownloadsIntoItsOwnStore(t *testing.T) {
	d := pnpmDeveloper(t)
	d.installs("pnpm", pinned(t, "pnpm10")+"/bin/pnpm.cjs")
	d.shell("pnpm install")
	before := d.stamps("node_modules", "../home/.local/share/pnpm")
	d.write("agentflow.yaml", "toolchains: [pnpm]\npackages: [pnpm]\n")
	d.start("trust", "--yes").exits(0)
	d.launchBare(`test "$npm_config_registry" = ` + d.registry.URL + `/; test "$pnpm_config_registry" = "$npm_config_registry"; pnpm install --frozen-lockfile`).exits(0).await("downloaded 2")
	want(t, "the user's files are unchanged", d.stamps("node_modules", "../home/.local/share/pnpm") == before, true)
}
