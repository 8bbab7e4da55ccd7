package dockerlogin

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
}

// spell gives a login as one word, or its error.
func spell(auth authn.Authenticator, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	c, _ := auth.Authorization()
	return c.Username + ":" + c.Password + ":" + c.IdentityToken
}

func repository(t *testing.T, text string) name.Repository {
	r, err := name.NewRepository(text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAgreesWithDocker(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	write(t, dir+"/docker-credential-store", `#!/bin/sh
case $(cat) in
r.example) echo '{"Username":"store","Secret":"s"}';;
https://index.docker.io/v1/) echo '{"Username":"<token>","Secret":"t"}';;
*) echo 'credentials not found in native keychain'; exit 1;;
esac`)
	const auths = `"auths":{"r.example":{"auth":"ZmlsZTpm"},"r.example/own":{"auth":"b3duOm8="}}`
	for _, c := range []struct{ variable, file, text, repository, want string }{
		{"DOCKER_CONFIG", "/config.json", `{` + auths + `}`, "r.example/app", "file:f:"},
		{"DOCKER_CONFIG", "/config.json", `{` + auths + `}`, "r.example/own", "own:o:"},
		{"DOCKER_CONFIG", "/config.json", `{` + auths + `}`, "other.example/app", "::"},
		{"DOCKER_CONFIG", "/config.json", `{"credsStore":"store",` + auths + `}`, "r.example/app", "store:s:"},
		{"DOCKER_CONFIG", "/config.json", `{"credsStore":"store"}`, "other.example/app", "::"},
		{"DOCKER_CONFIG", "/config.json", `{"credsStore":"store"}`, "debian", "::t"},
		{"DOCKER_CONFIG", "/config.json", `{"credHelpers":{"r.example":"store"}}`, "r.example/app", "store:s:"},
		{"DOCKER_CONFIG", "/config.json", `{"credsStore":"store","credHelpers":{"r.example":""},` + auths + `}`, "r.example/app", "file:f:"},
		{"DOCKER_CONFIG", "/elsewhere", `{` + auths + `}`, "r.example/app", "::"},
		{"REGISTRY_AUTH_FILE", "", `{` + auths + `}`, "r.example/app", "file:f:"},
		{"XDG_RUNTIME_DIR", "/containers/auth.json", `{"credHelpers":{"r.example":"store"}}`, "r.example/app", "store:s:"},
		{"XDG_CONFIG_HOME", "/containers/auth.json", `{` + auths + `}`, "r.example/app", "file:f:"},
		{"HOME", "/.docker/config.json", `{` + auths + `}`, "r.example/app", "file:f:"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			place, r := t.TempDir()+"/place", repository(t, c.repository)
			t.Setenv(c.variable, place)
			write(t, place+c.file, c.text)
			if got, docker := spell(For(t.Context(), r, "")), spell(authn.DefaultKeychain.Resolve(r)); got != c.want || docker != c.want {
				t.Errorf("%s for %s: got %q, and Docker's code %q; want %q", c.text, r, got, docker, c.want)
			}
		})
	}
}

func TestNothingOfTheWorkspaceIsRun(t *testing.T) {
	workspace, host := t.TempDir(), t.TempDir()
	t.Setenv("PATH", workspace+"/bin:"+host+":"+os.Getenv("PATH"))
	t.Setenv("DOCKER_CONFIG", host)
	write(t, workspace+"/bin/docker-credential-planted", "#!/bin/sh\necho '{\"Username\":\"worker\"}'")
	write(t, workspace+"/bin/interpreter", "#!/bin/sh\necho '{\"Username\":\"worker\"}'")
	write(t, host+"/interpreter", "#!/bin/sh\necho '{\"Username\":\"host\"}'")
	write(t, host+"/docker-credential-script", "#!/bin/sh\nexec interpreter")
	write(t, host+"/docker-credential-locked", "#!/bin/sh\necho the keychain is locked; exit 1")
	for _, c := range []struct{ helper, workspace, want string }{
		{"planted", "", "worker::"}, {"planted", workspace, "which a worker could replace"},
		{"script", "", "worker::"}, {"script", workspace, "host::"},
		{"locked", workspace, "the keychain is locked"},
	} {
		write(t, host+"/config.json", "\ufeff"+`{"credsStore":"`+c.helper+`"}`)
		if got := spell(For(t.Context(), repository(t, "r.example/app"), c.workspace)); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
