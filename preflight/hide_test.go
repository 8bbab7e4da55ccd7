package preflight

import (
	"os"
	"strings"
	"testing"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/sandbox"
)

const (
	madeUpKey   = "-----BEGIN PRIVATE" + " KEY-----\nbWFkZSB1cA==\n-----END PRIVATE KEY-----\n"
	madeUpLogin = "save-exact=true\n_authToken=abc\n"
)

// grantAll consents to whatever the project requests.
func grantAll(t *testing.T) {
	t.Helper()
	p := open(t, Request{})
	requests, err := p.Requests(t.Context())
	treetest.Must(t, err)
	treetest.Must(t, p.Grant(requests))
}

// besideLibrary returns a project that reads a folder with secrets, and has these further lines in its manifest.
func besideLibrary(t *testing.T, lines string) string {
	root := world(t, with("read: [../lib, ../single]\n"+lines, tree{
		"ws/.env": "a", "ws/.envrc": "-> ../lib/target", "ws/loose": madeUpKey, "ws/.npmrc": madeUpLogin,
		"lib/a": "", "lib/a.db": "", "lib/b/.env": "b", "lib/.env.test": "", "lib/loose": madeUpKey, "lib/target": "", "lib/.npmrc": madeUpLogin, "lib/pipe": "|",
	}))
	testenv.Git(t, root+"/lib", "init", "-q")
	testenv.Git(t, root+"/lib", "add", ".env.test")
	testenv.Git(t, root+"/lib", "init", "-q", "--bare", "mirror")
	for name, target := range map[string]string{"lib/second": "ws/.env", "single": "ws/.env", "ws/second": "lib/b/.env"} {
		treetest.Must(t, os.Link(root+"/"+target, root+"/"+name))
	}
	grantAll(t)
	return root
}

func TestSecretsInAReadPathAreHidden(t *testing.T) {
	root := besideLibrary(t, "hide: ['*.db']\n")
	j := plan(t, Request{}, nil)
	wantVisible(t, j, j.Place, root, "lib/a lib/.env.test",
		"lib/a.db lib/b/.env lib/loose lib/.npmrc lib/.git/config lib/mirror/config lib/target lib/second single ws/second")

	root = besideLibrary(t, "hide: ['!**/b/.env', '!loose', '!.git', '!/.npmrc']\n")
	j = plan(t, Request{}, nil)
	wantVisible(t, j, j.Place, root, "lib/b/.env lib/loose lib/.git/config ws/second ws/loose ws/.npmrc", "lib/.npmrc")
}

func TestAReadPathThatIsASecretIsRefused(t *testing.T) {
	for field, reveal := range map[string]string{
		"read: ../lib/.env": "!**/lib/.env", "inputs: ../lib/loose": "!**/lib/loose", "read: ~/.aws": "!**/home/.aws",
		"read: ~/.aws/config": "!**/home/.aws", "read: ../lib/.envrc": "!**/lib/.envrc",
	} {
		t.Run(field, func(t *testing.T) {
			root := world(t, with(field+"\n", tree{"lib/.env": "", "lib/loose": madeUpKey, "home/.aws/config": "", "lib/.envrc": "-> a", "lib/a": ""}))
			grantAll(t)
			found := Check(t.Context(), Request{})
			if len(found) != 1 || found[0].Code != finding.GrantProtected || !strings.Contains(found[0].Next, reveal) {
				t.Errorf("got %+v", found)
			}
			with(field+"\nhide: '"+reveal+"'\n").Write(t, root)
			wantCodes(t, Check(t.Context(), Request{}), "consent-needed", "reveal")
			grantAll(t)
			wantCodes(t, Check(t.Context(), Request{}), "", "")
		})
	}
}

func TestCanExplainsWhatIsHiddenForItsContent(t *testing.T) {
	besideLibrary(t, "")
	answers := map[string]string{
		"read loose":              `no hide hide: ["!/loose"]`,
		"read second":             `no hide hide: ["!/second"]`,
		"read .env~":              `no hide hide: ["!/.env~"]`,
		"read ../lib/b/.env":      `no hide hide: ["!**/b/.env"]`,
		"read ../lib/loose":       `no hide hide: ["!**/lib/loose"]`,
		"read ../lib/.git/config": `no hide hide: ["!**/lib/.git"]`,
		"read ../lib/pipe":        "no protected unfixable",
		"read ../lib/.env.test":   "yes read:2",
		"read .npmrc":             `no hide hide: ["!/.npmrc"]`,
	}
	wantAnswers(t, Request{Backend: sandbox.Seatbelt}, answers)
	if sandbox.Linux.RunsHere() {
		wantAnswers(t, Request{}, map[string]string{"read .npmrc": "yes workspace", "read ../lib/.npmrc": "yes read:2"})
	}
}

func TestNoFolderIsPublishedWithASecret(t *testing.T) {
	for _, dir := range []string{"ws/a", "ws/node_modules/a", "ws/withheld", "elsewhere/a"} {
		for name, content := range map[string]string{".env": "", "b/notes": madeUpKey, ".npmrc": madeUpLogin, "a.db": ""} {
			t.Run(strings.ReplaceAll(dir+" "+name, "/", "-"), func(t *testing.T) {
				const patterns = "hide: [withheld/, '*.db'"
				root := world(t, with(patterns+"]\n", tree{dir + "/SKILL.md": "---\nname: a\ndescription: A.\n---\n"}))
				wantRefused := func(want bool) {
					t.Helper()
					gate, err := open(t, Request{}).Assets()
					treetest.Must(t, err)
					review, err := gate.Review(t.Context(), assets.Target{Text: root + "/" + dir})
					treetest.Must(t, err)
					if _, err = review.ContentToPublish(); finding.Has(err, finding.AssetHoldsHidden) != want || !want && err != nil {
						t.Errorf("refused should be %v: %v", want, err)
					}
				}
				wantRefused(false)
				tree{dir + "/" + name: content}.Write(t, root)
				wantRefused(true)
				with(patterns+", '!**/"+name+"']\n").Write(t, root)
				wantRefused(true)
				grantAll(t)
				wantRefused(false)
			})
		}
	}
}
