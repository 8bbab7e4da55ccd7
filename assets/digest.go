package assets

import "agentflow/internal/base/filetree"

// A Digest is "sha256:" and 64 lower-case hexadecimal digits.
type Digest string

// Sum returns the digest of a folder or a file. The digest covers names, contents, the owner's
// executable bit and link targets, and is the same on every system. docs/reference/lock-file.md
// defines it. Sum refuses special files, links that could leave the folder, names that are not
// portable between file systems, and trees that exceed its size limits.
func Sum(path string) (Digest, error) {
	t, err := filetree.Read(path)
	if err != nil {
		return "", err
	}
	return Digest(t.Digest()), nil
}
