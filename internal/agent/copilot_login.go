package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	"agentflow/internal/base/finding"
)

// copilotLogin finds Copilot's credential for a custom provider, if one is set, or else for
// GitHub.
func copilotLogin(o loginSearch) (*Login, error) {
	find := gitHubLogin
	if o.Getenv("COPILOT_PROVIDER_BASE_URL") != "" {
		find = customLogin
	}
	login, err := find(o)
	if err != nil {
		return nil, err
	}
	login.TLS = o.trust("NODE_EXTRA_CA_CERTS")
	login.modelVariable = "COPILOT_MODEL"
	login.model = o.Getenv(login.modelVariable)
	return login, nil
}

const copilotSetToken = "set COPILOT_GITHUB_TOKEN to a fine-grained token with the Copilot Requests permission, or to the output of `gh auth token`"

func gitHubLogin(o loginSearch) (*Login, error) {
	getenv := o.Getenv
	var variable, token string
	for _, name := range []string{"COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"} {
		if token == "" {
			variable, token = name, getenv(name)
		}
	}
	switch host := cmp.Or(getenv("COPILOT_GH_HOST"), getenv("GH_HOST"), "github.com"); {
	case !strings.EqualFold(host, "github.com"):
		return nil, copilotOtherHost(host)
	case token == "":
		return copilotStored(o)
	}
	return gitHubRoutes(o, variable, func() (credential, error) { return copilotBearer(token) })
}

func copilotBearer(token string) (credential, error) {
	if strings.HasPrefix(token, "ghp_") {
		return credential{}, finding.Finding{Code: finding.LoginInvalid, Problem: "Copilot does not accept a classic personal access token", Next: copilotSetToken}
	}
	return bearer(token), nil
}

func copilotOtherHost(host string) error {
	return finding.Finding{
		Code:    finding.LoginNotBrokered,
		Problem: fmt.Sprintf("the broker holds Copilot logins for github.com, not for %q", host),
		Next:    passInAdvice("COPILOT_GITHUB_TOKEN COPILOT_GH_HOST", "HOST") + ", for each host that it needs",
	}
}

// gitHubRoutes returns the login that signs Copilot's requests with the token from read.
func gitHubRoutes(o loginSearch, source string, read func() (credential, error)) (*Login, error) {
	models, modelsErr := o.baseURL("COPILOT_API_URL", "https://api.githubcopilot.com")
	// Copilot ignores GITHUB_API_URL, which is often set for other tools. It counts only once the
	// operator has sent the token elsewhere on purpose.
	redirected := o.Getenv("COPILOT_API_URL") != ""
	github, githubErr := "https://api.github.com", error(nil)
	if redirected {
		github, githubErr = o.baseURL("GITHUB_API_URL", github)
	}
	if err := errors.Join(modelsErr, githubErr); err != nil {
		return nil, finding.From(err)
	}
	// The token may give access to the operator's repositories. So the only requests to GitHub's
	// own API that pass are those for the account's plan and its organisation's policy.
	login, err := newLogin("github-token", source, read,
		sideRoute(http.MethodGet, github, "/copilot_internal/user"),
		sideRoute(http.MethodGet, github, "/copilot_internal/managed_settings"),
		sideRoute(http.MethodGet, github, "/copilot/mcp_registry"), // Without an answer, every MCP server is blocked.
		sideRoute(http.MethodGet, models, "/models"),
		sideRoute(http.MethodPost, models, "/auto"), // These two choose a model.
		sideRoute(http.MethodPost, models, "/models/session"),
		modelRoute(models, "/chat/completions"), modelRoute(models, "/responses"), modelRoute(models, "/v1/messages"))
	if err != nil {
		return nil, err
	}
	login.TokenPrefix = "github_pat_"
	login.Needless = "api.github.com" // Copilot asks it for an index of the repository, and has no switch for that.
	if !redirected {
		followPlanHost(login.Routes, models)
	}
	return login, nil
}

// followPlanHost sends the routes below models to the host that GitHub names for the account's
// plan, such as api.business.githubcopilot.com. A company's firewall may allow only that host.
func followPlanHost(routes []Route, models string) {
	var host atomic.Value
	observe := func(body []byte) {
		var user struct{ Endpoints struct{ API string } }
		_ = json.Unmarshal(body, &user) // Another answer names no host.
		if match := regexp.MustCompile(`^https://((?:[a-z0-9-]+\.)+githubcopilot\.com)/?$`).FindStringSubmatch(user.Endpoints.API); match != nil {
			host.Store(match[1])
		}
	}
	for i, route := range routes {
		if route.Path == "/copilot_internal/user" {
			routes[i].Observe = observe
		} else if strings.HasPrefix(route.Upstream, models+"/") {
			routes[i].Host = func() string { name, _ := host.Load().(string); return name }
		}
	}
}

// customLogin returns the login for the model service at COPILOT_PROVIDER_BASE_URL.
func customLogin(o loginSearch) (*Login, error) {
	getenv := o.Getenv
	base, err := o.baseURL("COPILOT_PROVIDER_BASE_URL", "")
	if err != nil {
		return nil, err
	}
	kind := strings.ToLower(cmp.Or(getenv("COPILOT_PROVIDER_TYPE"), "openai"))
	if kind != "openai" && kind != "anthropic" || getenv("COPILOT_PROVIDER_API_KEY_COMMAND") != "" {
		return nil, finding.Finding{
			Code:    finding.LoginNotBrokered,
			Problem: "the broker holds custom providers of type openai or anthropic, with no key command",
			Next:    passInAdvice("COPILOT_PROVIDER_BASE_URL NAME", "HOST") + ", for each variable that the provider needs",
		}
	}
	headers, err := parseHeaders("COPILOT_PROVIDER_HEADERS", strings.ReplaceAll(getenv("COPILOT_PROVIDER_HEADERS"), `\n`, "\n"))
	if err != nil {
		return nil, err
	}
	c, source := credential{}, noKey // A local model needs none.
	switch key, token := getenv("COPILOT_PROVIDER_API_KEY"), getenv("COPILOT_PROVIDER_BEARER_TOKEN"); {
	case token != "":
		c, source = bearer(token), "COPILOT_PROVIDER_BEARER_TOKEN"
	case key != "" && kind == "anthropic":
		c, source = inHeader("X-Api-Key", "", key), "COPILOT_PROVIDER_API_KEY"
	case key != "":
		c, source = bearer(key), "COPILOT_PROVIDER_API_KEY"
	}
	route := modelRoute(base, "/chat/completions")
	if kind == "anthropic" {
		route = modelRoute(strings.TrimSuffix(base, "/v1"), "/v1/messages")
	} else if getenv("COPILOT_PROVIDER_WIRE_API") == "responses" {
		route = modelRoute(base, "/responses")
	}
	login, err := newLogin("custom-provider", source, c.fixed, route)
	if err != nil {
		return nil, err
	}
	login.addHeaders(headers)
	login.needsModel = getenv("COPILOT_PROVIDER_MODEL_ID") == ""
	login.env = []string{"COPILOT_PROVIDER_TYPE=" + kind}
	for _, setting := range []string{"WIRE_API", "MODEL_ID", "WIRE_MODEL", "MAX_PROMPT_TOKENS", "MAX_OUTPUT_TOKENS"} {
		if name := "COPILOT_PROVIDER_" + setting; getenv(name) != "" {
			login.env = append(login.env, name+"="+getenv(name))
		}
	}
	return login, nil
}
