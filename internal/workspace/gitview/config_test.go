package gitview

import (
	"os"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestNoSettingLeaksACredential(t *testing.T) {
	t.Setenv("HOME", tempDir(t))
	t.Setenv("XDG_CONFIG_HOME", "")
	r := newRepo(t)
	r.commit("a", "")
	url := "https://me:" + secret + "@git.example/acme/app"
	for _, key := range []string{
		"remote.origin.url", "remote.origin.pushurl", "remote.origin.proxy", "branch.main.remote", "branch.main.pushRemote", "branch.main.description",
		"submodule.lib.url", "http.extraHeader", "http.https://git.example/.extraHeader", "http.proxy", "credential.helper", "alias.up",
		"url." + url + ".insteadOf", "remote." + url + ".url", "lfs.url", "core.sshCommand", "user.password", "github.token", "sendemail.smtpPass",
	} {
		r.git("config", key, url)
	}
	r.write(".git/included", "[user]\nname = \"A \\\"B\\\" \\n[core]\\\\\"\n[core]\nautocrlf\n[x]\ny = "+secret, ".git/FETCH_HEAD", url, ".git/hooks/pre-push", url, ".git/key", secret)
	r.git("config", "include.path", "included")
	r.git("config", "core.attributesFile", r.top+"/.git/key")
	testenv.Check(t, os.RemoveAll(r.top+"/.git/info/exclude"))
	testenv.Check(t, os.MkdirAll(r.top+"/.git/info", 0o700))
	testenv.Check(t, os.Symlink("../key", r.top+"/.git/info/exclude"))

	home := &repo{t: t, top: os.Getenv("HOME")}
	home.write(".gitconfig", "[user]\nemail = me@example.test\n[http]\nextraHeader = "+secret, ".config/git/ignore", "*.swp")
	v := r.view()
	t.Setenv("HOME", tempDir(t))
	for key, want := range map[string]string{
		"user.name": "A \"B\" \n[core]\\", "user.email": "me@example.test", "core.autocrlf": "true", "remote.origin.url": "https://git.example/acme/app",
	} {
		if got := v.git("config", key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	v.git("check-ignore", "a.swp")
}

func TestSettingsThatChangeAnswersAreKept(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "one\n")
	r.commit("a", " one\n")
	r.commit(".skipped", r.git("rev-parse", "HEAD"), ".ignored", "*.log")
	r.write("x.log", "")
	for key, value := range map[string]string{
		"blame.ignoreRevsFile": ".skipped", "core.excludesFile": ".ignored", "pretty.mine": "%h: %s", "format.pretty": "mine", "grep.column": "true",
	} {
		r.git("config", key, value)
	}
	r.view().agrees("status", "log", "blame a", "grep one")
}

func TestAViewCanBeCloned(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "plain", ".env", secret)
	clone := &repo{t: t, top: tempDir(t)}
	clone.git("clone", "-q", r.view().GitDir, ".")
	if got := readText(clone.top + "/a"); got != "plain" {
		t.Errorf("the clone has %q", got)
	}
}

var addresses = map[string]string{
	"https://git.example/acme/app.git":                                   "",
	"https://git.example:8443/Group/sub-group/My%20Project/_git/k8s-v2":  "",
	"https://git.example/aws/AwsSdkForJavaScript/x86_64-linux-tools.git": "",
	"git@git.example:acme/app.git":                                       "",
	"ssh://git@[::1]:22/~me/app":                                         "",
	"/srv/git/app.git":                                                   "",
	"../app":                                                             "",
	"file:///srv/app":                                                    "",
	"https://TOKEN@git.example/app":                                      "https://git.example/app",
	"https://me:p/a:s@s@git.example/app":                                 "https://git.example/app",
	"https://me:pa#ss@git.example/app":                                   "https://REDACTED",
	"https://git.example/app?private_token=short#x":                      "https://git.example/app",
	"https://git.example/app?login=me@token":                             "https://REDACTED",
	"https://git.example/t/7c41e09b52d8a6f3/app":                         "https://git.example/t/REDACTED/app",
	"https://git.example/glpat-xYzAbQrStUvW-kLmNoP/app":                  "https://git.example/REDACTED/app",
	"https://git.example/123e4567-e89b-12d3-a456-426614174000/app":       "https://git.example/REDACTED/app",
	"https://git.example/token=short/app;jsessionid=1":                   "https://git.example/REDACTED/REDACTED",
	"token@git.example:app":                                              "git.example:app",
	"me:password@git.example:app":                                        "git.example:app",
	"ext::sh -c 'TOKEN=short ssh host'":                                  "REDACTED",
}

func TestAddressesLoseTheirCredentials(t *testing.T) {
	for address, want := range addresses {
		if want == "" {
			want = address
		}
		if got := withoutCredentials(address); got != want {
			t.Errorf("%s becomes %s, want %s", address, got, want)
		}
	}
}

func FuzzWithoutCredentials(f *testing.F) {
	for address := range addresses {
		f.Add(address, address)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, "§") {
			return
		}
		for _, address := range []string{"https://" + before + "§" + after + "@host/app", "https://host/" + before + "?§" + after} {
			if got := withoutCredentials(address); strings.Contains(got, "§") {
				t.Errorf("%q becomes %q", address, got)
			}
		}
	})
}
