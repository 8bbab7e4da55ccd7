// Package dockerlogin reads the credentials that docker login or podman login stored. Docker's own
// code is not used, because it runs a credential helper from anywhere on PATH, including one that a
// worker wrote.
package dockerlogin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"agentflow/internal/base/hosttool"
)

// helperTimeout leaves a person time to unlock a keychain.
const helperTimeout = 2 * time.Minute

// For returns the login for a repository, or an anonymous one. It never runs a credential helper
// from the workspace, and keeps the workspace off the helper's PATH. workspace may be empty.
func For(ctx context.Context, repository name.Repository, workspace string) (authn.Authenticator, error) {
	file, err := load()
	if err != nil || file == nil {
		return authn.Anonymous, err
	}
	for _, key := range []string{repository.String(), repository.RegistryStr()} {
		if key == name.DefaultRegistry {
			key = authn.DefaultAuthKey
		}
		// The default credential store has entries for registries only, not for repositories.
		helper, named := file.CredentialHelpers[key]
		if !named && key != repository.String() {
			helper = file.CredentialsStore
		}
		login, err := stored(file, key)
		if err == nil && login == (authn.AuthConfig{}) && helper != "" {
			login, err = runHelper(ctx, "docker-credential-"+helper, key, cmp.Or(workspace, os.DevNull))
		}
		if err != nil || login != (authn.AuthConfig{}) {
			return authn.FromConfig(login), err
		}
	}
	return authn.Anonymous, nil
}

// load reads the first Docker or Podman configuration file that exists. It returns nil if there is
// none.
func load() (*configfile.ConfigFile, error) {
	under := func(dir, name string) string {
		if dir == "" {
			return ""
		}
		return filepath.Join(dir, name)
	}
	home := os.Getenv("HOME")
	for _, path := range []string{
		under(cmp.Or(os.Getenv("DOCKER_CONFIG"), under(home, ".docker")), "config.json"),
		os.Getenv("REGISTRY_AUTH_FILE"),
		under(os.Getenv("XDG_RUNTIME_DIR"), "containers/auth.json"),
		under(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), under(home, ".config")), "containers/auth.json"),
	} {
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		file, err := config.LoadFromReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return file, nil
	}
	return nil, nil
}

// stored returns the login for key from DOCKER_AUTH_CONFIG, or else from the file. Like Docker, it
// uses the file only for a key that has no helper.
func stored(file *configfile.ConfigFile, key string) (authn.AuthConfig, error) {
	plain := configfile.New("")
	if helper, named := file.CredentialHelpers[key]; helper == "" && (named || file.CredentialsStore == "") {
		plain.AuthConfigs = file.AuthConfigs
	}
	c, err := plain.GetAuthConfig(key)
	return authn.AuthConfig{Username: c.Username, Password: c.Password, Auth: c.Auth, IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken}, err
}

func runHelper(ctx context.Context, helper, key, workspace string) (none authn.AuthConfig, err error) {
	path, err := hosttool.Find(helper, workspace)
	if err != nil {
		return none, err
	}
	out, err := hosttool.Command{
		Path: path, Args: []string{"get"}, Stdin: []byte(key), Dir: "/", Timeout: helperTimeout,
		Env: append(os.Environ(), "PATH="+hosttool.Path(workspace), "PWD=/"),
	}.Output(ctx)
	out = bytes.TrimSpace(out)
	if string(out) == "credentials not found in native keychain" {
		return none, nil
	} else if err != nil {
		// A helper gives its reason on stdout.
		return none, fmt.Errorf("%w: %.200s", err, out)
	}
	var answer struct{ Username, Secret string }
	if json.Unmarshal(out, &answer) != nil {
		return none, fmt.Errorf("the answer of %s is not a login", helper)
	} else if answer.Username == "<token>" {
		return authn.AuthConfig{IdentityToken: answer.Secret}, nil
	}
	return authn.AuthConfig{Username: answer.Username, Password: answer.Secret}, nil
}
