//go:build integration

package fetch

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/testkit/npmtest"
	"agentflow/internal/testkit/testenv"
)

const script = "#!/usr/bin/env node\r\nconsole.log('$Id$')\r\n"

// npmRegistry is the user's registry. Their other settings would spoil an install.
func npmRegistry(t *testing.T) *npmtest.Registry {
	testenv.Tool(t, "npm")
	r := npmtest.Start(t)
	t.Setenv("HOME", write(t, t.TempDir(), ".npmrc", "registry="+r.URL+"\nfetch-retries=0\nignore-scripts=false\npackage-lock=false\ninstall-strategy=nested\nomit=optional\n"))
	return r
}

func publish(r *npmtest.Registry, name, fields string, files ...string) string {
	all := map[string]string{"package.json": fmt.Sprintf(`{"name":%q,"version":"1.0.0"%s}`, name, fields), "dist/main.js": script}
	for i := 0; i < len(files); i += 2 {
		all[files[i]] = files[i+1]
	}
	return r.Publish(all)
}

// cloned commits an asset in a project that ignores and converts what it can,
// and returns its folder in a fresh clone.
func cloned(t *testing.T, got *Fetched) string {
	t.Helper()
	project, clone := write(t, t.TempDir(), ".gitignore", "node_modules/\ndist\n*.json\n.*\n!.git*\n", ".gitattributes", "* text eol=crlf ident\n"), t.TempDir()
	must(t, got.Tree.Write(project+"/server"))
	commit(t, project)
	testenv.Git(t, clone, "-c", "core.autocrlf=true", "clone", "-q", project, ".")
	return clone + "/server"
}

func TestNpmGivesARealServerThatSurvivesGit(t *testing.T) {
	r := npmRegistry(t)
	spec, served := r.PublishFilesystem(), write(t, t.TempDir(), "note.txt", "served text")
	got := fetch(t, spec, Options{Args: []string{served}})
	version, integrity, _ := strings.Cut(got.Revision, " ")
	want(t, "origin", got.Name+" "+got.Source+"@"+version, "server-filesystem "+spec)
	want(t, "integrity", strings.HasPrefix(integrity, "sha512-"), true)
	want(t, "the lock file names the registry", strings.Contains(string(got.Tree.Find("package-lock.json").Data), r.URL), false)
	dir := cloned(t, got)
	want(t, "a clone's digest", digestOf(t, dir), got.Tree.Digest())

	var config struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
		}
	}
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(string(got.Tree.Find(".mcp.json").Data), "${CLAUDE_PLUGIN_ROOT}", dir)), &config))
	server := exec.CommandContext(t.Context(), config.MCPServers[got.Name].Command, config.MCPServers[got.Name].Args...)
	in, err := server.StdinPipe()
	must(t, err)
	out, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	answers := bufio.NewReader(out)
	ask := func(method, params string) string {
		_, err := io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+"}\n")
		must(t, err)
		answer, err := answers.ReadString('\n')
		must(t, err)
		return answer
	}
	ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	if answer := ask("tools/call", `{"name":"read_text_file","arguments":{"path":"`+served+`/note.txt"}}`); !strings.Contains(answer, "served text") {
		t.Error(answer)
	}
	must(t, in.Close())
	must(t, server.Wait())
}

