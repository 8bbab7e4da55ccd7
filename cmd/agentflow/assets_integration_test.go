//go:build integration

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/assets"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/npmtest"
	"agentflow/internal/testkit/registrytest"
	"agentflow/internal/testkit/treetest"
)

func (p *project) review(name string) (r assets.Review) {
	p.t.Helper()
	check(p.t, json.Unmarshal([]byte(p.start("assets", "review", name, "--json").exits(0).stdout.String()), &r))
	return r
}

func (p *project) approve(name string, flags ...string) {
	p.t.Helper()
	p.start(append([]string{"assets", "approve", name, "--digest", string(p.review(name).Digest)}, flags...)...).exits(0)
}

// The whole life of a skill from Git, a plugin from a registry and a real MCP
// server from npm, with a real agent that uses all three.
func TestLifeOfAssets(t *testing.T) {
	eachAgent(t, func(t *testing.T, name string) {
		p := newProject(t, "agentflow.yaml", "provider: "+name+"\nwrite: out/\nchecks: test -s out/note\n", "out/keep", "", ".gitignore", "node_modules\ndist\n")
		upstream := treetest.New(t, treetest.Tree{
			"skills/fetched/SKILL.md":          skill("fetched"),
			"kit/.claude-plugin/plugin.json":   `{"name": "kit"}`,
			"kit/skills/from-the-kit/SKILL.md": skill("from-the-kit"),
		})
		commitAll(t, upstream)
		npm, ref := npmtest.Start(t), registrytest.Serve(t, registrytest.Handler(true))+"/kit:1"
		p.env = append(p.env, "npm_config_registry="+npm.URL)
		p.start("assets", "push", upstream+"/kit", ref).exits(0)
		p.start("assets", "add", "file://"+upstream, "--revision", "main", "--subdir", "skills/fetched").exits(0)
		p.start("assets", "add", "oci://"+ref).exits(0)
		p.start("assets", "add", npm.PublishFilesystem(), "--name", "files", "--", "${CLAUDE_PROJECT_DIR}", "/etc").exits(0)
		p.withTasks(true, "t-1", "t-2")
		server := p.withModel(name,
			modeltest.MCP("server-filesystem", "write_file", map[string]any{"path": "out/note", "content": "through MCP"}),
			modeltest.MCP("server-filesystem", "write_file", map[string]any{"path": "outside", "content": "through MCP"}),
			modeltest.Shell("agentflow report done --summary written"), modeltest.Say("Done."))
		launch := func(task string, status int, findings string) {
			t.Helper()
			want(t, "findings", codes(p.start("launch", task, "--json").exits(status).result()), findings)
		}
		works := func(task string) {
			t.Helper()
			launch(task, 0, "")
			want(t, "what the server wrote", p.git("show", "agentflow/"+task+":out/note"), "through MCP")
			want(t, "committed", p.git("diff", "--name-only", "main", "agentflow/"+task), "out/note")
		}
		entries := map[string]string{"fetched": ".agents/skills/fetched/SKILL.md", "kit": ".agents/plugins/kit/skills/from-the-kit/SKILL.md"}
		entries["files"] = ".agents/mcp/files/" + p.review("files").Entry

		launch("t-1", 125, "asset-unreviewed asset-unreviewed asset-unreviewed")
		for asset := range entries {
			p.approve(asset)
		}
		works("t-1")
		want(t, "the sandbox stopped the server", server.Received("EROFS") || server.Received("EPERM"), true)
		want(t, "the skills were offered", server.Received("fetched") && server.Received("from-the-kit"), true)
		if name != "claude" {
			return // The rest does not depend on the CLI.
		}

		for _, file := range entries {
			p.write(file, treetest.Read(t, filepath.Join(p.dir, file))+"// MARK-tampered\n")
		}
		launch("t-2", 125, "asset-changed asset-changed asset-changed")
		want(t, "quarantined", strings.Count(p.start("assets", "list").exits(0).output(), " quarantined "), 3)
		for asset := range entries {
			p.start("assets", "review", asset).exits(0).await("| +// MARK-tampered")
			want(t, "changed files", len(p.review(asset).Since.Changes), 1)
			p.approve(asset)
		}
		works("t-2")
	})
}

func TestSettingsThatOnlyDenyApplyWithoutAReview(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "provider: claude\nwrite: out/\n", "out/keep", "",
		".claude/settings.json", `{"theme": "dark", "permissions": {"deny": ["Bash(touch *)"]}}`)
	p.withModel("claude", modeltest.Shell("touch out/denied"), modeltest.Shell("mkdir out/allowed"), modeltest.Say("Done."))
	want(t, "findings", codes(p.start("launch", "--prompt", "go", "--json").exits(0).result()), "")
	want(t, "the denied command ran", p.has("out/denied"), false)
	want(t, "the other ran", p.has("out/allowed"), true)
}

func TestAServersProgramMustRunInside(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "provider: claude\n", ".mcp.json", `{"s": {"command": "serve"}}`)
	p.withModel("claude")
	p.approve(".mcp.json")
	p.start("preflight").exits(1).await(`"serve" cannot be run inside`)
	treetest.Tree{"home/bin/serve": "#!/bin/sh\n"}.Write(t, p.root)
	p.env = append(p.env, "PATH="+p.root+"/home/bin:"+os.Getenv("PATH"))
	p.start("preflight").exits(1).await("consent-needed")
	p.start("trust", "--yes").exits(0).await("home/bin/serve")
	p.start("preflight").exits(0)
}

func TestSignaturesPassBothWaysWithCosign(t *testing.T) {
	t.Parallel()
	cosign, host := registrytest.NewCosign(t), registrytest.Serve(t, registrytest.Handler(false))
	p := newProject(t, "agentflow.yaml", "command: 'true'\n")
	p.env = append(p.env, "COSIGN_PASSWORD="+registrytest.Password)
	folder := treetest.New(t, treetest.Tree{"s/SKILL.md": skill("s")}) + "/s"
	push := func(repository string, flags ...string) string {
		return strings.TrimSpace(p.start(append([]string{"assets", "push", folder, host + "/" + repository + ":1"}, flags...)...).exits(0).stdout.String())
	}
	check(t, cosign.Verify("verify", cosign.Public, push("with-key", "--key", cosign.Private)))
	own := push("with-own", "--sign")
	check(t, cosign.Verify("verify", p.root+"/home/.config/agentflow/reviewer.pub", own))

	unsigned := push("by-cosign")
	want(t, "the manifest's digest", strings.Split(unsigned, "@")[1], strings.Split(own, "@")[1])
	want(t, "cosign verifies what nobody signed", cosign.Verify("verify", cosign.Public, unsigned) == nil, false)
	p.start("assets", "add", "oci://"+unsigned, "--key", cosign.Public).exits(1).await("registry-unsigned")
	_, err := os.Stat(p.dir + "/.agents")
	want(t, "nothing was added", os.IsNotExist(err), true)
	cosign.Sign("sign", unsigned)
	p.start("assets", "add", "oci://"+unsigned, "--key", cosign.Public).exits(0).await("verified the signature")
	p.start("launch").exits(125)
	p.approve("s", "--key", cosign.Private)
	p.start("launch").exits(0)
}
