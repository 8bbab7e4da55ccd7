//go:build integration

package main

import (
	"os"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// installVersions installs made-up versions of Node, which print their number, in a folder of HOME.
func (d developer) installVersions(dir string, versions ...string) {
	for _, version := range versions {
		prefix := "../home/" + dir + "/" + version
		d.write(prefix+"/lib/node_modules/npm/package.json", "{}")
		d.write("../main.c", `int puts(const char *); int main(void) { return puts("node `+version+`") < 0; }`)
		d.shell("mkdir " + prefix + "/bin; cc -o " + prefix + "/bin/node ../main.c")
	}
}

// givesVersion requires that a script finds this version of Node both outside and inside.
func (d developer) givesVersion(version string) {
	d.t.Helper()
	script := `test "$(node --version)" = "node ` + version + `"`
	d.shell(script)
	d.launchBare(script).exits(0)
}

func TestMiseGivesTheSameVersionInside(t *testing.T) {
	testenv.Tool(t, "mise")
	d := newDeveloper(t, "", "../home/.config/mise/config.toml", "[tools]\nnode = '1'\n")
	d.env = append(d.env, "MISE_OFFLINE=1", "MISE_AUTO_INSTALL=0", "MISE_TRUSTED_CONFIG_PATHS="+d.root)
	d.installVersions(".local/share/mise/installs/node", "1.2.0", "1.10.0", "2.0.0", "3.0.0")
	d.shell("mise reshim")
	d.putFirst(d.root + "/home/.local/share/mise/shims")
	d.givesVersion("1.10.0")
	d.write("../.tool-versions", "nodejs 2\n")
	d.givesVersion("2.0.0")
	d.write(".nvmrc", "v1.2.0\n")
	d.write("mise.toml", "[settings]\nidiomatic_version_file_enable_tools = ['node']\n")
	d.givesVersion("1.2.0")

	// mise would run this command, which a worker may have written.
	d.write("mise.toml", "[tools]\nnode = { version = '3' }\n[env]\nA = \"{{ exec(command='touch "+d.root+"/ran') }}\"\n")
	d.launchBare("node --version").exits(0).await("node 3.0.0")
	want(t, "agentflow ran the project's command", d.has("../ran"), false)
	d.givesVersion("3.0.0")
	want(t, "mise runs it", d.has("../ran"), true)

	d.write("mise.toml", "[tools]\nnode = '4'\n")
	want(t, "not installed", codes(d.launchBare("node --version").exits(125).result()), "tool-version-unknown")
	d.launchBare("true").exits(0)
	d.env = append(d.env, "MISE_NODE_VERSION=2")
	d.givesVersion("2.0.0")
}

func TestNvmGivesTheSameVersionInside(t *testing.T) {
	d := newDeveloper(t, "")
	d.installVersions(".nvm/versions/node", "v1", "v2")
	bin := d.root + "/home/.nvm/versions/node/v1/bin"
	d.putFirst(bin) // As `nvm use` does.
	d.givesVersion("v1")
	d.launchBare("! test -e " + bin + "/../../v2").exits(0)

	// The system has a program of this name too.
	check(t, os.WriteFile(bin+"/tar", []byte("#!/bin/sh\necho my own\n"), 0o755))
	d.launchBare("tar --version").exits(125).await("to requires")
	d.write("agentflow.yaml", "requires: [tar]\n")
	d.start("trust", "--yes").exits(0)
	d.launchBare("tar --version").exits(0).await("my own")
}
