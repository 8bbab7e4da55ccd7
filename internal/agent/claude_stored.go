package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os/user"
	"regexp"

	"golang.org/x/text/unicode/norm"

	"agentflow/internal/base/finding"
)

// claudeStored finds the login that `claude` has stored. A subscription's token is in the
// Keychain, or else in a file. A Console account's key is in a separate Keychain item, or else in
// .claude.json.
func claudeStored(o loginSearch, routes []Route) (*Login, error) {
	const renew = "start claude once to renew it, or run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN"
	dirVar := "CLAUDE_SECURESTORAGE_CONFIG_DIR"
	if o.Getenv(dirVar) == "" {
		dirVar = "CLAUDE_CONFIG_DIR"
	}
	missing := finding.Finding{
		Code: finding.LoginMissing, Problem: "Claude Code has no key or stored login",
		Next: "set ANTHROPIC_API_KEY, or for a subscription run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN",
	}
	var tokenItem, keyItem storedLogin
	if o.keychain != nil {
		suffix, account := claudeItemSuffix(o.Getenv(dirVar)), claudeAccount(o.Getenv("USER"))
		tokenItem = o.inKeychain("Claude Code-credentials"+suffix, account, renew, "CLAUDE_CODE_OAUTH_TOKEN to the output of `claude setup-token`")
		keyItem = o.inKeychain("Claude Code"+suffix, account, "run `claude auth login`", "ANTHROPIC_API_KEY")
		missing.Problem += " in " + tokenItem.name
		missing.Next = "run `claude auth login`, or " + missing.Next
	}
	useToken := func(s storedLogin) (*Login, error) {
		return newLogin("oauth-token", s.describe("the subscription"), s.claudeToken, routes...)
	}
	useKey := func(s storedLogin) (*Login, error) {
		return newLogin("api-key", s.describe("the key"), s.claudeKey, routes...)
	}
	login, err := firstStored(missing,
		source{tokenItem, useToken},
		source{inFile(loginPath(o.Getenv, dirVar, ".claude", ".credentials.json"), renew), useToken},
		source{keyItem, useKey})
	if key := text(o.own, "primaryApiKey"); key != "" && finding.Has(err, finding.LoginMissing) {
		return newLogin("api-key", "the key in .claude.json", claudeKeys("", key).fixed, routes...)
	}
	return login, err
}

// claudeItemSuffix returns the suffix that Claude Code adds to the names of its Keychain items
// when a variable sets its folder. The suffix is a hash of the value as written, not of the
// cleaned path.
func claudeItemSuffix(dir string) string {
	if dir == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(norm.NFC.String(dir)))
	return fmt.Sprintf("-%x", sum[:4])
}

// claudeAccount returns the account name of Claude Code's Keychain items, given the value of USER.
func claudeAccount(name string) string {
	if name == "" {
		if current, err := user.Current(); err == nil {
			name = current.Username
		}
	}
	return cmp.Or(regexp.MustCompile(`^[a-zA-Z0-9._-]+$`).FindString(name), "claude-code-user")
}

func (s storedLogin) claudeToken() (credential, error) {
	var stored struct {
		OAuth *struct {
			AccessToken, RefreshToken       string
			SubscriptionType, RateLimitTier string
			ExpiresAt                       float64 // In milliseconds.
		} `json:"claudeAiOauth"`
	}
	switch err := s.read(&stored); {
	case err != nil:
		return credential{}, err
	case stored.OAuth == nil && s.path == "":
		// The item also holds the tokens of MCP servers, so a Console account may have it too.
		return credential{}, s.missing("holds no login")
	case stored.OAuth == nil || stored.OAuth.AccessToken == "":
		return credential{}, s.invalid("holds no access token")
	}
	c := bearer(stored.OAuth.AccessToken)
	c.secrets = append(c.secrets, stored.OAuth.RefreshToken)
	c.env = claudePlan(stored.OAuth.SubscriptionType, stored.OAuth.RateLimitTier)
	return s.expiring(c, int64(stored.OAuth.ExpiresAt/1000))
}

func (s storedLogin) claudeKey() (credential, error) {
	key, err := s.token()
	return inHeader("X-Api-Key", "", key), err
}
