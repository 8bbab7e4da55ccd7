package toolchain

import (
	"crypto/sha512"
	"fmt"
	"os"
	"strings"
	"testing"
)

// filesCopied returns the files in the copy of a preset's packages.
func filesCopied(t *testing.T, name string, o Options) []string {
	t.Helper()
	dir, err := resolve(t, name, o).Packages(t.TempDir(), o.Workspace)
	check(t, err)
	if dir == "" {
		return nil
	}
	return projectFiles(dir)
}

func TestAYarnArchiveNeedsItsChecksum(t *testing.T) {
	home, o := newUser(t)
	fill(t, home, ".yarn/berry/cache/corp.zip", "private")
	fill(t, o.Workspace, ".pnp.cjs", `"packageLocation": "../cache/corp.zip/node_modules/corp/",`, "yarn.lock", "  checksum: 10c0/00\n")
	same(t, "a guess", filesCopied(t, "yarn", o))
	fill(t, o.Workspace, "yarn.lock", fmt.Sprintf("  checksum: 10c0/%x\r\n", sha512.Sum512([]byte("private"))))
	same(t, "the checksum", filesCopied(t, "yarn", o), "corp.zip")
}

func TestPnpLocationsLeadToTheSameArchivesFromACopy(t *testing.T) {
	for location, want := range map[string]string{
		"./":                               "./",
		"./.yarn/unplugged/a/":             "./.yarn/unplugged/a/",
		"../.yarn/a.zip/a/":                "../../../me/.yarn/a.zip/a/",
		"./.yarn/__virtual__/a-1/2/a.zip/": "./.yarn/__virtual__/a-1/4/me/a.zip/",
		"./.yarn/__virtual__/a-1/1/lib/":   "./.yarn/__virtual__/a-1/1/lib/",
	} {
		same(t, location, []string{relocatePnp(`"packageLocation": "`+location+`",`, "/me/app", "/state/trees/t")}, `"packageLocation": "`+want+`",`)
	}
}

func TestPnpmsOwnCopyOfThePinnedVersionComesFirst(t *testing.T) {
	for _, dir := range []string{".tools/pnpm/9.1.0", ".tools/@pnpm+exe/9.1.0", "store/v11/links/@/pnpm/9.1.0/ab"} {
		home, o := newUser(t)
		t.Setenv("PNPM_HOME", home+"/pnpm")
		fill(t, home+"/pnpm", dir+"/bin/pnpm", "")
		fill(t, o.Workspace, "package.json", `{"packageManager":"pnpm@9.1.0+sha512.00"}`)
		o.Path = home + "/none"
		s := resolve(t, "pnpm", o)
		same(t, dir, append(s.Path, s.Read...), home+"/pnpm/"+dir+"/bin", home+"/pnpm/"+dir)
	}
}

func TestOnlyMavensPublicArtifactsAreCopied(t *testing.T) {
	home, o := newUser(t)
	fill(t, o.Workspace, "pom.xml", "")
	for name, origin := range map[string]string{"public": "central", "corp": "nexus", "installed": ""} {
		fill(t, home+"/.m2/repository/"+name, "a.jar", "", "_remote.repositories", "#note\r\na.jar>"+origin+"=\r\n")
	}
	has := func(what string, want ...string) {
		t.Helper()
		got := strings.Join(filesCopied(t, "java", o), " ")
		for _, name := range want {
			got = strings.Replace(got, "maven/"+name+"/a.jar", "+", 1)
		}
		same(t, what, []string{strings.ReplaceAll(got, " ", "")}, strings.Repeat("+", len(want)))
	}
	has("by default", "public")
	same(t, "requests", []string{fmt.Sprint(resolve(t, "java", o).Requests)}, "[]")
	o.Reads = []string{home + "/.m2/repository/installed"}
	has("with a read path", "public", "installed")

	o.Reads = nil
	for _, server := range []string{
		"<mirror><id>nexus</id><mirrorOf>*</mirrorOf><url>https://me:hunter2@a.test</url></mirror>",
		"<repository><id>central</id><url>https://a.test/hunter2</url></repository>",
	} {
		fill(t, home, ".m2/settings.xml", "<!-- <mirror><id>x</id><mirrorOf>*</mirrorOf></mirror> -->"+server)
		s := resolve(t, "java", o)
		same(t, server, []string{fmt.Sprint(s.Requests)}, "[{read "+home+"/.m2/repository}]")
		if config := s.Home[".m2/settings.xml"]; strings.Contains(config, "hunter2") || !strings.Contains(config, "<offline>true") {
			t.Error(config)
		}
	}
}

func TestEachJavaModulesOutputIsScratch(t *testing.T) {
	_, o := newUser(t)
	fill(t, o.Workspace, "settings.gradle", "include(':a',\n 'b:c', '..')", "a/src/A.java", "", "b/c/x", "", "build/release.sh", "",
		"m/pom.xml", "", "m/target/classes/A.class", "", "m/src/test/sample/pom.xml", "")
	same(t, "scratch", resolve(t, "java", o).Scratch, ".gradle", ".kotlin", "a/build", "b/c/build", "m/target")
}

func TestAJavaHomeThatAWorkerSpoiled(t *testing.T) {
	outside, layout := t.TempDir(), homeLayout{map[string]string{"d/file": "ours"}, map[string]string{"link": "/a"}}
	for _, left := range [][]string{nil, {"tool", "-> " + outside}, {"tool/home", "-> " + outside}, {"tool/home/d", "a file", "tool/home/link/x", ""}} {
		cache := t.TempDir()
		fill(t, cache, left...)
		check(t, layout.create(cache, "tool/home"))
		target, _ := os.Readlink(cache + "/tool/home/link")
		same(t, fmt.Sprint(left), append(entries(outside, "*"), text(cache+"/tool/home/d/file"), target), "ours", "/a")
	}
}

func TestEditableInstallsAreRedirected(t *testing.T) {
	_, o := newUser(t)
	at, dir := o.Workspace, t.TempDir()
	fill(t, at, "code/__init__.py", "", "one.py", "", "lib/two/__init__.py", "")
	fill(t, at+"/.venv/lib/python3.12/site-packages", "flit.pth", at+"/src\r\n/elsewhere\nimport x\n",
		"__editable___app_finder.py", "MAPPING: dict[str, str] = {'app': '"+at+"/code', 'app.sub': '"+at+"/code/sub', 'one': '"+at+"/one'}",
		"_editable_impl_two.py", "F.map_module('two', '"+at+"/lib/two/__init__.py')")
	env, err := o.project().redirectImports(at+"/.venv", "/copy", dir)
	check(t, err)
	for _, link := range entries(dir, "*") {
		target, _ := os.Readlink(link)
		env = append(env, strings.TrimPrefix(link, dir)+" "+target)
	}
	same(t, "redirects", env, "PYTHONPATH=/copy/src:"+dir, "/app /copy/code", "/one.py /copy/one.py", "/two /copy/lib/two")
}

func FuzzBuildFiles(f *testing.F) {
	f.Add(`"packageLocation": "./a/__virtual__/b/9/c.zip/" <a><!-- --></a> include ':a', '..'`)
	f.Fuzz(func(t *testing.T, content string) {
		if eachPnpLocation(content, func(location string) string { return location }) != content {
			t.Error("the map changed")
		}
		_, _, _ = relocatePnp(content, "/a", "/b/c"), xmlElements(content, "a"), yamlSettings(content)
		for _, dir := range gradleModules(content) {
			if strings.HasPrefix(dir+"/", "../") || strings.HasPrefix(dir, "/") {
				t.Errorf("a module at %q", dir)
			}
		}
	})
}
