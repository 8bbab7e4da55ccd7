// Package registry pushes and pulls assets, and reads container images, in OCI registries. It uses
// the credentials that docker login stored. A registry is not trusted: every response is limited in
// size, and checked against the manifest's digest.
package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/internal/base/strictyaml"
)

// Options adjust a transfer.
type Options struct {
	// Workspace, if set, is a folder from which no credential helper is run.
	Workspace string
	// Keys, if there are any, make Pull require a signature by one of them.
	Keys []*signing.Key
	// Signer makes Push attach a signature.
	Signer *signing.Signer
	// Progress is called as the content's bytes are transferred, perhaps from another goroutine.
	Progress func(done, total int64)
}

// An Artifact is an asset as it was pulled.
type Artifact struct {
	// Name is the publisher's choice, and safe as the name of a folder.
	Name string
	// Source is the repository, and Revision the digest of the manifest.
	Source, Revision string
	Tree             *filetree.Tree
	// SignedBy holds the IDs of those of Options.Keys that signed Revision.
	SignedBy []string
}

// parse parses a reference. It requires a host, so that a mistake does not publish to Docker Hub.
func parse(text string) (name.Reference, error) {
	ref, err := name.ParseReference(strings.TrimPrefix(text, "oci://"), name.WithDefaultRegistry(""))
	if err != nil || ref.Context().RegistryStr() == "" {
		return nil, badReference(strictyaml.Quote(text) + " is not a full registry reference")
	}
	return ref, nil
}

func badReference(problem string) error {
	return finding.Finding{
		Code: finding.RegistryReference, Problem: problem,
		Next: "write HOST/REPOSITORY:TAG with the repository in lower case; to fetch, @sha256:DIGEST may replace the tag",
	}
}

func (c *client) finding(code, problem, next string) error {
	return finding.Finding{Code: code, Problem: problem, Next: next, Path: c.ref.String()}
}

func (c *client) notAsset(problem string) error {
	return c.finding(finding.RegistryNotAsset, problem, "check the reference, or ask its publisher to use: agentflow assets push")
}

func (c *client) corrupt(problem string) error {
	return c.finding(finding.RegistryFailed, problem, "try again, and if it persists tell the registry's operator")
}

// explain turns a failed request into a finding.
func (c *client) explain(err error) error {
	if _, explained := errors.AsType[finding.Finding](err); err == nil || explained {
		return err
	}
	host := c.ref.Context().RegistryStr()
	login := "docker login " + host
	if host == name.DefaultRegistry {
		login = "docker login"
	}
	_, network := errors.AsType[net.Error](err)
	// On loopback the library retries without TLS, so a certificate error may come together with an
	// HTTP status.
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, oversize := errors.AsType[*http.MaxBytesError](err)
	switch status := statusOf(err); {
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case oversize:
		return c.corrupt("the registry's answer is larger than the limit of 4 MiB")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		// Registries give the same answer for a repository that is not there.
		return c.finding(finding.RegistryUnauthorized, fmt.Sprintf("the registry refused access (HTTP %d)", status),
			"check the repository's name and your rights to it, and sign in with: "+login)
	case status == http.StatusTooManyRequests:
		return c.finding(finding.RegistryFailed, "the registry limits how often you may ask (HTTP 429): "+brief(err),
			"wait and try again; the limit is usually higher once you sign in with: "+login)
	case status == http.StatusNotFound:
		return c.finding(finding.RegistryNotFound, "the registry does not have it: "+brief(err), "check the repository and the tag or digest")
	case status == 0 && network, certificate:
		return c.finding(finding.RegistryUnreachable, "cannot reach "+host+": "+brief(err),
			"check the host's name, the network, HTTPS_PROXY and the registry's certificate")
	}
	return c.corrupt("the transfer failed: " + brief(err))
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

// brief shortens an error to one line, since it may hold a registry's whole error page.
func brief(err error) string {
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(err.Error()), " "))
}
