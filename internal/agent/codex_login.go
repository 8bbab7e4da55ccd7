package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"

	"agentflow/internal/base/finding"
)

const (
	openAIURL  = "https://api.openai.com/v1"
	chatGPTURL = "https://chatgpt.com/backend-api/codex"
)

// A codexProvider is a service to which Codex sends requests: OpenAI's, or one in model_providers.
type codexProvider struct {
	// base is "" if it depends on the credential. query is added to each URL.
	base, query string
	headers     map[string]string
	builtIn     bool
}

// codexLogin finds the provider that Codex's settings choose, and the credential for it.
func codexLogin(o loginSearch) (*Login, error) {
	find := codexCustomLogin
	if name := text(o.own, "model_provider"); name == "" || name == "openai" {
		find = codexBuiltInLogin
	}
	login, err := find(o)
	if err == nil {
		login.TLS = o.trust("CODEX_CA_CERTIFICATE")
	}
	return login, err
}

// codexBuiltInLogin returns the login for OpenAI's provider.
//
// Codex reads neither OPENAI_API_KEY nor OPENAI_BASE_URL, which people export for other tools. So
// the two are used only together, and only if Codex has no credential of its own.
func codexBuiltInLogin(o loginSearch) (*Login, error) {
	p := codexProvider{builtIn: true, base: text(o.own, "openai_base_url"), headers: map[string]string{}}
	for header, variable := range map[string]string{"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"} {
		if value := o.Getenv(variable); value != "" {
			p.headers[header] = value
		}
	}
	key := o.Getenv("OPENAI_API_KEY")
	login, err := codexOwnCredential(o, p)
	switch {
	case finding.Has(err, finding.LoginMissing) && key != "" && !codexLoginOutOfReach(o):
		if p.base == "" {
			if p.base, err = o.baseURL("OPENAI_BASE_URL", openAIURL); err != nil {
				return nil, err
			}
		}
		return p.login(o, "api-key", o.origin("OPENAI_API_KEY"), bearer(key).fixed)
	case err == nil && key == "" && p.base == "" && o.Getenv("OPENAI_BASE_URL") != "":
		// With no OPENAI_API_KEY beside it, the variable was probably meant for this credential.
		return nil, finding.Finding{
			Code:    finding.ProviderSettingsConflict,
			Problem: "OPENAI_BASE_URL is set, but Codex ignores it and would send " + login.Source + " to OpenAI",
			Next:    "to use that URL, set openai_base_url in ~/.codex/config.toml; or else unset OPENAI_BASE_URL",
		}
	}
	return login, err
}

// codexLoginOutOfReach reports whether Codex may have a login in a store that agentflow does not open.
func codexLoginOutOfReach(o loginSearch) bool { return o.keychain == nil && codexUsesKeyring(o) }

// codexOwnCredential returns the OpenAI credential that Codex would use, for requests to p.
func codexOwnCredential(o loginSearch, p codexProvider) (*Login, error) {
	if key := o.Getenv("CODEX_API_KEY"); key != "" {
		return p.login(o, "api-key", "CODEX_API_KEY", bearer(key).fixed)
	}
	if o.Getenv("CODEX_ACCESS_TOKEN") != "" {
		return nil, finding.Finding{
			Code:    finding.LoginNotBrokered,
			Problem: "the broker cannot hold the login in CODEX_ACCESS_TOKEN",
			Next:    passInAdvice("CODEX_ACCESS_TOKEN", "chatgpt.com --allow-host auth.openai.com"),
		}
	}
	return codexStored(o, p)
}

// codexCustomLogin returns the login for the provider that model_provider names. That provider gets
// an OpenAI credential only if its settings ask for one.
func codexCustomLogin(o loginSearch) (*Login, error) {
	name := text(o.own, "model_provider")
	fields := table(table(o.own, "model_providers"), name)
	if fields == nil || fields["auth"] != nil || fields["aws"] != nil || cmp.Or(text(fields, "wire_api"), "responses") != "responses" {
		return nil, finding.Finding{
			Code:    finding.LoginNotBrokered,
			Problem: fmt.Sprintf("Codex's settings choose the provider %q, and the broker holds only one in model_providers that uses the responses API with a fixed key", name),
			Next:    "describe it in model_providers with base_url and env_key, or point CODEX_HOME at other settings",
		}
	}
	query := url.Values{}
	for name, value := range scalars(table(fields, "query_params")) {
		query.Set(name, value)
	}
	p := codexProvider{base: text(fields, "base_url"), query: query.Encode(), headers: scalars(table(fields, "http_headers"))}
	for header, variable := range scalars(table(fields, "env_http_headers")) {
		if value := o.Getenv(variable); value != "" {
			p.headers[header] = value
		}
	}
	switch variable, token := text(fields, "env_key"), text(fields, "experimental_bearer_token"); {
	case variable != "" && o.Getenv(variable) == "":
		return nil, finding.Finding{
			Code: finding.LoginMissing, Problem: fmt.Sprintf("Codex's provider %q takes its key from %s, which is not set", name, variable), Next: "set " + variable,
		}
	case variable != "":
		return p.login(o, "custom-provider", o.origin(variable), bearer(o.Getenv(variable)).fixed)
	case token != "":
		return p.login(o, "custom-provider", "the token in Codex's config.toml", bearer(token).fixed)
	case fields["requires_openai_auth"] == true:
		return codexOwnCredential(o, p)
	}
	return p.login(o, "custom-provider", noKey, credential{}.fixed)
}

// login returns a login that forwards Codex's requests to p, with the credential from read.
func (p codexProvider) login(o loginSearch, kind, source string, read func() (credential, error)) (*Login, error) {
	if forced := text(o.own, "forced_login_method"); forced == "chatgpt" && kind == "api-key" || forced == "api" && kind == "chatgpt-login" {
		return nil, finding.Finding{
			Code: finding.LoginInvalid, Problem: "forced_login_method in Codex's settings does not allow " + source,
			Next: "unset any key variable, and run `codex login`",
		}
	}
	fallback := openAIURL
	if kind == "chatgpt-login" {
		fallback = chatGPTURL
	}
	base, err := checkBaseURL("the base URL in Codex's config.toml", cmp.Or(p.base, fallback))
	if err = cmp.Or(err, checkHeaders("the provider in Codex's settings", p.headers)); err != nil {
		return nil, err
	}
	routes := []Route{modelRoute(base, "/responses")}
	if kind == "chatgpt-login" { // The account's plan decides which models it has, and the default.
		routes = append(routes, sideRoute(http.MethodGet, base, "/models"))
	}
	for i := range routes {
		routes[i].Path = "/v1" + routes[i].Path
		if p.query != "" {
			routes[i].Upstream += "?" + p.query
		}
	}
	login, err := newLogin(kind, source, read, routes...)
	if err != nil {
		return nil, err
	}
	login.addHeaders(p.headers)
	login.sendsVersion = p.builtIn
	return login, nil
}
