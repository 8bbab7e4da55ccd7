package registry

import (
	"encoding/json"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"agentflow/internal/base/signing"
)

// The names in cosign's two formats.
const (
	signPredicate = "https://sigstore.dev/cosign/sign/v1"

	legacyType       = "application/vnd.dev.cosign.simplesigning.v1+json"
	legacyAnnotation = "dev.cosignproject.cosign/signature"
	legacyClaim      = "cosign container image signature"
)

// newBundle signs a manifest's digest as cosign does, without a transparency log.
func newBundle(digest v1.Hash, s *signing.Signer) (part, error) {
	e, err := signing.Attest(s, signPredicate, signing.Subject{Digest: map[string]string{digest.Algorithm: digest.Hex}}, struct{}{})
	return jsonPart(signing.BundleType, s.Public().Bundle(e)), err
}

// bundleSigns reports whether data is key's signature of digest. It rejects an attestation, which
// has the same shape but only makes a statement about the content, without endorsing it.
func bundleSigns(data []byte, digest v1.Hash, key *signing.Key) bool {
	var b signing.Bundle
	var s signing.Statement[struct{}]
	return json.Unmarshal(data, &b) == nil && key.Attests(b.Envelope) &&
		json.Unmarshal(b.Envelope.Payload, &s) == nil && s.Type == signing.StatementType && s.PredicateType == signPredicate &&
		slices.ContainsFunc(s.Subject, func(s signing.Subject) bool { return s.Digest[digest.Algorithm] == digest.Hex })
}

// legacySigns is bundleSigns for the older format. Like cosign, it disregards
// the repository named in the payload, so that a mirror verifies.
func legacySigns(payload []byte, sig string, digest v1.Hash, key *signing.Key) bool {
	var p struct {
		Critical struct {
			Type  string `json:"type"`
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			} `json:"image"`
		} `json:"critical"`
	}
	return key.VerifyMessage(payload, sig) == nil && json.Unmarshal(payload, &p) == nil &&
		p.Critical.Type == legacyClaim && p.Critical.Image.Digest == digest.String()
}
