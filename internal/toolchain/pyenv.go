package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/policies"
)

// An envFamily is pyenv, or one of the managers that work as it does.
type envFamily struct{ name, language string }

// envFamilyAt returns the manager whose folder is root.
func envFamilyAt(root string) (envFamily, bool) {
	for _, f := range []envFamily{{"pyenv", "python"}, {"rbenv", "ruby"}, {"nodenv", "node"}, {"goenv", "go"}, {"jenv", "java"}} {
		if strings.TrimPrefix(filepath.Base(root), ".") == f.name || filepath.Clean(os.Getenv(strings.ToUpper(f.name)+"_ROOT")) == root ||
			fsutil.Exists(root+"/libexec/"+f.name) {
			return f, true
		}
	}
	return envFamily{}, false
}

// A pyenv is one installation of an envFamily, whose folder is root.
type pyenv struct {
	envFamily
	host host
	root string
	// reads is as in Options.
	reads []string
}

// choose selects versions from the manager's variable, or else from the nearest version file, or else from the global one.
func (p pyenv) choose(_ context.Context, dir string) (c choice) {
	source := strings.ToUpper(p.name) + "_VERSION"
	wanted := strings.FieldsFunc(os.Getenv(source), func(r rune) bool { return r == ':' })
	if len(wanted) == 0 {
		source = p.root + "/version"
		for _, above := range upFrom(dir) {
			if file := filepath.Join(above, "."+p.language+"-version"); fsutil.Exists(file) {
				source = file
				break
			}
		}
		for _, words := range versionLines(source) {
			wanted = append(wanted, words[0])
		}
	}
	c.unset = len(wanted) == 0 && source == p.root+"/version"
	for _, version := range wanted {
		if version == "system" {
			break
		}
		installed := cmp.Or(installedVersion(p.root+"/versions", version), installedVersion(p.root+"/versions", strings.TrimPrefix(version, p.language+"-")))
		if len(p.host.shown(installed+"/bin")) == 0 || installed == "" {
			c.doubt = versionUnknown(fmt.Sprintf("%s names a version that %s has not installed", source, p.name),
				fmt.Sprintf("install it with `%s install`, or name one that `%[1]s versions` lists", p.name))
			continue
		}
		c.bins = append(c.bins, installed+"/bin")
		// A virtual environment holds another project's packages, unless the operator says otherwise.
		if target, _, _ := fsutil.Resolve(installed); fsutil.Exists(installed+"/pyvenv.cfg") || strings.Contains(target, "/envs/") {
			if filepath.IsAbs(source) && source != p.root+"/version" && !fsutil.WithinAny(p.reads, target) {
				c.requests = append(c.requests, policies.Request{Kind: "read", Value: target})
			}
		}
	}
	return c
}

// installedVersion returns the folder in dir of a version, or of the latest release that starts with it, or "".
func installedVersion(dir, version string) string {
	if !filepath.IsLocal(version) || filepath.Clean(version) != version || version == "." {
		return ""
	}
	if fsutil.Exists(dir + "/" + version) {
		return dir + "/" + version
	}
	var latest []int
	var found string
	for _, d := range listing(dir) {
		rest, starts := strings.CutPrefix(d.Name(), version)
		if !starts || rest == "" || rest[0] != '.' && rest[0] != '-' {
			continue
		}
		var numbers []int
		for part := range strings.SplitSeq(strings.ReplaceAll(rest[1:], "-", "."), ".") {
			n, err := strconv.Atoi(part)
			numbers, starts = append(numbers, n), starts && err == nil
		}
		if starts && slices.Compare(numbers, latest) > 0 {
			latest, found = numbers, dir+"/"+d.Name()
		}
	}
	return found
}