func TestNpmRunsNoScriptAndIsRepeatable(t *testing.T) {
	r, marks := npmRegistry(t), t.TempDir()
	publish(r, "helper", `,"scripts":{"postinstall":"touch `+marks+`/ran"}`,
		".npmignore", "", ".gitignore", "dist\n", "dist/.gitignore", "*\n", ".gitattributes", "* text ident\n")
	publish(r, "@acme/mcp", `,"bin":{"a":"./dist/main.js","b":"dist/main.js"},"optionalDependencies":{"helper":"^1"}`)
	var said []string
	got := fetch(t, "npm:@acme/mcp@1.0.0", Options{Progress: func(text string) { said = append(said, text) }})
	want(t, "name", got.Name, "acme-mcp")
	want(t, "progress", said[0], "resolving @acme/mcp@1.0.0")
	want(t, "the last note", got.Notes[len(got.Notes)-1], "node_modules/helper has an install script, which was not run")
	want(t, "a clone's digest", digestOf(t, cloned(t, got)), got.Tree.Digest())
	want(t, "a second fetch", fetch(t, "npm:@acme/mcp@1.0.0", Options{}).Tree.Digest(), got.Tree.Digest())
	for _, dir := range []string{marks, os.Getenv("HOME") + "/.npm"} {
		left, _ := os.ReadDir(dir)
		want(t, "files in "+dir, len(left), 0)
	}
	plain := exec.Command("npm", "install", "--no-audit", "--foreground-scripts", "--prefix", write(t, t.TempDir(), "package.json", `{"allowScripts":{"helper":true}}`), "helper@1.0.0")
	out, err := plain.CombinedOutput()
	if _, missing := os.Stat(marks + "/ran"); err != nil || missing != nil {
		t.Errorf("a plain install should run the script: %v\n%s", err, out)
	}
}

func TestNpmNeedsAnExactVersion(t *testing.T) {
	for _, version := range []string{"", "@", "@latest", "@^1.0.0", "@1", "@1.0.x", "@1.0.0 || 2.0.0", "@github:a/b"} {
		refused(t, "npm:@acme/tool"+version, Options{}, "source-floating", "npm:@acme/tool@VERSION")
	}
	for _, name := range []string{"", "--global", "../a", "a/b", "@../a", "a b"} {
		refused(t, "npm:"+name+"@1.0.0", Options{}, "source-invalid", "npm:NAME@VERSION")
	}
}

func TestNpmRefusals(t *testing.T) {
	r, repo := npmRegistry(t), t.TempDir()
	commit(t, repo, "package.json", `{"name":"dep","version":"1.0.0"}`)
	const bin = `,"bin":{"tool":"dist/main.js"}`
	tarball := publish(r, "dep", "")
	for name, c := range map[string][3]string{
		"from-git":    {bin + `,"dependencies":{"dep":"git+file://` + repo + `"}`, "source-floating", "not from a registry"},
		"from-url":    {bin + `,"dependencies":{"dep":"` + tarball + `"}`, "source-floating", "not from a registry"},
		"from-path":   {bin + `,"dependencies":{"dep":"file:` + repo + `"}`, "source-floating", "not from a registry"},
		"from-absent": {bin + `,"dependencies":{"absent":"1"}`, "source-unreachable", "404"},
		"library":     {"", "source-no-program", "declares no program"},
		"several":     {`,"bin":{"a":"dist/main.js","b":"run.sh"}`, "source-no-program", "a, b"},
		"shell":       {`,"bin":{"a":"dist/main.js","shell":"run.sh"}`, "source-no-program", "not a script for Node.js"},
		"unbuilt":     {`,"bin":{"a":"built.js"}`, "source-no-program", "lacks its program"},
	} {
		publish(r, name, c[0], "run.sh", "#!/bin/sh\n")
		refused(t, "npm:"+name+"@1.0.0", Options{}, c[1], c[2])
	}
	publish(r, "from-registry", bin+`,"dependencies":{"other":"npm:dep@1"}`)
	want(t, "an aliased dependency", fetch(t, "npm:from-registry@1.0.0", Options{}).Tree.Find("node_modules/other/dist/main.js") != nil, true)
	refused(t, "npm:from-registry@2.0.0", Options{}, "source-unreachable", "from-registry@2.0.0")

	workspace := write(t, t.TempDir(), "npm", "#!/bin/sh\n")
	t.Setenv("PATH", workspace)
	refused(t, "npm:from-registry@1.0.0", Options{Dir: workspace}, "npm-missing", "a worker could replace")
}
