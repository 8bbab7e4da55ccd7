package toolchain

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// npmStore is the path of the operator's _cacache. It keeps each file under its checksum, and has
// an index by URL.
type npmStore string

// A lockedPackage is an entry of package-lock.json.
type lockedPackage struct {
	Name, Resolved, Integrity string
}

// downloads returns the tarballs that npm's lock files list.
func (store npmStore) downloads(roots []string) (all []download) {
	index := sync.OnceValue(store.readIndex)
	for _, lock := range lockFiles(roots, "package-lock.json", "npm-shrinkwrap.json") {
		for _, p := range lockedPackages(lock) {
			for sum := range strings.FieldsSeq(p.Integrity) {
				if rel := npmContent(sum); rel != "" {
					all = append(all, store.tarball(p, sum, rel, index))
				}
			}
		}
	}
	return all
}

func (store npmStore) tarball(p lockedPackage, sum, rel string, index func() map[string][]npmEntry) download {
	d := download{claim: sum, files: []string{store.at(rel)}}
	if p.Resolved == "" {
		d.claim += " " + p.Name
	}
	d.copy = func(c copier) error {
		err := store.copy(c, rel)
		if p.Resolved != "" {
			return err
		}
		// Without the tarball's address, npm first reads the registry's description of the package.
		// It then looks the tarball up by the address that it finds there.
		for _, entry := range slices.Concat(index()[p.Name], index()[rel]) {
			if entry.content == rel || strings.Contains(readText(os.OpenFile, store.at(entry.content), maxLockBytes), sum) {
				err = errors.Join(err, store.copy(c, entry.bucket), store.copy(c, entry.content))
			}
		}
		return err
	}
	return d
}

func (store npmStore) at(rel string) string { return string(store) + "/" + rel }

func (store npmStore) copy(c copier, rel string) error { return c.copy(store.at(rel), "_cacache/"+rel) }

// lockedPackages returns the entries of a lock file of any version. It returns none for invalid JSON.
func lockedPackages(content string) (all []lockedPackage) {
	var lock struct {
		Packages     map[string]lockedPackage
		Dependencies json.RawMessage
	}
	_ = json.Unmarshal([]byte(content), &lock)
	for folder, p := range lock.Packages {
		if at := strings.LastIndex(folder, "node_modules/"); at >= 0 {
			p.Name = cmp.Or(p.Name, folder[at+len("node_modules/"):])
			all = append(all, p)
		}
	}
	if len(all) > 0 {
		return all
	}
	type nested struct {
		lockedPackage
		Dependencies map[string]nested
	}
	var top nested
	_ = json.Unmarshal(lock.Dependencies, &top.Dependencies)
	for queue := []nested{top}; len(queue) > 0; queue = queue[1:] {
		for name, p := range queue[0].Dependencies {
			p.Name = name
			all, queue = append(all, p.lockedPackage), append(queue, p)
		}
	}
	return all
}

// npmContent returns where the store keeps the file with a checksum such as sha512-BASE64, or "".
func npmContent(sum string) string {
	algorithm, encoded, _ := strings.Cut(sum, "-")
	digest, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(digest) < 20 || !strings.HasPrefix(algorithm, "sha") || strings.Contains(algorithm, "/") {
		return ""
	}
	name := hex.EncodeToString(digest)
	return filepath.Join("content-v2", algorithm, name[:2], name[2:4], name[4:])
}

// An npmEntry is a cached response. Both paths are relative to the store.
type npmEntry struct{ bucket, content string }

// readIndex returns the cached responses, by the last name in their address and by their content's
// path. It leaves out those whose address may hold a token.
func (store npmStore) readIndex() map[string][]npmEntry {
	found := map[string][]npmEntry{}
	for _, first := range entries(store.at("index-v5"), "*") {
		for _, second := range entries(first, "*") {
			for _, bucket := range entries(second, "*") {
				for line := range strings.Lines(text(bucket)) {
					if name, content := npmIndexLine(line); content != "" {
						entry := npmEntry{strings.TrimPrefix(bucket, store.at("")), content}
						found[name], found[content] = append(found[name], entry), append(found[content], entry)
					}
				}
			}
		}
	}
	return found
}

// npmIndexLine reads a line of the index, which is a checksum, a tab and a JSON object.
func npmIndexLine(line string) (name, content string) {
	var entry struct{ Key, Integrity string }
	_, object, _ := strings.Cut(line, "\t")
	_ = json.Unmarshal([]byte(object), &entry) // Then it has no key.
	_, address, _ := strings.Cut(entry.Key, "request-cache:")
	at := strings.LastIndexByte(address, '/') + 1
	name, err := url.PathUnescape(address[at:])
	// A tarball's address ends in NAME/-/NAME-VERSION.tgz, and a package may have any name.
	base := address[:at]
	if folder, isTarball := strings.CutSuffix(base, "/-/"); isTarball {
		base = folder[:strings.LastIndexByte(folder, '/')+1]
	}
	if err != nil || strings.Contains(name, "?") || mayHoldToken(base) {
		return "", ""
	}
	return name, npmContent(entry.Integrity)
}
