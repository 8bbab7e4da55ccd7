package hiding

import (
	"bytes"
	"regexp"
)

// documents lists the files of credentials that tools write under any name. A file is one if it
// holds marker, starts as start says, and has a match for secret.
var documents = []struct {
	kind, marker  string
	start, secret func() *regexp.Regexp
}{
	{"Terraform's state", `terraform_version"`, startsJSON, lazyRegexp(`"(?:lineage|planned_values)"\s*:`)},
	{"a cluster's credentials", "Config", startsKubeconfig,
		lazyRegexp(`(?s)\busers"?:.*\b(?:token|password|client-key-data|client-secret)"?: *["']?[\w+/.=-]{8}`)},
	{"a cluster's secret", "kind: Secret", startsKubeconfig, lazyRegexp(`(?ms)` + kindSecret + `.*` + secretData + `|` + secretData + `.*` + kindSecret)},
	{"a registry's login", `auths"`, startsJSON, lazyRegexp(`"(?:auth|password|identitytoken)"\s*:\s*"[^"\s]{8}`)},
	{"a registry's login", `http-basic"`, startsJSON, lazyRegexp(`"password"\s*:\s*"[^"]`)},
	{"a registry's login", `-oauth"`, startsJSON, lazyRegexp(`"git(?:hub|lab)-oauth"\s*:\s*\{\s*"[^"]+"\s*:\s*"[^"]`)},
	{"a cloud's credentials", `refresh_token"`, startsJSON, lazyRegexp(`"refresh_token"\s*:\s*"[\w/.~+-]{20}`)},
	{"a cloud's credentials", `Secret`, startsJSON, lazyRegexp(`"(?:clientSecret|SecretAccessKey)"\s*:\s*"[\w/.~+-]{20}`)},
	{"a cloud's credentials", `client_secret"`, startsJSON, lazyRegexp(`"client_secret"\s*:\s*"[\w/.~+-]{20}`)},
	{"a cloud's credentials", `"appId"`, startsJSON, lazyRegexp(`"password"\s*:\s*"[\w/.~+-]{20}`)},
	{"a cloud's credentials", "aws_secret_access_key", lazyRegexp(comments + `\[[\w .-]+\]`), lazyRegexp(`(?m)^aws_secret_access_key *= *[\w/+]{16}`)},
}

const (
	comments   = `^(?:\s*[#;][^\n]*\n)*\s*`
	kindSecret = `^kind: Secret\b`
	// secretData matches the first value of a Kubernetes Secret, unless it is empty or a placeholder.
	secretData = `^(?:data|stringData):\s+[\w.-]+: *["']?[\w+/|>]`
)

var (
	startsJSON       = lazyRegexp(`^\s*\{\s*"`)
	startsKubeconfig = lazyRegexp(comments + `(?:---\s*|\{\s*")?(?:apiVersion"?: *"?v1\b|kind"?: *"?(?:Config|Secret)\b|clusters"?:|users"?:|current-context"?:)`)
)

// credentialDocument returns the kind of credentials that text holds as a whole, or "".
func credentialDocument(text []byte) string {
	start := bytes.TrimSpace(text[:min(len(text), 1024)])
	if len(start) == 0 || bytes.IndexByte([]byte("{[#;-akcu"), start[0]) < 0 {
		return ""
	}
	for _, d := range documents {
		if bytes.Contains(text, []byte(d.marker)) && d.start().Match(start) && d.secret().Match(text) {
			return d.kind
		}
	}
	return ""
}
