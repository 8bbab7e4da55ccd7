package hiding

import (
	"strings"
	"testing"
)

// settingsFiles holds a tool's settings, in which «» enclose what must go.
var settingsFiles = []string{
	"save-exact=true\n«//r.example:4873/a/:_authToken=s3cret\n»always-auth=true\n«_auth = \"bWU6cHc=\"\n»«//r.example/:_password=cHc=\n»auth-type=web\n",
	"init-author-name=me\n«; //r.example/:_authToken=old\n»«# _authToken=older\n»# token settings\n//r.example/:_authToken=${NPM_TOKEN}\n",
	"«_authToken=${NPM_TOKEN:-s3cret}\n»registry=https://«me:p@ss@»r.example/\n«@a:registry=https://r.example/A1b2C3d4E5f6G7h8I9/a/\n»",
	"npmAuthToken: \"${NPM_TOKEN:-}\"\nPOM_SCM_CONNECTION=scm:git:git@git.example:me/a.git\n«a=${NPM_TOKEN:-s3cret}\n»",
	"registry \"https://r.example\"\n«\"//r.example/:_authToken\" \"s3cret\"\n»",
	"nodeLinker: pnp\nnpmScopes:\n  a:\n    npmAlwaysAuth: true\n«    npmAuthToken: >-\n      s3\n\n      cret\n»«    npmAuthIdent: \"me:pw\"\n»«npmAuthToken:\n  s3cret\n»",
	"[global]\n«proxy = me:pw@proxy.example:80\n»index-url = https://«__token__:s3cret@»r.example/simple\nextra-index-url =\n    https://«s3cret@»r.example/a\n    https://me:${PASSWORD}@r.example/b\n",
	"org.gradle.jvmargs=-Xmx2g\n«ossrhPassword=pw\n»«signing.key=a\\\nb\n»signing.keyId=1\njsonwebtoken=0.11.5\ncredentialsVersion=1\nsonar.projectKey=a\n«STORE_PASS pw\n»«MAPS_API_KEY: abc\n»«gh=ghp_" + body[:36] + "\n»",
	"[registries.a]\nindex = \"sparse+https://r.example/\"\ncredential-provider = \"cargo:token\"\n«token = \"\"\"\ns3cret\n\"\"\"\n»«b = { token = \"s3cret\", url = \"u\" }\n»",
	"[submodule \"auth\"]\n\tpath = auth\n\turl = https://«me:pw@»git.example/a/STM32F4xx_HAL_Driver\n«\turl = https://r.example/1a-XkQpzRvbNwy7TsLd/a\n»",
	"---\nBUNDLE_PATH: \"vendor/bundle\"\n«BUNDLE_GEMS__EXAMPLE__COM: \"me:pw\"\n»",
	"<configuration>\n<packageSources><add key=\"a\" value=\"https://«me:pw@»r.example\" /></packageSources>\n<a>\n<add key=\"Username\" value=\"me\" />\n" +
		"«<add value='p>w'\n key='ClearTextPassword'/>»\n<add key=\"Password\" value=\"%PW%\" /></a>\n«<apikeys><add key=\"u\" value=\"k\"/></apikeys>»</configuration>\n",
	"<settings><servers><server><id>a</id>«<password>pw</password>»<!-- «<passphrase><![CDATA[<pw>]]></passphrase>» --><password>${env.PW}</password></server></servers></settings>",
}

// split returns a sample as it is on disk, and as a worker gets it.
func split(sample string) (whole, rest string) {
	for part := range strings.SplitSeq(sample, "»") {
		kept, _, _ := strings.Cut(part, "«")
		rest += kept
	}
	return strings.NewReplacer("«", "", "»", "").Replace(sample), rest
}

func TestLoginsGoAndSettingsStay(t *testing.T) {
	for _, sample := range settingsFiles {
		for _, saved := range []string{sample, "\ufeff" + sample, strings.ReplaceAll(sample, "\n", "\r\n")} {
			whole, want := split(saved)
			if got, verdict := WithoutLogins([]byte(whole)); string(got) != want || verdict != Redacted {
				t.Errorf("got verdict %d and\n%q, want\n%q", verdict, got, want)
			}
			if _, verdict := WithoutLogins([]byte(want)); verdict != Shown {
				t.Errorf("%q has no login, but has verdict %d", want, verdict)
			}
		}
	}
}

func TestAnotherProgramsXMLIsLeftAlone(t *testing.T) {
	if _, verdict := WithoutLogins([]byte(`<Screen><Field app:passwordTint="@color/a" /></Screen>`)); verdict != Shown {
		t.Errorf("got verdict %d", verdict)
	}
}

func TestSettingsThatCannotBeShownAreHidden(t *testing.T) {
	for _, text := range []string{"_authToken=a", "# mine\n[registry]\ntoken = 'a'\n\n", inUTF16(login), "a=b\x00", "a=b\nc=" + key, "{\n\"a\": 1,\n\"token\": \"b\"\n}"} {
		if rest, verdict := WithoutLogins([]byte(text)); verdict != Hidden || rest != nil {
			t.Errorf("%q gives verdict %d and %q", text, verdict, rest)
		}
	}
}

func FuzzWithoutLogins(f *testing.F) {
	for _, sample := range settingsFiles {
		whole, _ := split(sample)
		f.Add(whole)
	}
	f.Fuzz(func(t *testing.T, text string) {
		WithoutLogins([]byte(text))
		const marked = "MARKED"
		if rest, _ := WithoutLogins([]byte("a=b\n" + strings.ReplaceAll(text, marked, "") + "\n_authToken=" + marked + "\n")); strings.Contains(string(rest), marked) {
			t.Errorf("the token is left in %q", rest)
		}
	})
}
