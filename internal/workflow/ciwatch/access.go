package ciwatch

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
)

// apiAddress validates the value of GITHUB_API_URL, and returns the only address that the token is
// sent to. Its error leaves out the value, which could hold a password.
func apiAddress(value string) (*url.URL, error) {
	api, err := url.Parse(cmp.Or(strings.TrimSpace(value), "https://api.github.com"))
	var problem string
	switch {
	case err != nil || api.Hostname() == "" || api.Scheme != "https" && api.Scheme != "http":
		problem = "is not a web address"
	case api.User != nil || api.RawQuery != "" || api.Fragment != "":
		problem = "holds more than a host and a path"
	case api.Scheme == "http" && !isLoopback(api.Hostname()):
		problem = "is plain HTTP, which would show the token to the network"
	default:
		api.Host, api.Path = strings.ToLower(api.Host), strings.TrimRight(api.Path, "/")+"/"
		return api, nil
	}
	return nil, finding.Finding{
		Code: finding.GitHubURLInvalid, Problem: "GITHUB_API_URL " + problem,
		Next: "unset it for github.com, or set it to an address such as https://github.example.com/api/v3",
	}
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// loginHost is the name under which gh keeps the token for an API.
func loginHost(api *url.URL) string {
	host := strings.TrimSuffix(api.Host, ":443")
	if host == "api.github.com" || strings.HasSuffix(host, ".ghe.com") {
		return strings.TrimPrefix(host, "api.")
	}
	return host
}

// tokenAdvice says how to get a token that can read all that the watcher needs. A token's prefix shows
// its kind. source is as findToken returns it.
func tokenAdvice(token, source string) string {
	login := "run `gh auth login`"
	if token != "" && strings.HasSuffix(source, "_TOKEN") {
		login = "unset " + source + " and " + login // The variable would still come first.
	}
	others := login + ", or set GH_TOKEN to a classic token with the scope repo, or to a GitHub App's token"
	switch {
	case strings.HasPrefix(token, "github_pat_"):
		return "GitHub lets no fine-grained token read a private repository's check runs, so " + others
	case strings.HasPrefix(token, "ghs_"), strings.HasPrefix(token, "ghu_"):
		return "give the app, or the job under `permissions:`, read access to actions, checks, contents, pull-requests and statuses"
	}
	return others
}

// findToken returns a token and where it came from, or else why there is none.
func findToken(ctx context.Context, workspace string, api *url.URL) (token, source string) {
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN"} {
		if token := strings.TrimSpace(os.Getenv(name)); token != "" {
			return token, name
		}
	}
	path, err := hosttool.Find("gh", workspace)
	if err != nil {
		return "", "GH_TOKEN and GITHUB_TOKEN are not set, and there is no gh outside the workspace"
	}
	gh := hosttool.Command{
		Path: path, Args: []string{"auth", "token", "--hostname=" + loginHost(api)}, Dir: "/", Timeout: time.Minute,
		Env: []string{"PATH=" + hosttool.Path(workspace), "GH_NO_UPDATE_NOTIFIER=1", "DO_NOT_TRACK=1"},
	}
	// gh needs these variables to find its settings and the system's keyring.
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "GH_CONFIG_DIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"} {
		if value := os.Getenv(name); value != "" {
			gh.Env = append(gh.Env, name+"="+value)
		}
	}
	out, err := gh.Output(ctx)
	token = strings.TrimSpace(string(out))
	if err != nil || token == "" {
		return "", "GH_TOKEN and GITHUB_TOKEN are not set, and `gh auth token` has none for " + loginHost(api)
	}
	return token, "`gh auth token`"
}
