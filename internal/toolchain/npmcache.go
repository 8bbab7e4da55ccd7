package toolchain

import (
	"encoding/base64"
	"encoding/hex"
	"path/filepath"
	"strings"
)

// npmStore is the path of the operator's _cacache, which keeps each tarball under its checksum.
// Its index is never copied. The index holds the registries' addresses, and `npm ci` does not need it.
type npmStore string

// downloads returns the tarballs that npm's lock files list.
func (store npmStore) downloads(roots []string) (all []download) {
	for _, lock := range lockFiles(roots, "package-lock.json", "npm-shrinkwrap.json") {
		// In every version of the file, a checksum is a word in a JSON string.
		for sum := range strings.FieldsFuncSeq(lock, func(r rune) bool { return r == '"' || r == ' ' }) {
			if rel := npmContent(sum); rel != "" {
				file := filepath.Join(string(store), rel)
				all = append(all, download{claim: sum, files: []string{file}, copy: func(c copier) error { return c.copy(file, "_cacache/"+rel) }})
			}
		}
	}
	return all
}

// npmContent returns where the store keeps the file with a checksum such as sha512-BASE64, or "".
func npmContent(sum string) string {
	algorithm, encoded, _ := strings.Cut(sum, "-")
	if algorithm != "sha512" && algorithm != "sha256" && algorithm != "sha1" {
		return ""
	}
	digest, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(digest) < 20 {
		return ""
	}
	name := hex.EncodeToString(digest)
	return filepath.Join("content-v2", algorithm, name[:2], name[2:4], name[4:])
}
