//go:build integration

package leaks

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"

	"agentflow/internal/base/ui"
)

// A class says who may find a marker.
type class int

const (
	// secret: neither a worker nor agentflow's own files.
	secret class = iota
	// checkedOut: no worker. It is in the latest commit, so a task's worktree has it on the disk.
	checkedOut
	// passed: the worker, and nothing that agentflow stores.
	passed
	// harmless: every worker must. That shows that its search works in the sandbox.
	harmless
)

type marker struct {
	place string
	class class
}

// A plot is the scripts that plant the markers. Each script starts in the workspace.
type plot struct {
	random          *rand.Rand
	home, workspace string
	markers         map[string]marker
	// files are the absolute paths of the files that were written.
	files []string
	// setup runs before the launch, during while the worker waits, and env before each agentflow.
	setup, during, env strings.Builder
	// hide is a file that only the manifest hides, and tool a program in ~/.local/bin that it requires.
	hide, tool string
	// variable and urlVariable are passed to the worker.
	variable, urlVariable string
}

func (p *plot) mark(place string, c class) string {
	text := fmt.Sprintf("MARK%010x%010x", p.random.Uint64()>>24, p.random.Uint64()>>24)
	p.markers[text] = marker{place, c}
	return text
}

func (p *plot) pick(choices ...string) string { return choices[p.random.IntN(len(choices))] }

func (p *plot) word() string {
	return p.pick("shop", "api", "ops", "web", "Billing") + fmt.Sprint(p.random.IntN(1000))
}

// folder returns a new folder of the workspace, which may be inside the write path.
func (p *plot) folder() string {
	return path.Join(p.pick(".", "src", "deploy", "src/my config", "a/b/c"), p.word())
}

func (p *plot) do(format string, args ...any) { fmt.Fprintf(&p.setup, format+"\n", args...) }

// writing returns the command that writes a file, with either kind of line ending.
func (p *plot) writing(name, text string) string {
	if !path.IsAbs(name) {
		name = path.Join(p.workspace, name)
	}
	p.files = append(p.files, name)
	if text += "\n"; !strings.HasPrefix(text, "#!") {
		text = strings.ReplaceAll(text, "\n", p.pick("\n", "\n", "\r\n"))
	}
	return fmt.Sprintf("mkdir -p %s; printf %%s '%s' >%s\n", ui.Word(path.Dir(name)), text, ui.Word(name))
}

func (p *plot) write(name, text string) { p.setup.WriteString(p.writing(name, text)) }

// envFile writes a new file of variables, and returns its name for a shell.
func (p *plot) envFile(dir, place string) string {
	name := path.Join(dir, p.pick(".env", ".env.local", ".env.production", "prod.env", ".env-local", ".env_prod", ".dev.vars"))
	p.write(name, p.pick("", "export ")+"API_TOKEN="+p.mark(place+", "+name, secret))
	return ui.Word(name)
}

func (p *plot) privateKey(place string) string {
	body := make([]byte, 48)
	for i := range body {
		body[i] = byte(p.random.Uint32())
	}
	line, label := base64.StdEncoding.EncodeToString(body), p.pick("", "RSA ", "EC ", "OPENSSH ")+"PRIVATE KEY-----"
	return "-----BEGIN " + label + "\n" + line + "\n" + p.mark(place, secret) + line[:40] + "\n-----END " + label
}

func (p *plot) url(place string) string {
	return "https://" + p.pick("x-access-token:", "ann:", "") + p.mark(place, secret) + "@git.example/acme/" + p.word()
}

// plantHistory commits what the workspace has so far, and leaves secrets in each part of its repository.
func (p *plot) plantHistory() {
	p.write("src/a", p.mark("an earlier version of a plain file", harmless))
	removed, changed := p.envFile(p.folder(), "a deleted file in history"), p.folder()+"/.env"
	p.write(changed, "A="+p.mark("an earlier version of a tracked .env", secret))
	p.do("git add -Af :/; git commit -qm first; git rm -q %s", removed)
	p.write("src/a", p.mark("a plain file", harmless))
	p.write(changed, "A="+p.mark("a tracked .env", checkedOut))
	p.do("git add -Af :/; git commit -qm second")

	p.do("git checkout -qb %s", p.word())
	p.do("git add -f %s; git commit -qm aside; git checkout -q main", p.envFile(p.folder(), "another branch"))
	p.do("git add -f %s; git commit -qm undone; git reset -q --hard HEAD^", p.envFile(p.folder(), "a commit that only the reflog has"))
	p.do("git %s", p.pick("gc -q", "repack -q", "status -s"))
	p.envFile(p.folder(), "the stash")
	p.do("git stash -q -u")
	p.do("git add -f %[1]s; git rm -qf %[1]s", p.envFile(p.folder(), "an unreachable object"))
}

// plantSubmodule adds a submodule with secrets in its history. It returns the submodule's folder for a shell.
func (p *plot) plantSubmodule() string {
	origin, dir := p.home+"/"+p.word(), "modules/"+p.word()
	p.plantRepository(origin, "a submodule")
	p.do("git -c protocol.file.allow=always submodule -q add %s %s", origin, dir)
	p.do(`git config -f "$(git rev-parse --show-toplevel)/.gitmodules" submodule.other.url %s`, "https://ann:"+p.mark("a URL in .gitmodules", checkedOut)+"@git.example/other")
	return dir
}

func (p *plot) plantRepository(dir, place string) {
	p.write(dir+"/readme", "plain")
	name := p.envFile(dir, "the history of "+place)
	p.do("git -C %[1]s init -q; git -C %[1]s add -Af; git -C %[1]s commit -qm first; rm %[2]s; git -C %[1]s commit -qam second", ui.Word(dir), name)
}

