package hiding

import (
	"bytes"
	"slices"
	"strings"
)

// WithoutLogins returns a tool's settings without their passwords and tokens, including those in
// comments. It reads lines of INI, properties, YAML and TOML, and also XML. A value that only names
// a variable stays.
//
// The verdict is Shown if there was no login. It is Hidden, and rest is nil, if no setting is left or
// if the logins cannot be taken out.
func WithoutLogins(data []byte) (rest []byte, verdict Verdict) {
	decoded, isText := asText(data)
	if !isText {
		return nil, Hidden
	}
	text := string(decoded)
	var kept string
	switch start := strings.TrimSpace(text); {
	case strings.HasPrefix(start, "<") && !nuGetOrMaven().MatchString(text): // Many programs have a settings.xml.
		kept = text
	case len(text) > maxSettings:
		return nil, Hidden
	case strings.HasPrefix(start, "<"):
		kept = withoutXMLLogins(text)
	default:
		kept = withoutLoginLines(text)
		if kept != text && strings.HasPrefix(start, "{") { // JSON would be left broken.
			return nil, Hidden
		}
	}
	switch {
	case Credential([]byte(kept)) != "":
		return nil, Hidden
	case kept == text:
		return data, Shown
	case isUTF16(data) || !holdsSetting().MatchString(kept):
		return nil, Hidden
	}
	return append(bytes.Clone(data[:len(data)-len(decoded)]), kept...), Redacted
}

// maxSettings is the size above which settings are hidden unread. It bounds the time that the patterns below take.
const maxSettings = 64 << 10

var (
	nuGetOrMaven = lazyRegexp(`(?i)<(?:configuration|servers|proxies|profiles|mirrors|settingsSecurity)\b`)
	holdsSetting = lazyRegexp(`(?m)^\s*[^\s#;\[]`)
	anyLine      = lazyRegexp(`[^\r\n]*(?:\r\n?|\n|$)`)
	// assigned matches a name and its separator anywhere in a line. spaced matches a line that has only space between the two.
	assigned = lazyRegexp(`([\w.-]+)["']?[ \t]*[=:][ \t]*`)
	spaced   = lazyRegexp(`^[\s#;]*(?:\S*[:"'])?([\w.-]+)["']?[ \t]+([^\s=:]+\s*)$`)
	// harmless matches a value that is empty, a switch, a version, or nothing but a variable.
	harmless = lazyRegexp(`(?i)^["']?(?:|true|false|null|\d{1,3}\.\d{1,3}\.\d{1,3}|\$\{[\w.]+(?::?-|\?)?\}|\$[A-Z_]+|%\w+%|\$\{\{[\w. ]+\}\})["']?(?:\s*$|\s*[,}]\s|\s+#)`)

	nameWord    = lazyRegexp(`[A-Z]?[a-z]+|[A-Z]+`)
	secretName  = lazyRegexp(`(?i)passw|passphrase|token|secret|credential|apikey|authident|authorization|extraheader|^bundle_.*__(?:com|org|net|io|dev)$`)
	secretWords = strings.Fields("auth pass pwd key pat login master")
	// A name with one of these last words says where a login is, or how it is used.
	aboutWords = strings.Fields("file path dir url uri type helper provider providers store name alias id version timeout length")

	address     = lazyRegexp(`//[^\s"'<>]+`)
	userInfo    = lazyRegexp(`(://)([^\s/"'<>]+)@`)
	variable    = lazyRegexp(`^(?:git|(?:[^:]*:)?(?:\$\{[\w.]+\}|\$[A-Z_]+|%\w+%):?)$`)
	addressPart = lazyRegexp(`(?i)(?:/auth/|/t/|(?:token|key|sig|password)=)[\w%-]{8,}|[/_-][a-z0-9]{16,}`)
	// bareLogin matches a proxy's address without a scheme, as in user:password@host.
	bareLogin  = lazyRegexp(`[=\s"']\w[\w.-]*:[^\s@/$]+@[a-z\d-]+[.:]`)
	knownToken = lazyRegexp(`(?:gh[pousr]_|npm_)[A-Za-z0-9]{20}|(?:github_pat_|glpat-|pypi-AgE|xox[abp]-|sntry[su]_|AIza)[\w-]{20}|AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.eyJ`)
)

// namesSecret reports whether a setting of this name holds a password or a token.
func namesSecret(name string) bool {
	words := nameWord().FindAllString(name, -1)
	if len(words) == 0 {
		return false
	}
	last := strings.ToLower(words[len(words)-1])
	if last == "key" && len(words) > 1 && slices.Contains([]string{"project", "cache", "public"}, strings.ToLower(words[len(words)-2])) {
		return false
	}
	return slices.Contains(secretWords, last) || secretName().MatchString(name) && !slices.Contains(aboutWords, last)
}

// withoutUserInfo removes the user and password from each URL, unless the secret is a variable.
func withoutUserInfo(text string) string {
	return userInfo().ReplaceAllStringFunc(text, func(match string) string {
		if variable().MatchString(match[len("://") : len(match)-1]) {
			return match
		}
		return "://"
	})
}

