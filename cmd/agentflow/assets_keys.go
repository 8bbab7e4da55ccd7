package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentflow/assets"
	"agentflow/internal/base/signing"
	"agentflow/internal/base/ui"
)

// signingFlags are the flags that choose the reviewer's name and the signing key.
type signingFlags struct {
	reviewerName, key string
	// signer caches the loaded key, so that its password is asked for only once.
	signer *signing.Signer
}

func (f *signingFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.reviewerName, "reviewer", "", "approve under this `name` (default: $USER)")
	f.addKey(cmd)
}

func (f *signingFlags) addKey(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.key, "key", "", "sign with this cosign key `file`, whose password may be in $COSIGN_PASSWORD")
}

func (f *signingFlags) name() string { return cmp.Or(f.reviewerName, os.Getenv("USER")) }

func (f *signingFlags) reviewer(a *app, g *assets.Gate) assets.Reviewer {
	return assets.Reviewer{Name: f.name(), Signer: func() (*signing.Signer, error) { return f.load(a, g.Config) }}
}

// load returns the key that --key names, or else the user's own reviewer key, which it creates on
// first use.
func (f *signingFlags) load(a *app, configDir string) (signer *signing.Signer, err error) {
	switch {
	case f.signer != nil:
	case f.key != "":
		f.signer, err = signing.Load(f.key, a.password)
	default:
		var created bool
		path := assets.OwnKey(configDir)
		if f.signer, created, err = signing.LoadOrCreate(path); created && err == nil {
			fmt.Fprintf(a.stderr, "made your reviewer key, %s\nteammates who run `agentflow trust` should see %s\n", ui.Line(path), f.signer.Public().ID())
			err = os.WriteFile(strings.TrimSuffix(path, ".key")+".pub", f.signer.Public().PEM(), 0o644)
		}
	}
	return f.signer, err
}

func (a *app) password() ([]byte, error) {
	if password, set := os.LookupEnv("COSIGN_PASSWORD"); set {
		return []byte(password), nil
	}
	if !term.IsTerminal(int(a.stdin.Fd())) {
		return nil, errors.New("COSIGN_PASSWORD is not set, and there is no terminal to ask on")
	}
	fmt.Fprint(a.stderr, "Password of the key: ")
	defer fmt.Fprintln(a.stderr)
	return term.ReadPassword(int(a.stdin.Fd()))
}

func publicKey(file string) (*signing.Key, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return signing.ParseKey(string(text))
}
