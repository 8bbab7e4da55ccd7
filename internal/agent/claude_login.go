package agent

import (
	"cmp"
	"net/http"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
)

// claudeLogin finds Claude Code's credential, and adds what a company's gateway needs.
func claudeLogin(o loginSearch) (*Login, error) {
	for _, name := range catalog.Find(catalog.Claude).Credentials {
		if claudeCloudSwitch(name) && isOn(o.Getenv(name)) {
			return nil, finding.Finding{
				Code:    finding.LoginNotBrokered,
				Problem: o.origin(name) + " selects a service whose login the broker cannot hold",
				Next:    passInAdvice(name+"=1 NAME", "HOST") + ", for each variable and host that the service needs",
			}
		}
	}
	base, err := o.baseURL("ANTHROPIC_BASE_URL", anthropicURL)
	if err != nil {
		return nil, err
	}
	headers, err := parseHeaders(o.origin("ANTHROPIC_CUSTOM_HEADERS"), o.Getenv("ANTHROPIC_CUSTOM_HEADERS"))
	if err != nil {
		return nil, err
	}
	login, err := claudeCredential(o, []Route{modelRoute(base, "/v1/messages"), sideRoute(http.MethodPost, base, "/v1/messages/count_tokens")})
	if err != nil {
		return nil, err
	}
	login.addHeaders(headers)
	login.TLS = o.trust("NODE_EXTRA_CA_CERTS")
	if err := o.addClientCertificate(login, "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"); err != nil {
		return nil, err
	}
	return login, nil
}

// claudeCredential returns the login that Claude Code prefers. Like Claude, it sends both a bearer
// token and a key if it has both, since a gateway may want one of its own beside Anthropic's.
func claudeCredential(o loginSearch, routes []Route) (*Login, error) {
	token, key, helper := o.Getenv("ANTHROPIC_AUTH_TOKEN"), o.Getenv("ANTHROPIC_API_KEY"), text(o.own, "apiKeyHelper")
	switch {
	case helper != "" && (token == "" || key == ""):
		login, err := newLogin("key-helper", "the key from apiKeyHelper", o.helperKey(helper, func(made string) credential {
			return claudeKeys(cmp.Or(token, made), cmp.Or(key, made))
		}), routes...)
		if err == nil {
			login.Kind = "key-helper" // Also before the helper has run.
		}
		return login, err
	case token != "":
		return newLogin("bearer-token", o.origin("ANTHROPIC_AUTH_TOKEN"), claudeKeys(token, key).fixed, routes...)
	case key != "":
		return newLogin("api-key", o.origin("ANTHROPIC_API_KEY"), claudeKeys("", key).fixed, routes...)
	case o.Getenv("CLAUDE_CODE_OAUTH_TOKEN") != "":
		c := bearer(o.Getenv("CLAUDE_CODE_OAUTH_TOKEN"))
		c.env = claudePlan(o.Getenv("CLAUDE_CODE_SUBSCRIPTION_TYPE"), o.Getenv("CLAUDE_CODE_RATE_LIMIT_TIER"))
		return newLogin("oauth-token", o.origin("CLAUDE_CODE_OAUTH_TOKEN"), c.fixed, routes...)
	}
	return claudeStored(o, routes)
}

// claudeKeys returns the credential that holds a bearer token and a key. Either may be empty.
func claudeKeys(token, key string) credential {
	c := credential{header: map[string]string{}, secrets: []string{token, key}}
	if token != "" {
		c.header["Authorization"] = "Bearer " + token
	}
	if key != "" {
		c.header["X-Api-Key"] = key
	}
	return c
}

// claudePlan returns the variables that tell Claude Code a subscription's plan, from which it takes
// its default model.
func claudePlan(plan, tier string) []string {
	if plan == "" {
		return nil
	}
	return []string{"CLAUDE_CODE_SUBSCRIPTION_TYPE=" + plan, "CLAUDE_CODE_RATE_LIMIT_TIER=" + tier}
}