// holdsToken reports whether text has a token of a known form, or a URL with a token in its path or query.
func holdsToken(text string) bool {
	for _, url := range address().FindAllString(text, -1) {
		for _, part := range addressPart().FindAllString(url[2:], -1) {
			digits := len(part) - len(strings.Map(dropDigit, part))
			if digits >= 3 || digits > 0 && part != strings.ToLower(part) || strings.Contains(part, "=") {
				return true
			}
		}
	}
	// Maven's scm:git:git@host names the user git, and no password.
	isLogin := func(match string) bool { return !strings.Contains(match, ":git@") }
	return knownToken().MatchString(text) || slices.ContainsFunc(bareLogin().FindAllString(text, -1), isLogin)
}

func dropDigit(r rune) rune {
	if '0' <= r && r <= '9' {
		return -1
	}
	return r
}

func withoutLoginLines(text string) string {
	var kept strings.Builder
	for lines := anyLine().FindAllString(withoutUserInfo(text), -1); len(lines) > 0; {
		n := loginLines(lines)
		if n == 0 {
			kept.WriteString(lines[0])
		}
		lines = lines[max(n, 1):]
	}
	return kept.String()
}

// loginLines returns how many of the first lines make up one login, or 0 if the first line starts none.
func loginLines(lines []string) int {
	line := lines[0]
	if m := spaced().FindStringSubmatch(line); m != nil && namesSecret(m[1]) && !harmless().MatchString(m[2]) && isValue(line, m[2]) {
		return valueLines(lines)
	}
	for _, at := range assigned().FindAllStringSubmatchIndex(line, -1) {
		// A name after "//" is a host, before its port.
		if strings.HasSuffix(line[:at[2]], "//") || !namesSecret(line[at[2]:at[3]]) {
			continue
		}
		value := line[at[1]:]
		if strings.HasSuffix(line[:at[2]], "${") && strings.HasPrefix(value, "-}") { // As in ${TOKEN:-}, whose default is empty.
			continue
		}
		if !harmless().MatchString(value) || strings.Trim(value, "\"' \t\r\n") == "" && valueLines(lines) > 1 {
			return valueLines(lines)
		}
	}
	if holdsToken(line) {
		return 1
	}
	return 0
}

// isValue tells a setting that was commented out from a comment of two words, such as "# token settings".
func isValue(line, word string) bool {
	return !strings.ContainsAny(line, "#;") || strings.ContainsAny(word, `"0123456789`)
}

// valueLines returns how many lines the setting on the first line takes. A value goes on after a
// backslash, inside triple quotes, and on lines that are indented further.
func valueLines(lines []string) int {
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	end, quoted := 1, false
	for n := 1; n < len(lines); n++ {
		last := strings.TrimRight(lines[n-1], "\r\n")
		quoted = quoted != ((strings.Count(last, `"""`)+strings.Count(last, "'''"))%2 == 1)
		if quoted || strings.HasSuffix(last, `\`) {
			end = n + 1
		} else if strings.TrimSpace(lines[n]) != "" {
			if indent(lines[n]) <= indent(lines[0]) {
				break
			}
			end = n + 1
		}
	}
	return end
}

var (
	// xmlLogin matches the sections of NuGet and Maven that hold only logins, an entry of NuGet, and an element with text.
	xmlLogin = lazyRegexp(`(?is)<apikeys>.*?</apikeys>|<httpHeaders>.*?</httpHeaders>|<\w+\s(?:"[^"]*"|'[^']*'|[^<>"'])*(?:/>|>\s*</add>)|` +
		`<([\w.-]+)(?:\s[^<>]*)?>((?:[^<]|<!\[CDATA\[.*?\]\]>)*)</[\w.-]+>`)
	xmlAttribute = lazyRegexp(`([\w.-]+)\s*=\s*("[^"]*"|'[^']*')`)
)

func withoutXMLLogins(text string) string {
	return xmlLogin().ReplaceAllStringFunc(withoutUserInfo(text), func(element string) string {
		if isXMLLogin(element) {
			return ""
		}
		return element
	})
}

func isXMLLogin(element string) bool {
	if lower := strings.ToLower(element); strings.HasPrefix(lower, "<apikeys>") || strings.HasPrefix(lower, "<httpheaders>") || holdsToken(element) {
		return true
	}
	settings := map[string]string{}
	if m := xmlLogin().FindStringSubmatch(element); m != nil {
		settings[m[1]] = strings.TrimSpace(m[2])
	}
	for _, m := range xmlAttribute().FindAllStringSubmatch(element, -1) {
		settings[strings.ToLower(m[1])] = m[2]
	}
	if name, isEntry := settings["key"]; isEntry {
		settings[strings.Trim(name, `"'`)] = settings["value"]
		delete(settings, "key")
	}
	for name, value := range settings {
		if namesSecret(name) && !harmless().MatchString(value) {
			return true
		}
	}
	return false
}
