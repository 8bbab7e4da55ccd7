package toolchain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"agentflow/internal/base/fsutil"
)

// cargoHome is the path of the operator's CARGO_HOME.
//
// The project's crates are copied into a local registry for each source, at registries/DIGEST.
// Cargo then needs no mirror's address, which may hold a token. Repositories go to git.
type cargoHome string

// A crate is an entry of Cargo.lock.
type crate struct{ Name, Version, Source, Checksum string }

var (
	crateFile = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w-]+ [\w.+-]+ [0-9a-f]{64}$`) })
	// gitSource captures a repository's name and a commit.
	gitSource = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^git\+[^?#]*/([^/?#]+?)(?:\.git)?/?(?:\?[^#]*)?#([0-9a-f]{40,64})$`)
	})
)

// downloads returns the crates and repositories that the Cargo.lock files list.
func (home cargoHome) downloads(roots []string) (all []download) {
	indexes, repositories := entries(string(home)+"/registry/index", "*"), entries(string(home)+"/git/db", "*")
	for _, content := range lockFiles(roots, "Cargo.lock") {
		var lock struct{ Package []crate }
		_ = toml.Unmarshal([]byte(content), &lock) // Then it lists none.
		for _, c := range lock.Package {
			if found := gitSource().FindStringSubmatch(c.Source); found != nil {
				all = append(all, home.repository(repositories, found[1], found[2])...)
			} else if crateFile().MatchString(c.Name + " " + c.Version + " " + c.Checksum) {
				all = append(all, home.crate(indexes, c))
			}
		}
	}
	return all
}

// crate returns the download of a crate from whichever registry has it. Cargo.lock also lists the
// crates of other systems, for which only the index has an entry.
func (home cargoHome) crate(indexes []string, k crate) download {
	entry, archive := indexPath(k.Name), k.Name+"-"+k.Version+".crate"
	registry := fmt.Sprintf("registries/%.12x/", sha256.Sum256([]byte(k.Source)))
	var descriptions, archives []string
	for _, index := range indexes {
		descriptions = append(descriptions, index+"/.cache/"+entry)
		archives = append(archives, filepath.Join(string(home), "registry/cache", filepath.Base(index), archive))
	}
	return download{claim: fmt.Sprint(k), files: slices.Concat(descriptions, archives), copy: func(c copier) error {
		line := indexLine(descriptions, k.Checksum)
		if line == "" {
			return nil
		}
		err := errors.Join(c.appendLine(registry+"index/"+entry, line), c.appendLine(registry+"source", k.Source))
		for _, file := range archives {
			if sum, hashErr := fsutil.Hash(file, io.Discard); hashErr == nil && fmt.Sprintf("%x", sum) == k.Checksum {
				return errors.Join(err, c.copy(file, registry+archive))
			}
		}
		return err
	}}
}

// indexPath returns where a registry's index describes a crate.
func indexPath(name string) string {
	name = strings.ToLower(name)
	switch len(name) {
	case 1, 2:
		return fmt.Sprint(len(name), "/", name)
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}

// indexLine returns the JSON that describes the version with this checksum, or "". Cargo's cache
// of an index separates the versions with NUL bytes.
func indexLine(files []string, checksum string) string {
	for _, file := range files {
		for line := range strings.SplitSeq(readText(os.OpenFile, file, maxLockBytes), "\x00") {
			if strings.HasPrefix(line, "{") && strings.Contains(line, `"`+checksum+`"`) {
				return strings.TrimSpace(line)
			}
		}
	}
	return ""
}

// repository returns the downloads of the repositories with this name. Knowing a commit that
// cargo has fetched from one counts as its checksum.
func (home cargoHome) repository(all []string, name, commit string) (found []download) {
	for _, db := range all {
		folder := filepath.Base(db)
		if !strings.HasPrefix(strings.ToLower(folder), strings.ToLower(name)+"-") {
			continue
		}
		checkouts := entries(string(home)+"/git/checkouts/"+folder, commit[:7]+"*")
		found = append(found, download{claim: folder + " " + commit, files: append(checkouts, db), copy: func(c copier) (err error) {
			heads := []string{db + "/FETCH_HEAD", db + "/packed-refs"}
			for _, checkout := range checkouts {
				heads = append(append(heads, checkout+"/.git/HEAD"), entries(checkout+"/.git/refs/heads", "*")...)
			}
			if !slices.ContainsFunc(heads, func(file string) bool { return strings.Contains(text(file), commit) }) {
				return nil
			}
			// FETCH_HEAD and the settings hold the remote's address.
			for _, part := range []string{"HEAD", "objects", "refs", "packed-refs", "shallow"} {
				err = errors.Join(err, c.copy(db+"/"+part, "git/"+folder+"/"+part))
			}
			return errors.Join(err, c.appendLine("git/"+folder+"/config", "[core]\n\tbare = true"))
		}})
	}
	return found
}

// localRegistries maps each source in a copy of the packages, as cargo's settings spell it, to its folder.
func localRegistries(packages string) map[string]string {
	folders := map[string]string{}
	if packages != "" {
		for _, dir := range entries(packages+"/registries", "*") {
			source, _, _ := strings.Cut(text(dir+"/source"), "\n")
			folders[strings.TrimPrefix(source, "registry+")] = dir
		}
	}
	return folders
}
