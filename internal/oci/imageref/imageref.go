// Package imageref reads references to container images. It is apart from
// package image so that reading a manifest links nothing that can pull.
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

// Scheme marks a source of assets add as a container image.
const Scheme = "image:"

// A Ref names an image. Repository starts with its host.
type Ref struct{ Repository, Tag, Digest string }

// Parse reads REPOSITORY[:TAG][@sha256:HEX]. As for docker, a repository with
// no host is on Docker Hub, and the tag is "latest" unless something is given.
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

// Pinned is Parse for a reference that must have its digest.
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

// Exact leaves out the tag of a pinned reference, where it is only a comment.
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
