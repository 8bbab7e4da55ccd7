package gitview

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// copiedSettings are the only settings that a view takes over. Each changes what everyday commands
// print or store, and none names a program or holds a credential. A star stands for a name.
const copiedSettings = ` user.name user.email init.defaultbranch extensions.objectformat
	core.filemode core.symlinks core.ignorecase core.precomposeunicode core.autocrlf core.eol
	core.quotepath core.abbrev core.whitespace core.trustctime core.checkstat
	diff.algorithm diff.context diff.renames diff.renamelimit diff.noprefix diff.mnemonicprefix
	diff.indentheuristic diff.ignoresubmodules diff.submodule diff.relative diff.interhunkcontext
	status.showuntrackedfiles status.short status.branch status.renames status.relativepaths
	log.date log.decorate log.follow log.abbrevcommit log.mailmap blame.date blame.showemail
	log.showroot log.diffmerges format.pretty blame.showroot blame.blankboundary branch.sort tag.sort
	status.aheadbehind status.submodulesummary grep.fullname grep.column
	grep.linenumber grep.patterntype grep.extendedregexp merge.conflictstyle merge.ff
	i18n.commitencoding i18n.logoutputencoding
	remote.*.url remote.*.pushurl remote.*.fetch branch.*.remote branch.*.merge
	submodule.*.url submodule.*.active submodule.*.ignore
`

// fileSettings name a file that git reads. A view takes one over if the file is in the checkout.
const fileSettings = "blame.ignorerevsfile core.excludesfile core.attributesfile"

func namesFileInCheckout(s git.Setting) bool {
	return slices.Contains(strings.Fields(fileSettings), s.Key) && filepath.IsLocal(s.Value) &&
		!strings.HasPrefix(s.Value, "~") && !fsutil.Within(".git", filepath.Clean(s.Value))
}

// structuralSettings are what `git init` and `git clone` write besides. A view does without them.
const structuralSettings = "core.repositoryformatversion core.bare core.logallrefupdates remote.*.mirror"

// configFile returns the view's configuration. whole is set if it loses nothing of the repository's own.
func configFile(settings []git.Setting, bare bool) (config string, whole bool) {
	var text strings.Builder
	version, whole, copied := 0, true, strings.Fields(copiedSettings)
	for _, s := range settings {
		section, rest, _ := strings.Cut(s.Key, ".")
		header, pattern, name, setting := section, s.Key, "", rest
		if dot := strings.LastIndexByte(rest, '.'); dot >= 0 {
			name, setting = rest[:dot], rest[dot+1:]
			header, pattern = section+" "+quote(name), section+".*."+setting
		}
		value := s.Value
		if setting == "url" || setting == "pushurl" || setting == "remote" {
			value = withoutCredentials(value)
		}
		// Git allows a URL in place of a remote's name. The section pretty holds the formats that format.pretty can name.
		keep := (slices.Contains(copied, pattern) || section == "pretty" || namesFileInCheckout(s)) && !strings.ContainsAny(name, ":?")
		if s.Scope == "local" && (value != s.Value || !keep && !slices.Contains(strings.Fields(structuralSettings), pattern)) {
			whole = false
		}
		if keep {
			fmt.Fprintf(&text, "[%s]\n\t%s = %s\n", header, setting, quote(value))
		}
		if s.Key == "extensions.objectformat" {
			version = 1
		}
	}
	// Repacking would copy the whole history into the view.
	const fixed = "[core]\n\trepositoryformatversion = %d\n\tbare = %t\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
	return fmt.Sprintf(fixed, version, bare) + text.String(), whole
}

// withDefaultCheckout returns the settings without those that change what a checkout writes.
func withDefaultCheckout(settings []git.Setting) (kept []git.Setting) {
	for _, s := range settings {
		switch s.Key {
		case "core.filemode", "core.symlinks", "core.eol", "core.attributesfile":
			continue
		case "core.autocrlf":
			s.Value = git.StoringOnly(s.Value)
		}
		kept = append(kept, s)
	}
	return kept
}

const redacted = "REDACTED"

