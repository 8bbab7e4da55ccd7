package hiding

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"agentflow/internal/base/fsutil"
)

// Every name in this file is case-folded.

// testForSecretName returns the test for a file that a pattern of the default policy matches.
func testForSecretName(name string, origin Origin) Test {
	if strings.HasSuffix(name, ".d.ts") { // Type declarations hold no values.
		return HideIfCredential
	}
	switch extension := path.Ext(cmp.Or(originalName(name), name)); {
	case extension != ".pem" && extension != ".key":
		return Hide
	case origin == Installed && extension == ".pem":
		return HideIfCredential
	}
	return ShowIfPublic
}

// testForOtherName returns the test for a file that no pattern hides.
func testForOtherName(rel, name string, origin Origin) Test {
	name = cmp.Or(originalName(name), name)
	switch {
	case isSettings(rel, name):
		return RedactLogins
	case origin == Untracked && isSecretValue(rel, name):
		return Hide
	case origin == Untracked || suggestsKey(name):
		return HideIfCredential
	}
	return Show
}

// isSecretValue reports whether a file is named like one of the single values that Docker Compose
// and others keep in a folder called secrets. Source code in such a folder has another extension.
func isSecretValue(rel, name string) bool {
	extension := path.Ext(name)
	return (extension == "" || extension == ".txt") && fsutil.Fold(path.Base(path.Dir(rel))) == "secrets" && name != "readme.txt"
}

// isSettings reports whether a file holds a tool's settings, among which the tool also keeps logins.
func isSettings(rel, name string) bool {
	switch name {
	case ".npmrc", "npmrc", ".yarnrc", ".yarnrc.yml", ".yarnrc.yaml", ".pnpmrc", "bunfig.toml", ".bunfig.toml", ".bowerrc",
		"pip.conf", "pip.ini", "uv.toml", "poetry.toml", "auth.toml", "pdm.toml", ".condarc", ".gemrc",
		"gradle.properties", "local.properties", "key.properties", "keystore.properties", "signing.properties", "secrets.properties",
		"settings.xml", "settings-security.xml", "nuget.config",
		"sentry.properties", ".sentryclirc", ".gitconfig", ".gitmodules", ".lfsconfig", ".wgetrc", ".databrickscfg":
		return true
	case "config", "config.toml":
		folder := fsutil.Fold(path.Base(path.Dir(rel)))
		return folder == ".cargo" || folder == ".bundle"
	}
	return false
}

// suggestsKey reports whether a name makes it worth reading a tracked file.
func suggestsKey(name string) bool {
	switch path.Ext(name) {
	case ".p8", ".pk8", ".der", ".crt", ".cer", ".cert", ".asc", ".gpg", ".pgp", ".jwk", ".jwks", ".ovpn", ".priv", ".private", ".rsa", ".agekey":
		return true
	case "", ".json", ".txt":
		return slices.ContainsFunc(keyWords, func(word string) bool { return strings.Contains(name, word) })
	}
	return strings.HasPrefix(name, "id_rsa") || strings.HasPrefix(name, "id_ed25519") || strings.HasPrefix(name, "id_ecdsa")
}

var keyWords = []string{"key", "id_", "rsa", "priv", "secret", "cred", "account", "auth.", "identity", "adminsdk"}

var (
	exampleWords = strings.Fields("example examples sample template tmpl tpl dist defaults schema baseline " +
		"test testing fixture dummy fake mock debug truststore cacerts")
	exampleFolders = strings.Fields("testdata test-data test_data fixtures __fixtures__ test-fixtures test_fixtures __tests__ __mocks__ " +
		"test tests spec example examples sample samples templates locale locales lang translations i18n workflows")
	// exampleNames and templateExtensions mark an example only as a whole name, or as its end.
	exampleNames       = strings.Fields(".env.default default.env .env.ci .env.e2e")
	templateExtensions = strings.Fields(".j2 .jinja .erb .stub .skel .md")
	// In these folders, "test" is the name of a real deployment.
	deploymentFolders = strings.Fields("env envs environments overlays stages deploy deployments config terraform infra clusters inventories")
)

// isExample reports whether a path marks its file as an example, a template or a test's fixture.
func isExample(rel, name string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) > 0 && words[len(words)-1] == "local" { // As in .env.test.local, which overrides the shared file.
		return false
	}
	deployment := false
	for folder := range strings.SplitSeq(fsutil.Fold(path.Dir(rel)), "/") {
		deployment = deployment || slices.Contains(deploymentFolders, folder)
		if slices.Contains(exampleFolders, folder) && (folder != "test" || !deployment) {
			return true
		}
	}
	if strings.Contains(name, ".tfstate") {
		return false
	}
	return slices.Contains(exampleNames, name) || slices.Contains(templateExtensions, path.Ext(name)) ||
		slices.ContainsFunc(words, func(word string) bool { return slices.Contains(exampleWords, word) })
}

// copyMark matches what file managers and browsers add to a copy's name, as in "a copy 2.json" and "a (1).json".
var copyMark = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.+?)(?: -)? (?:copy(?: \d+)?|\((?:copy|\d+)\)|\d+)(\.[^ ]+)?$`)
})

// originalName returns the name of the file that name is a backup, a copy or an editor's swap file
// of. It returns "" if name is none of those.
func originalName(name string) (original string) {
	for shorter := withoutBackupMark(name); shorter != name && shorter != "" && shorter != "." && shorter != ".."; shorter = withoutBackupMark(name) {
		name, original = shorter, shorter
	}
	return original
}

func withoutBackupMark(name string) string {
	if name == "" {
		return ""
	}
	if name[len(name)-1] == '~' || name[len(name)-1] == '#' {
		return strings.TrimPrefix(name[:len(name)-1], "#")
	}
	at := len(name) - 1
	for at > 0 && name[at] != '.' && name[at] != '-' && name[at] != '_' {
		at--
	}
	stem, mark := name[:at], name[at+1:]
	switch mark {
	case "bak", "backup", "bkp", "bk", "old", "orig", "original", "prev", "save", "saved", "tmp", "copy", "new":
		return stem
	case "swp", "swo", "un":
		// Vim puts a dot before the name, unless the name starts with one.
		if rest := strings.TrimPrefix(stem, "."); strings.ContainsAny(rest, "._") {
			return rest
		}
		return stem
	}
	if name[at] == '.' && mark != "" && !unicode.IsLetter(rune(mark[0])) && strings.Trim(mark, "~0123456789") == "" {
		return stem
	}
	if strings.IndexByte(name, ' ') >= 0 {
		return copyMark().ReplaceAllString(name, "$1$2")
	}
	return name
}
