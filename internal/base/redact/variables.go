package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// With returns a Filter that also finds these values. kind describes them in messages.
func (s Filter) With(kind string, values ...string) Filter {
	for _, value := range values {
		s.Known = s.Known.with(patternsOf(kind, value, true))
	}
	return s
}

// WithEnv returns a Filter that also finds the obvious secrets in env: the values of variables with
// names such as API_KEY, and the password in any URL.
func (s Filter) WithEnv(env []string) Filter {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		s = s.With("the password in $"+name, passwordsIn(value)...)
		if secretName(name) && !isExistingPath(value) && !isStockValue(value) {
			s = s.With("the value of $"+name, append(secretParts(value), value)...)
		}
	}
	return s
}

// WithPassed returns a Filter that also finds the secrets in variables that were passed to a worker.
// Such a value is a secret whatever its name, unless it is plainly a setting. public holds texts that
// cannot be kept secret, such as the workspace's path. A value that is a part of one is no secret.
func (s Filter) WithPassed(env []string, public ...string) Filter {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		if isSystemName(name) || slices.ContainsFunc(public, func(text string) bool { return strings.Contains(normalize(text), normalize(value)) }) {
			continue
		}
		s = s.WithEnv([]string{entry})
		if isSetting(name, value) {
			continue
		}
		// Of a URL, only the password and any token are secret.
		if !isURL(value) {
			s.Known = s.Known.with(patternsOf("the value of $"+name, value, !readable(value[:min(len(value), prefixLength)])))
		}
		s = s.With("the value of $"+name, secretParts(value)...)
	}
	return s
}

func nameWords(name string) []string {
	return strings.Split(strings.ReplaceAll(strings.ToUpper(name), "-", "_"), "_")
}

func hasSuffix(word, suffixes string) bool {
	return slices.ContainsFunc(strings.Fields(suffixes), func(end string) bool { return strings.HasSuffix(word, end) })
}

// secretName reports whether a name says that its value is a secret.
func secretName(name string) bool {
	words := nameWords(name)
	return !settingName(name) && slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"KEY", "PASS", "PAT", "AUTH", "COOKIE", "WEBHOOK"}, word) || word == "PWD" && len(words) > 1 ||
			hasSuffix(word, "TOKEN SECRET PASSWORD PASSWD PASSPHRASE APIKEY ACCOUNTKEY CREDENTIAL CREDENTIALS")
	})
}

// settingName reports whether a name says that its value is a setting, as TOKEN_FILE and AWS_REGION do.
func settingName(name string) bool {
	words := nameWords(name)
	return hasSuffix(words[len(words)-1], "FILE PATH DIR HOME ROOT SOCK URL NAME USER EMAIL TYPE MODE METHOD LIMIT TTL TIMEOUT ENV ENVIRONMENT "+
		"LEVEL LOG DEBUG FORMAT REGION ZONE HOST DOMAIN MODEL MODULE TARGET PLATFORM VERSION TOOLCHAIN FLAGS OPTS OPTIONS ARGS PROFILE "+
		"PROJECT BUCKET BRANCH IMAGE PROVIDER BACKEND ENABLED")
}

// isSystemName reports whether the system defines the variable, and never as a secret.
func isSystemName(name string) bool {
	return slices.Contains([]string{"PATH", "HOME", "PWD", "TMPDIR", "SHELL", "LANG", "LANGUAGE", "TERM", "COLORTERM", "TZ", "USER", "LOGNAME"}, name)
}

// bareLogin matches an address with a login and no scheme, as in user:password@host:3128 and
// user:password@tcp(host)/database.
var bareLogin = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\w.-]+:[^\s/]\S*@(?:(?:tcp|unix)\(|/|[\w.-]+(?::\d+(?:$|[/?])|/))`)
})

// passwordsIn returns the password of each URL in value, as it is written and decoded. It does not
// use a URL parser, since people leave characters such as # and / in a password unescaped.
func passwordsIn(value string) (passwords []string) {
	if strings.Contains(value, "@") && bareLogin().MatchString(value) {
		value = "://" + value
	}
	for _, rest := range strings.Split(value, "://")[1:] {
		rest, _, _ = strings.Cut(rest, " ")
		user, password, _ := strings.Cut(rest[:max(strings.LastIndexByte(rest, '@'), 0)], ":")
		port, _, hasPath := strings.Cut(password, "/")
		if strings.Contains(user, "/") || hasPath && isNumber(port) || password == user || isStockValue(password) {
			continue
		}
		// The last @ may also belong to the path or the query.
		short, _, _ := strings.Cut(password, "@")
		if !strings.ContainsAny(password[len(short):], "/?") {
			short = password
		}
		decoded, _ := url.PathUnescape(short)
		passwords = append(passwords, short, decoded)
		if len(short) < minSecretLength && short != "" {
			passwords = append(passwords, ":"+short+"@"+rest[len(user)+len(short)+2:])
		}
	}
	return passwords
}

// secretParts returns the parts of a longer value that are secrets by themselves. Those are what
// follows a name such as "password", and any long word that looks random.
func secretParts(value string) (parts []string) {
	const minRandom = 12
	separators := " \t\r\n\"',;&=:{}\\"
	if strings.Contains(value, "://") {
		separators += "/?#@"
	}
	fields := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(separators, r) })
	if strings.HasPrefix(value, "-----") || len(fields) < 2 {
		return nil // The lines of a PEM file are matched whole.
	}
	for i, field := range fields {
		named := i > 0 && (secretName(fields[i-1]) || strings.EqualFold(fields[i-1], "pwd")) && followsName(value, fields[i-1], field)
		host := strings.Contains(value, "://"+field) && !strings.Contains(value, field+"@") || strings.Contains(value, "@"+field)
		if !host && !isStockValue(field) && !isPath(field) && (named || len(field) >= minRandom && !readable(field)) {
			parts = append(parts, field)
		}
	}
	return parts
}

// followsName reports whether text assigns value to name, as in name=value or "name": "value".
func followsName(text, name, value string) bool {
	return slices.ContainsFunc([]string{"=", `="`, "='", ":", ": ", `":"`, `": "`}, func(between string) bool {
		return strings.Contains(text, name+between+value)
	})
}
