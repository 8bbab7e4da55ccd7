// Package imageref parses references to container images. It is separate from package image, so
// that code which reads a manifest does not link the code that pulls.
package imageref

import (
	"crypto/sha256"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/strictyaml"
	"agentflow/internal/base/ui"
)

// Scheme is the prefix that tells `assets add` that a source is a container image.
const Scheme = "image:"

// A Ref names an image. Repository starts with its host.
type Ref struct{ Repository, Tag, Digest string }

// Parse parses REPOSITORY[:TAG][@sha256:HEX]. As in docker, a repository with no host is on Docker
// Hub, and a reference with neither tag nor digest has the tag "latest".
func Parse(text string) (Ref, error) {
	base, digest, pinned := strings.Cut(strings.TrimPrefix(text, "oci://"), "@")
	tag, err := name.NewTag(base, name.WithDefaultTag(""))
	if err != nil || strings.Contains(base, "//") || pinned && !IsDigest(digest) {
		return Ref{}, finding.Finding{
			Code: finding.RegistryReference, Problem: strictyaml.Quote(text) + " is not a reference to an image",
			Next: "write HOST/REPOSITORY:TAG or HOST/REPOSITORY@sha256:DIGEST, with the repository and the digest's 64 digits in lower case",
		}
	}
	r := Ref{Repository: tag.Context().Name(), Tag: tag.TagStr(), Digest: digest}
	if !pinned && r.Tag == "" {
		r.Tag = name.DefaultTag
	}
	return r, nil
}

// Pinned is like Parse, but requires a digest.
func Pinned(text string) (Ref, error) {
	r, err := Parse(text)
	if err == nil && r.Digest == "" {
		return Ref{}, finding.Finding{
			Code: finding.RegistryReference, Problem: "the image " + strictyaml.Quote(text) + " is not pinned by digest, and a tag can be moved to other content",
			Next: "pin it with: agentflow assets add " + ui.Word(Scheme+text),
		}
	}
	return r, err
}

// IsDigest reports whether text is a SHA-256 digest, and so safe in a path.
func IsDigest(text string) bool {
	hex, ok := strings.CutPrefix(text, fsutil.DigestPrefix)
	return ok && len(hex) == 2*sha256.Size && strings.Trim(hex, "0123456789abcdef") == ""
}

// Exact returns the reference to ask a registry for. If there is a digest, Exact leaves out the
// tag, which is then only a comment.
func (r Ref) Exact() string {
	if r.Digest != "" {
		r.Tag = ""
	}
	return r.String()
}

func (r Ref) String() string {
	text := r.Repository
	if r.Tag != "" {
		text += ":" + r.Tag
	}
	if r.Digest != "" {
		text += "@" + r.Digest
	}
	return text
}