// urlPatterns match the parts of an address that are safe to show.
var urlPatterns = sync.OnceValue(func() (p struct{ scheme, host, segment, word *regexp.Regexp }) {
	p.scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	p.host = regexp.MustCompile(`^([\pL\pN._-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]*)?$`)
	p.segment = regexp.MustCompile(`^([\pL\pN ._~+-]|%20)*$`)
	p.word = regexp.MustCompile(`[A-Za-z0-9]+`)
	return p
})

// withoutCredentials returns a remote's address without its login, query and fragment. It also
// replaces each part of the path that could be a token.
func withoutCredentials(address string) string {
	p := urlPatterns()
	scheme := p.scheme.FindString(address)
	rest, separator := address[len(scheme):], "/"
	if scheme == "" {
		before, _, found := strings.Cut(rest, ":")
		if !found || strings.Contains(before, "/") {
			return address // A folder on this machine.
		}
		if strings.HasPrefix(rest[len(before):], "::") {
			return redacted // The arguments of a remote helper can be anything.
		}
		separator = ":"
	}
	// A password may hold any character, so the login reaches to the last @.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		if strings.ContainsAny(rest[:at], "?#") {
			return scheme + redacted // The @ may belong to the query.
		}
		if rest[:at] == "git" {
			scheme += "git@"
		}
		rest = rest[at+1:]
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	host, path, hasPath := strings.Cut(rest, separator)
	if !p.host.MatchString(host) || !hasPath && couldBeToken(host) {
		host = redacted
	}
	if !hasPath {
		return scheme + host
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if !p.segment.MatchString(segment) || couldBeToken(segment) {
			segments[i] = redacted
		}
	}
	return scheme + host + separator + strings.Join(segments, "/")
}

// couldBeToken reports whether text looks random, unlike the names that people give to projects.
func couldBeToken(text string) bool {
	kind := func(c byte) byte { return c >> 5 } // Digits, capitals and small letters differ in these bits.
	changes := 0
	for _, word := range urlPatterns().word.FindAllString(text, -1) {
		if len(word) >= 24 || len(word) >= 16 && strings.ContainsAny(word, "0123456789") {
			return true
		}
		for i := 1; i < len(word); i++ {
			// In a name such as AwsSdk, a capital starts a word of several small letters.
			startsWord := kind(word[i-1]) == kind('A') && kind(word[i]) == kind('a')
			endsWord := i > 1 && kind(word[i-2]) == kind('a') && kind(word[i-1]) == kind('a') && kind(word[i]) == kind('A')
			if kind(word[i-1]) != kind(word[i]) && !startsWord && !endsWord {
				changes++
			}
		}
	}
	return len(text) >= 12 && changes >= 4
}

// userFile returns the path of a file in the user's own folder of Git settings.
func userFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git", name)
}

// usualConfigFiles returns the configuration files that git reads if they exist.
func usualConfigFiles(repo *git.Repo) []string {
	return []string{
		filepath.Join(os.Getenv("HOME"), ".gitconfig"), userFile("config"),
		filepath.Join(repo.CommonDir, "config"), filepath.Join(repo.GitDir, "config.worktree"),
	}
}

// otherConfigFiles returns the further files from which the settings came, or could come.
func otherConfigFiles(repo *git.Repo, settings []git.Setting) (files []string) {
	known := append(usualConfigFiles(repo), "")
	for _, s := range settings {
		for _, file := range []string{s.File, s.Include()} {
			if !slices.Contains(known, file) && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// userRules returns the user's own ignore rules or attributes, followed by the repository's.
// key is the setting that names the user's file.
func (u *update) userRules(key, userName, repoName string) string {
	user, own := userFile(userName), filepath.Join(u.src.Repo.CommonDir, "info", repoName)
	for _, s := range u.settings {
		// The repository's own settings could name any file of the host.
		if s.Key == key && (s.Scope == "global" || s.Scope == "system") {
			user = fsutil.Absolute(u.src.Repo.Top, s.Value)
		}
	}
	u.inputs.watch(user, own)
	text, _ := git.ReadFile(user) // Git too goes on without it.
	var rules strings.Builder
	for _, part := range []string{string(text), readText(own)} {
		if part != "" {
			rules.WriteString(strings.TrimPrefix(part, "\uFEFF") + "\n")
		}
	}
	return rules.String()
}
