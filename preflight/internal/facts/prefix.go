package facts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/toolchain"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// privateNames are where a prefix, such as /usr/local, keeps settings and data beside its programs.
var privateNames = []string{"etc", "var", "data", "private", "envs", "pip.conf", ".condarc", ".npmrc"}

// cargoNames are the logins and downloads in a CARGO_HOME, which Rust's images put in /usr/local.
var cargoNames = []string{"credentials", "credentials.toml", "config", "config.toml", "registry", "git"}

// publicSettings are the certificates and OpenSSL's configuration in a prefix's etc.
var publicSettings = []string{
	"ca-certificates", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "openssl*/certs", "openssl*/cert.pem", "openssl*/openssl.cnf",
}

// privateIn returns the settings and data in a prefix, and in each version if it is a version manager's.
func privateIn(prefix string) (private []string) {
	names := namesIn(prefix)
	isCargo := slices.Contains(names, "bin") && !slices.Contains(names, "lib") && fsutil.Exists(prefix+"/bin/cargo")
	for _, name := range names {
		if slices.Contains(privateNames, name) || isCargo && slices.Contains(cargoNames, name) {
			private = append(private, prefix+"/"+name)
		}
	}
	if slices.Contains(names, "shims") {
		for _, version := range foldersIn(prefix + "/versions") {
			private = append(private, privateIn(version)...)
		}
	}
	if slices.Contains(names, "go.env") {
		private = append(private, toolchain.SettingsWithTokens(prefix)...)
	}
	if slices.Contains(names, "lib") {
		private = append(private, toolchain.SettingsWithTokens(prefix+"/lib/node_modules/npm")...)
	}
	return private
}

// foldersIn returns the folders in dir, without links.
func foldersIn(dir string) (folders []string) {
	listing, _ := os.ReadDir(dir + "/.") // What cannot be listed is not shown. The dot keeps a named pipe from being opened.
	for _, d := range listing {
		if d.IsDir() {
			folders = append(folders, dir+"/"+d.Name())
		}
	}
	return folders
}

// findPrivate looks for settings and data in the system folders. patterns are the policy's.
// What they show of /etc is also shown of a prefix's etc, where some systems keep the defaults.
func (s *System) findPrivate(workspace string, patterns []string) {
	var found []string
	if slices.Contains(s.dirs, "/usr") {
		found = slices.Concat(privateIn("/usr"), privateIn("/usr/local"))
		standard := []string{"bin", "sbin", "lib", "lib64", "libexec", "include", "share", "etc", "var", "games", "src", "man"}
		for _, prefix := range foldersIn("/usr/local") {
			if !slices.Contains(standard, filepath.Base(prefix)) {
				found = append(found, privateIn(prefix)...)
			}
		}
	}
	if slices.Contains(s.dirs, "/private/etc") { // macOS shows all of it.
		found = append(found, "/private/etc/npmrc", "/private/etc/pip.conf", "/private/etc/uv", "/private/etc/xdg", "/private/etc/conda")
	}
	for _, r := range existing(found) {
		holdsSystem := slices.ContainsFunc(s.dirs, func(dir string) bool { return fsutil.Within(r.Real, dir) })
		if s.Shows(r.Real) && !holdsSystem && !fsutil.Within(workspace, r.Real) {
			s.private = append(s.private, r.Real)
		}
	}
	public := slices.Clone(publicSettings)
	for _, pattern := range patterns {
		if rel, inEtc := strings.CutPrefix(pattern, "/etc/"); inEtc {
			public = append(public, rel)
		}
	}
	for _, dir := range s.private {
		for _, r := range existing(matchesIn(dir, public)) {
			s.shown, s.public = append(s.shown, r), append(s.public, r.Real)
		}
	}
}

func existing(files []string) []paths.Resolved {
	return slices.DeleteFunc(resolveAbsolute(files), func(r paths.Resolved) bool { return r.Info == nil })
}

// matchesIn returns the paths in a prefix's etc that the patterns name. They may not exist.
// Only the first name of a pattern may have a *.
func matchesIn(etc string, patterns []string) (matches []string) {
	if filepath.Base(etc) != "etc" {
		return nil
	}
	for _, name := range namesIn(etc) {
		for _, pattern := range patterns {
			first, rest, _ := strings.Cut(pattern, "/")
			if match, _ := filepath.Match(first, name); match { // Built-in patterns are well formed.
				matches = append(matches, filepath.Join(etc, name, rest))
			}
		}
	}
	return matches
}

// hidePrivate adds a rule that hides each private path which the rules would show, apart from
// its certificates. The new rules come first, so that a read path which names the same path wins.
func hidePrivate(project job.Project, rules []sandbox.Rule, private []string) []sandbox.Rule {
	var added []sandbox.Rule
	for _, p := range Distinct(private) {
		r := paths.Resolve("/", p)
		shows := func(rule sandbox.Rule) bool { return rule.Access == sandbox.Read && fsutil.Within(rule.Path, r.Real) }
		if r.Info == nil || fsutil.Within(project.Workspace, r.Real) || !slices.ContainsFunc(rules, shows) {
			continue
		}
		added = append(added, sandbox.Rule{Path: r.Real, Access: sandbox.Hidden})
		public := readRules(project, existing(matchesIn(r.Real, publicSettings)))
		for _, rule := range public {
			if fsutil.Within(r.Real, rule.Path) && rule.Path != r.Real {
				added = append(added, rule)
			}
		}
	}
	return append(added, rules...)
}
