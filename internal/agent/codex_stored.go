package agent

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
)

// codexStored finds the login that `codex login` has stored. The Keychain item
// has the same content as auth.json (openai/codex, codex-rs/login/src/auth/storage.rs).
func codexStored(o loginSearch, p codexProvider) (*Login, error) {
	const renew = "start codex once to renew it, or run `codex login`"
	missing := finding.Finding{
		Code:    finding.LoginMissing,
		Problem: "Codex has no key or auth.json; agentflow does not open the system's credential store",
		Next:    `set OPENAI_API_KEY, or run: codex login -c cli_auth_credentials_store=file`,
	}
	if codexLoginOutOfReach(o) {
		missing.Next = strings.Replace(missing.Next, "OPENAI_API_KEY", "CODEX_API_KEY", 1)
	}
	dir := homeFile(o.Getenv, catalog.Codex, "")
	var item storedLogin
	if o.keychain != nil {
		missing.Problem = "Codex has no key or stored login"
		if dir != "" && codexUsesKeyring(o) {
			item = o.inKeychain("Codex Auth", codexAccount(dir), renew, "CODEX_API_KEY")
		}
	}
	use := func(s storedLogin) (*Login, error) {
		var auth codexAuth
		switch err := s.read(&auth); {
		case errors.Is(err, errUnopened):
			// The route depends on the item's content, so this login has none until it is opened.
			return newLogin(Unopened, s.describe("the login"), s.chatGPTToken)
		case err != nil:
			return nil, err
		case auth.Key != "" && (auth.Mode == "apikey" || auth.Tokens.Access == ""):
			return p.login(o, "api-key", s.describe("the key"), bearer(auth.Key).fixed)
		}
		return p.login(o, "chatgpt-login", s.describe("the ChatGPT login"), s.chatGPTToken)
	}
	return firstStored(missing, source{item, use}, source{inFile(homeFile(o.Getenv, catalog.Codex, "auth.json"), renew), use})
}

// codexUsesKeyring reports whether Codex's settings select the system's credential store.
func codexUsesKeyring(o loginSearch) bool {
	store := text(o.own, "cli_auth_credentials_store")
	return store == "keyring" || store == "auto"
}

// codexAccount returns the account name of the Keychain item for the Codex folder dir.
func codexAccount(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("cli|%x", sum[:8])
}

type codexAuth struct {
	Mode   string `json:"auth_mode"`
	Key    string `json:"OPENAI_API_KEY"`
	Tokens struct {
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
		ID      string `json:"id_token"`
		Account string `json:"account_id"`
	}
}

func (s storedLogin) chatGPTToken() (credential, error) {
	var auth codexAuth
	if err := s.read(&auth); err != nil {
		return credential{}, err
	}
	if auth.Tokens.Access == "" {
		return credential{}, s.invalid("holds neither a key nor a ChatGPT access token")
	}
	c := bearer(auth.Tokens.Access)
	c.secrets = append(c.secrets, auth.Tokens.Refresh, auth.Tokens.ID)
	if auth.Tokens.Account != "" {
		c.header["ChatGPT-Account-ID"] = auth.Tokens.Account
	}
	return s.expiring(c, jwtExpiry(auth.Tokens.Access))
}

// jwtExpiry returns the Unix time at which a JWT expires, or zero if it is unknown. The token is
// not verified: the service does that, and this check only spares the operator a failed launch.
func jwtExpiry(token string) int64 {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct{ Exp float64 }
	if data, err := base64.RawURLEncoding.DecodeString(payload); err != nil || json.Unmarshal(data, &claims) != nil {
		return 0
	}
	return int64(claims.Exp)
}
