package toolchain

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
)

// goModules is the path of the operator's module cache.
type goModules string

// toolchains returns the versions of Go that go has downloaded, and what it needs to verify them.
// They are public, and no go.sum lists them.
func (cache goModules) toolchains() []string {
	dir := string(cache)
	found := entries(dir+"/golang.org", "toolchain@*")
	if len(found) == 0 {
		return nil
	}
	found = append(found, dir+"/cache/download/golang.org/toolchain")
	for _, database := range entries(dir+"/cache/download/sumdb", "*") {
		found = append(found, database+"/tile", database+"/lookup/golang.org")
	}
	return found
}

// downloads returns the modules that the go.sum files list, and links to the shown toolchains.
func (cache goModules) downloads(roots, toolchains []string) (all []download) {
	for _, sums := range lockFiles(roots, "*.sum") {
		for line := range strings.Lines(sums) {
			if fields := strings.Fields(line); len(fields) == 3 {
				all = append(all, cache.module(fields[0], fields[1], fields[2]))
			}
		}
	}
	for _, dir := range toolchains {
		rel, _ := fsutil.Rel(string(cache), dir)
		all = append(all, download{claim: rel, files: []string{dir}, copy: func(c copier) error {
			link := filepath.Join(c.to, rel)
			return errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(dir, link))
		}})
	}
	return all
}

// module returns the download for one line of go.sum, which covers either a module or only its go.mod.
func (cache goModules) module(path, version, sum string) download {
	version, onlyMod := strings.CutSuffix(version, "/go.mod")
	path, version = goEscape(path), goEscape(version)
	// A toolchain's folders are links to the operator's, so nothing may be copied into them.
	if !filepath.IsLocal(path) || filepath.Clean(path) != path || strings.Contains(version, "/") ||
		strings.HasPrefix(path, "golang.org/toolchain") || strings.HasPrefix(path, "cache/") || strings.HasPrefix(path, "sumdb/") || strings.Contains(path, "@") {
		return download{}
	}
	stem, sources := "cache/download/"+path+"/@v/"+version, path+"@"+version
	at := func(rel string) string { return string(cache) + "/" + rel }
	parts, proved := []string{stem + ".ziphash", stem + ".zip", sources}, func() bool {
		return strings.TrimSpace(text(at(stem+".ziphash"))) == sum && !fsutil.Exists(at(stem+".partial"))
	}
	d := download{claim: sources + " " + sum, files: []string{at(sources), at(stem + ".zip"), at(stem + ".partial")}}
	if onlyMod {
		parts, proved = []string{stem + ".mod", stem + ".info"}, func() bool { return goModSum(text(at(stem+".mod"))) == sum }
		d = download{claim: stem + " " + sum, files: []string{at(stem + ".mod"), at(stem + ".info")}}
	}
	d.copy = func(c copier) (err error) {
		if !proved() {
			return nil
		}
		for _, rel := range parts {
			err = errors.Join(err, c.copy(at(rel), rel))
		}
		return err
	}
	return d
}

// goModSum returns the checksum that go.sum has for a go.mod file with this content.
func goModSum(content string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x  go.mod\n", sha256.Sum256([]byte(content))))
	return "h1:" + base64.StdEncoding.EncodeToString(sum[:])
}

// goEscape spells a module's path or version as the cache does, with "!a" for "A".
func goEscape(name string) string {
	var b strings.Builder
	for _, r := range name {
		if 'A' <= r && r <= 'Z' {
			b.WriteByte('!')
			r += 'a' - 'A'
		}
		b.WriteRune(r)
	}
	return b.String()
}
