package registry

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/signing"
)

// The names in cosign's two formats.
const (
	bundleType    = "application/vnd.dev.sigstore.bundle.v0.3+json"
	inTotoType    = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
	signPredicate = "https://sigstore.dev/cosign/sign/v1"

	legacyType       = "application/vnd.dev.cosign.simplesigning.v1+json"
	legacyAnnotation = "dev.cosignproject.cosign/signature"
	legacyClaim      = "cosign container image signature"
)

type bundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			Hint string `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope envelope `json:"dsseEnvelope"`
}

type envelope struct {
	Payload     []byte      `json:"payload"`
	PayloadType string      `json:"payloadType"`
	Signatures  []signature `json:"signatures"`
}

type signature struct {
	Sig string `json:"sig"`
}

type statement struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     struct{}  `json:"predicate"`
}

type subject struct {
	Digest map[string]string `json:"digest"`
}

// newBundle signs a manifest's digest as cosign does, without a transparency log.
func newBundle(digest v1.Hash, s *signing.Signer) (part, error) {
	payload := jsonPart(inTotoType, statement{
		Type: statementType, PredicateType: signPredicate,
		Subject: []subject{{Digest: map[string]string{digest.Algorithm: digest.Hex}}},
	}).data
	sig, err := s.Sign(inTotoType, payload)
	if err != nil {
		return part{}, err
	}
	b := bundle{MediaType: bundleType, Envelope: envelope{payload, inTotoType, []signature{{sig}}}}
	id, err := hex.DecodeString(strings.TrimPrefix(s.Public().ID(), fsutil.DigestPrefix))
	b.Material.PublicKey.Hint = base64.StdEncoding.EncodeToString(id)
	return jsonPart(bundleType, b), err
}

// bundleSigns reports whether data is key's signature of digest. It rejects an attestation, which
// has the same shape but only makes a statement about the content, without endorsing it.
func bundleSigns(data []byte, digest v1.Hash, key *signing.Key) bool {
	var b bundle
	var s statement
	// A bundle has exactly one signature.
	return json.Unmarshal(data, &b) == nil && b.Envelope.PayloadType == inTotoType && len(b.Envelope.Signatures) == 1 &&
		key.Verify(inTotoType, b.Envelope.Payload, b.Envelope.Signatures[0].Sig) == nil &&
		json.Unmarshal(b.Envelope.Payload, &s) == nil && s.Type == statementType && s.PredicateType == signPredicate &&
		slices.ContainsFunc(s.Subject, func(s subject) bool { return s.Digest[digest.Algorithm] == digest.Hex })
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
