package signing

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
)

// The names that in-toto and Sigstore give to their formats.
const (
	// InTotoType is the payload type of an envelope that holds a Statement.
	InTotoType    = "application/vnd.in-toto+json"
	StatementType = "https://in-toto.io/Statement/v1"
	BundleType    = "application/vnd.dev.sigstore.bundle.v0.3+json"
)

// A Statement is an in-toto statement: it says Predicate about each of its subjects.
type Statement[P any] struct {
	Type          string    `json:"_type"`
	Subject       []Subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     P         `json:"predicate"`
}

// A Subject is what a Statement is about. Digest maps the name of an algorithm to a hexadecimal sum.
type Subject struct {
	Name   string            `json:"name,omitempty"`
	Digest map[string]string `json:"digest"`
}

// An Envelope is a DSSE envelope.
type Envelope struct {
	Payload     []byte      `json:"payload"`
	PayloadType string      `json:"payloadType"`
	Signatures  []Signature `json:"signatures"`
}

// A Signature is one signature of an Envelope, as base64.
type Signature struct {
	Sig string `json:"sig"`
}

// Attest returns an envelope that holds the statement and s's signature of it.
func Attest[P any](s *Signer, predicateType string, subject Subject, predicate P) (Envelope, error) {
	payload, err := json.Marshal(Statement[P]{StatementType, []Subject{subject}, predicateType, predicate})
	if err != nil {
		return Envelope{}, err
	}
	sig, err := s.Sign(InTotoType, payload)
	return Envelope{payload, InTotoType, []Signature{{sig}}}, err
}

// Attests reports whether the envelope holds a Statement with exactly one signature, which k made.
func (k *Key) Attests(e Envelope) bool {
	return e.PayloadType == InTotoType && len(e.Signatures) == 1 && k.Verify(InTotoType, e.Payload, e.Signatures[0].Sig) == nil
}

// A Bundle is an envelope in the form that cosign reads, with no entry in a transparency log.
type Bundle struct {
	MediaType string `json:"mediaType"`
	Material  struct {
		PublicKey struct {
			Hint string `json:"hint"`
		} `json:"publicKey"`
	} `json:"verificationMaterial"`
	Envelope Envelope `json:"dsseEnvelope"`
}

// Bundle returns the bundle of an envelope that k signed.
func (k *Key) Bundle(e Envelope) Bundle {
	b, id := Bundle{MediaType: BundleType, Envelope: e}, sha256.Sum256(k.der)
	b.Material.PublicKey.Hint = base64.StdEncoding.EncodeToString(id[:])
	return b
}
