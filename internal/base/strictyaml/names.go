package strictyaml

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// Word returns the text of v, which must be one line with no space around it.
// A name with a stray space or line break would silently name something else.
func (v Value) Word() (string, bool) {
	text, ok := v.Text()
	if ok && (strings.ContainsFunc(text, unicode.IsControl) || strings.TrimSpace(text) != text) {
		v.Invalid(fmt.Sprintf("%s is %s, which holds a control character or has space around it", v.label(), Quote(text)),
			"remove that character, and write several values as a list")
		return "", false
	}
	return text, ok
}

// FolderOfPattern returns the folder whose whole content a pattern names, such as src/ for src/**.
// Any other text is returned as it is.
func FolderOfPattern(text string) string {
	for _, all := range []string{"**/*", "**", "*"} {
		if folder, found := strings.CutSuffix(text, all); found && folder == "" {
			return "."
		} else if found && strings.HasSuffix(folder, "/") && !strings.ContainsAny(folder, "*?") {
			return folder
		}
	}
	return text
}

// Path returns v as a literal path. It cleans a plain relative path, keeping a trailing slash. It
// returns a path that starts with / or ~, or contains "..", unchanged, since its meaning depends on
// the disk.
func (v Value) Path() (string, bool) {
	text, ok := v.Word()
	text = FolderOfPattern(text)
	switch {
	case !ok:
		return "", false
	case strings.ContainsAny(text, "*?"):
		v.Invalid(fmt.Sprintf("%s takes literal paths, and %s is a pattern", v.Name, Quote(text)),
			"name each file, or the folder that holds them")
		return "", false
	case text[0] == '/', text[0] == '~', slices.Contains(strings.Split(text, "/"), ".."):
		return text, true
	}
	clean := path.Clean(text)
	if clean != "." && strings.HasSuffix(text, "/") {
		clean += "/"
	}
	if clean[0] == '~' {
		// Without its ./ this would name the home folder.
		clean = "./" + clean
	}
	return clean, true
}

// EnvName returns v as the name of a variable that may be passed to a worker.
func (v Value) EnvName() (string, bool) {
	const namesOnly = "list only the variable's name, and set its value in the environment that runs agentflow"
	if v.IsMapping() {
		v.Invalid(v.Name+" holds names only, not values", namesOnly)
		return "", false
	}
	name, ok := v.Text()
	if ok && strings.Contains(name, "=") {
		v.Invalid(v.Name+" holds names only, and this entry has the form NAME=value", namesOnly)
		return "", false
	}
	if !ok || !v.CheckEnvName(name) {
		return "", false
	}
	return name, true
}

// CheckEnvName reports whether a worker may be given a variable with this name, and records a finding
// at v if not. The finding quotes only a valid name, since anything else may be a secret.
func (v Value) CheckEnvName(name string) bool {
	switch {
	case name == "" || strings.ContainsFunc(name, notInName) || unicode.IsDigit(rune(name[0])):
		v.Invalid(v.label()+" is not a variable's name", "write one exact name per entry, using letters, digits and underscores")
	case name == "HOME", name == "TMPDIR", name == "PATH", name == "PWD", strings.HasPrefix(name, "AGENTFLOW_"):
		v.Invalid(fmt.Sprintf("%s is set by agentflow and cannot be passed in", clip(name)), "remove it from "+v.Name)
	default:
		return true
	}
	return false
}

func notInName(r rune) bool {
	return r != '_' && (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r))
}
