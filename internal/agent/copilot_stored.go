package agent

import (
	"cmp"
	"strings"

	"github.com/tailscale/hujson"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
)

const copilotSignIn = "run `copilot login`"

// copilotConfig is the part of Copilot's config.json that is about logins.
type copilotConfig struct {
	LastLoggedInUser *copilotUser
	LoggedInUsers    []copilotUser
	// These hold the tokens on a machine with no credential store. CopilotTokens is the older
	// form.
	AuthTokens    map[string]struct{ Token string }
	CopilotTokens map[string]string
}

type copilotUser struct{ Host, Login string }

// current returns the account that Copilot uses, or nil if that is not known.
func (c copilotConfig) current() *copilotUser {
	if c.LastLoggedInUser == nil && len(c.LoggedInUsers) == 1 {
		return &c.LoggedInUsers[0]
	}
	return c.LastLoggedInUser
}

// copilotStored finds the token that `copilot login` has stored for the current account. It never
// takes another account's token.
func copilotStored(o loginSearch) (*Login, error) {
	missing := finding.Finding{
		Code: finding.LoginMissing, Problem: "Copilot CLI has no token, custom provider or stored login", Next: copilotSignIn + ", or " + copilotSetToken,
	}
	if o.keychain == nil {
		missing.Problem, missing.Next = "Copilot CLI has no token or custom provider; agentflow does not open its credential store", copilotSetToken
	}
	file := inFile(homeFile(o.Getenv, catalog.Copilot, "config.json"), copilotSignIn+", or "+copilotSetToken)
	if file.load == nil {
		return nil, missing
	}
	var config copilotConfig
	if err := file.decode(decodeCommented, &config); err != nil {
		return nil, err
	}
	user := config.current()
	if user == nil {
		return nil, missing
	}
	if !strings.EqualFold(user.Host, "https://github.com") {
		return nil, copilotOtherHost(user.Host)
	}
	useToken := func(token func(storedLogin) (string, error)) func(storedLogin) (*Login, error) {
		return func(s storedLogin) (*Login, error) {
			return gitHubRoutes(o, s.describe("the login"), func() (credential, error) {
				value, err := token(s)
				if err != nil {
					return credential{}, err
				}
				return copilotBearer(value)
			})
		}
	}
	var sources []source
	useKeychain := o.keychain != nil && o.own["storeTokenPlaintext"] != true
	// Copilot writes both keys. Older releases wrote only the second.
	for _, key := range []string{user.Host + ":" + user.Login + ":github", user.Host + ":" + user.Login} {
		if useKeychain {
			sources = append(sources, source{o.inKeychain("copilot-cli", key, copilotSignIn, "COPILOT_GITHUB_TOKEN"), useToken(storedLogin.token)})
		}
		sources = append(sources, source{file, useToken(func(s storedLogin) (string, error) { return s.copilotToken(key) })})
	}
	return firstStored(missing, sources...)
}

// copilotToken returns the token that config.json holds under key.
func (s storedLogin) copilotToken(key string) (string, error) {
	var config copilotConfig
	if err := s.decode(decodeCommented, &config); err != nil {
		return "", err
	}
	token := cmp.Or(config.AuthTokens[key].Token, config.CopilotTokens[key])
	if token == "" {
		return "", s.missing("holds no token")
	}
	return token, s.checkToken(token)
}

// decodeCommented decodes JSON that may have comments.
func decodeCommented(data []byte, into any) error {
	data, err := hujson.Standardize(append(data, '\n'))
	if err != nil {
		return errMalformed
	}
	return decodeJSON(data, into)
}
