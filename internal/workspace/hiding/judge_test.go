package hiding

import (
	"errors"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/policies"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	setting = "PORT=80\n"
	login   = "save-exact=true\n//r.example/:_authToken=abc123\n"
)

var key, certificate = armor("PRIVATE KEY", body), armor("CERTIFICATE", body)

func judge(t *testing.T, policy string, patterns ...string) *Judge {
	t.Helper()
	p, err := policies.Load(policy, "", "linux")
	testenv.Check(t, err)
	j, err := New(p, patterns)
	testenv.Check(t, err)
	return j
}

// wantHidden judges files with one content. Paths are separated by spaces, and + stands for a space in one.
func wantHidden(t *testing.T, j *Judge, origin Origin, content, hidden, shown string) {
	t.Helper()
	for paths, want := range map[string]bool{hidden: true, shown: false} {
		for rel := range strings.FieldsSeq(paths) {
			if j.HidesFile(strings.ReplaceAll(rel, "+", " "), origin, func() ([]byte, error) { return []byte(content), nil }) != want {
				t.Errorf("%s, of origin %d, with %.30q: hidden should be %v", rel, origin, content, want)
			}
		}
	}
}

func TestUsualSecretsAreHiddenTrackedOrNot(t *testing.T) {
	const hidden = ".env A/.ENV.Local .env-live .env_live live.env app.env.production .env.test.local .envs/a/b .dev.vars.staging " +
		".env~ .env.bak #.env# .env.swp .live.env.swp live.env.old.2 .env+copy .env+2 credentials+(1).json secrets+-+Copy.yaml .netrc.~1~ .pgpass_old " +
		"a.tfstate a.tfstate.1.backup default.tfstate a.auto.tfvars.json a.tfvars.orig envs/test/a.tfvars .terraformrc " +
		"kubeconfig a/.docker/config.json .config/gcloud/a.db .gem/credentials me_accessKeys.csv client_secret_1.json " +
		".secret .secrets .secret/a .secrets/db/a env.production app.env.qa cypress.env.json secrets.prod.yaml prod.secrets.yml prod.secret.exs " +
		"a.auto.pkrvars.hcl gcp-credentials.json credentials.prod.json .dbt/profiles.yml " +
		"upload.keystore a.kdbx AuthKey_1.p8 config/master.key id_rsa.bak .ssh.bak/config .vault_pass.txt"
	const shown = "env.go environment.ts next-env.d.ts .env.d.ts .env.example .env.sample .env.template .envoy a.tf a.tfvars.example " +
		"credentials/a.go kubeconfig/a.go kubeconfig.go core.env/A.java talk.key/Index.zip secrets/a.go id_rsa.pub config.json notes.bak game.p8"
	for _, origin := range []Origin{Untracked, Tracked} {
		wantHidden(t, Default(), origin, setting, hidden, shown)
	}
}

func TestUntrackedValuesInAFolderOfSecretsAreHidden(t *testing.T) {
	const values = "secrets/db_password a/Secrets/token.txt"
	wantHidden(t, Default(), Untracked, setting, values, "secrets/a.go secrets/README.txt other/db_password")
	wantHidden(t, Default(), Tracked, setting, "", values)
}

func TestExamplesAreShownOnlyIfTracked(t *testing.T) {
	const examples = ".env.test .env.dist .env.defaults .env.local.example .env-sample example.env test.tfvars debug.keystore " +
		".env.ci .env.e2e default.env .env.j2 .env.erb .env.stub lang/en/credentials.json " +
		"testdata/.env a/fixtures/b/a.p12 tests/a.key chart/templates/secrets.yaml locales/en/credentials.json"
	wantHidden(t, Default(), Tracked, key, "", examples)
	wantHidden(t, Default(), Untracked, setting, examples, "")
	wantHidden(t, judge(t, "strict"), Tracked, key, examples+" .env.example", "")
	wantHidden(t, judge(t, "default", "*.p12", ".env.*"), Tracked, key, "a/fixtures/b/a.p12 .env.test .env.example", "tests/a.key")
}

func TestContentDecides(t *testing.T) {
	const keyFiles = "a.pem certs/A.KEY a.pem.bak"
	for _, origin := range []Origin{Untracked, Tracked} {
		wantHidden(t, Default(), origin, certificate, "", keyFiles)
		wantHidden(t, Default(), origin, certificate+key, keyFiles+" a.crt a.p8 deploy_key id_rsa_work service-account-1.json", "")
		wantHidden(t, Default(), origin, login, ".npmrc a/.NPMRC .npmrc.bak .cargo/config.toml", "notes config.toml .npmrc.example")
		wantHidden(t, Default(), origin, "save-exact=true\n", "", ".npmrc")
	}
	wantHidden(t, Default(), Untracked, key, "notes.md a.go .env.example", "")
	wantHidden(t, Default(), Tracked, key, "", "notes.md a.go")
	wantHidden(t, Default(), Installed, "data", "p/.env p/a.key", "p/a.pem p/test/.env")
}

func TestOnlyAPatternThatNeedsConsentRevealsContent(t *testing.T) {
	j := judge(t, "default", "!notes", "!*.pem", "!.npmrc", "!.env", "!.env.example")
	wantHidden(t, j, Untracked, key, ".env.example a.key", "notes a.pem .npmrc .env")
}

func TestOutsideDropsThePatternsThatAreAnchoredAtTheWorkspace(t *testing.T) {
	j := judge(t, "default", "*.db", "lib/a", "!lib/.env", "!**/lib/.netrc")
	wantHidden(t, j, Untracked, setting, "lib/a.db lib/a", "lib/.env lib/.netrc")
	wantHidden(t, j.Outside(), Untracked, setting, "lib/a.db lib/.env", "lib/a lib/.netrc")
}

func TestContentIsReadOnlyWhereItMatters(t *testing.T) {
	for rel, want := range map[string]bool{"src/keyboard.go": false, "package.json": false, ".env": false, ".ssh/a.pem": false, "a.pem": true, ".npmrc": true} {
		read := false
		hidden := Default().HidesFile(rel, Tracked, func() ([]byte, error) {
			read = true
			return nil, errors.New("unreadable")
		})
		if read != want || read && !hidden {
			t.Errorf("%s: read %v, hidden %v", rel, read, hidden)
		}
	}
}

func TestAFileThatIsTooLargeToCheckStaysHidden(t *testing.T) {
	wantHidden(t, Default(), Tracked, certificate+strings.Repeat("\n", MaxContent), "a.pem .npmrc", "")
}
