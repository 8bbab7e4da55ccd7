package assets

import "agentflow/internal/base/filetree"

// A Digest is "sha256:" and 64 lower-case hexadecimal digits.
type Digest string

// Sum returns the digest of a folder or a file. It covers names, contents,
// owners' executable bits and link targets, and is the same on every system;
// docs/reference/lock-file.md defines it. Sum refuses special files, links that could
// leave the folder, names that some disk cannot hold, and what is past its limits.
func Sum(path string) (Digest, error) {
	t, err := filetree.Read(path)
	if err != nil {
		return "", err
	}
	return Digest(t.Digest()), nil
}