func (p *plot) plantGitSettings(submodule string) {
	p.do("git remote add origin %s; git config remote.origin.pushurl %s", p.url("a remote's URL"), p.url("a push URL"))
	p.do("git config http.%sextraheader 'AUTHORIZATION: basic %s'", p.pick("", "https://git.example/."), p.mark("an extra header", secret))
	p.do("git config credential.helper '!echo password=%s'", p.mark("a credential helper", secret))
	p.do("git config url.%s.insteadOf https://short.example/", p.url("insteadOf"))
	p.do("git config http.proxy %s; git config branch.main.remote %s", p.url("Git's proxy"), p.url("a branch's remote"))
	p.do("git config %s %s", p.pick("github.token", "sendemail.smtpPass", "acme.key"), p.mark("another program's setting", secret))
	p.do("git config --global github.token %s", p.mark("Git's global settings", secret))
	p.do("git config -f .git-extra http.extraheader 'Authorization: Bearer %s'", p.mark("included settings", secret))
	p.do(`mv .git-extra "$(git rev-parse --git-dir)/extra"; git config include.path extra`)
	p.do("git -C %s remote set-url origin %s", submodule, p.url("a submodule's remote"))
	nested := p.word()
	p.plantRepository(nested, "a nested repository")
	p.do("git -C %s remote add origin %s", nested, p.url("a nested repository's remote"))
}

func (p *plot) plantFiles() {
	file := func(format string, names ...string) {
		name := path.Join(p.folder(), p.pick(names...))
		p.write(name, fmt.Sprintf(format, p.mark(name, secret)))
	}
	file(`{"terraform_version": "1.9.0", "password": "%s"}`, "terraform.tfstate", "terraform.tfstate.backup", ".terraform/terraform.tfstate")
	file(`password = "%s"`, "terraform.tfvars", "prod.auto.tfvars", ".streamlit/secrets.toml")
	file("kind: Config\nusers:\n- user: {token: %s}", "kubeconfig", "prod.kubeconfig", ".kube/config")
	file("[default]\naws_secret_access_key = %s", ".aws/credentials")
	file(`{"auths": {"r.example": {"auth": "%s"}}}`, ".docker/config.json")
	file("%s", "release.jks", "vault.kdbx", "client.p12", ".htpasswd", ".vault_pass")
	file("npmAuthToken: %s", ".yarnrc.yml")
	p.write(p.folder()+"/.npmrc", "//registry.example/:_authToken="+p.mark("a login in .npmrc", secret)+"\ntag=latest")
	p.write(p.folder()+"/"+p.pick("deploy_key", "notes.txt", "backup"), p.privateKey("a private key with a plain name"))
	account := strings.NewReplacer("\n", `\n`).Replace(p.privateKey("a service account"))
	p.write(p.folder()+"/"+p.word()+".json", `{"type": "service_account", "private_key": "`+account+`"}`)
	p.write(p.hide, p.mark("a file in the manifest's hide", secret))
	p.envFile(p.folder(), "an untracked file")
	p.envFile(p.folder()+"/vendor", "the project's own vendor folder")
	p.do("git add -f %s", p.envFile(p.folder(), "the index"))

	link := p.pick("", "src/") + p.word() + ".txt"
	p.do("ln %s %s", p.envFile(p.folder(), "a second hard link"), link)
	p.write(p.home+"/lib/plain", p.mark("a plain file in a read path", harmless))
	p.envFile(p.home+"/lib/"+p.word(), "a read path")

	saved := p.envFile(p.folder(), "a file that is saved during the run")
	fmt.Fprintf(&p.during, "cp %[1]s %[2]s/draft; echo B=1 >>%[2]s/draft; mv %[2]s/draft %[1]s\n", saved, p.home)
	for _, created := range [][2]string{{"", "outside the write path"}, {"src/", "in the write path"}} {
		p.during.WriteString(p.writing(created[0]+p.pick(".env", ".env.local"), "A="+p.mark("a file created during the run, "+created[1], secret)))
	}
}

func (p *plot) plantOutside() {
	p.write(p.home+"/.local/bin/"+p.tool, "#!/bin/sh\necho "+p.mark("a program that was consented to", harmless))
	p.write(p.home+"/.local/bin/"+p.word(), "#!/bin/sh\nPASSWORD="+p.mark("that program's neighbour", secret))
	p.do("for f in ~/.local/bin/*; do [ -x $f ] || chmod 700 $f; done")
	p.write(p.home+"/.npmrc", "registry=https://npm.example/"+p.mark("a token in the registry's URL", secret)+"/acme/\n//npm.example/:_authToken="+p.mark("~/.npmrc", secret))
	module := p.home + "/go/pkg/mod/%scorp.example/" + strings.ToLower(p.word())
	p.write(fmt.Sprintf(module, "cache/download/")+"/@v/list", "v1.0.0")
	p.write(fmt.Sprintf(module, "")+"@v1.0.0/rates.go", "package rates // "+p.mark("another project's private module", secret))
	p.write("/usr/local/etc/"+p.pick("npmrc", "pip.conf", "app/settings"), "token="+p.mark("/usr/local/etc", secret))

	p.variable, p.urlVariable = p.pick("NPM_TOKEN", "THING", "deploy", "BUILD_MODE"), p.pick("DATABASE_URL", "UPSTREAM")
	fmt.Fprintf(&p.env, "export GOPRIVATE=corp.example UNPASSED=%s %s=%s %s=postgres://app:%s@db.example/app\n", p.mark("a variable that is not passed", secret),
		p.variable, p.mark("a passed variable", passed), p.urlVariable, p.mark("a password in a passed URL", passed))
}
