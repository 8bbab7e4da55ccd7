package receipt

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/signing"
)

// MaxBytes is the maximum size of an envelope.
const MaxBytes = 256 << 10

// The reasons why Open refuses a receipt. Its error wraps one of them.
var (
	ErrTooLarge = errors.New("it is larger than the limit of 256 KiB")
	ErrDamaged  = errors.New("it is cut short or damaged")
	ErrForeign  = errors.New("it is not a receipt of agentflow")
	ErrNewer    = errors.New("its version is not one that this agentflow reads")
	// ErrSignature means that the receipt was changed after it was signed.
	ErrSignature = errors.New("its signature does not match its content")
)

// A Receipt is a statement whose signature has been checked against the key in it.
type Receipt struct {
	Tree Tree
	Predicate
	// Signer is Predicate.Key, parsed.
	Signer *signing.Key

	envelope signing.Envelope
	text     string
}

// The names of a subject's digests, as in-toto defines them.
const (
	gitTreeDigest = "gitTree"
	sha256Digest  = "sha256"
)

// Sign returns the receipt that says p about tree. Pass p through [Predicate.Public] first.
func Sign(s *signing.Signer, tree Tree, p Predicate) (*Receipt, error) {
	p.Key = s.Public().Text()
	subject := signing.Subject{Name: "tree", Digest: map[string]string{gitTreeDigest: tree.ID, sha256Digest: tree.SHA256}}
	e, err := signing.Attest(s, PredicateType, subject, p)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	// No receipt is written that could not be read.
	return Open(string(text))
}

// Open decodes an envelope, and checks its signature. Every byte counts: an envelope that is spelled
// in another way than Sign spells it is damaged.
func Open(text string) (*Receipt, error) {
	if len(text) > MaxBytes {
		return nil, ErrTooLarge
	}
	r := &Receipt{text: text}
	if json.Unmarshal([]byte(text), &r.envelope) != nil {
		return nil, ErrDamaged
	}
	if r.envelope.PayloadType != signing.InTotoType {
		return nil, ErrForeign
	}
	if err := r.decodeStatement(r.envelope.Payload); err != nil {
		return nil, err
	}
	if again, err := json.Marshal(r.envelope); err != nil || string(again) != text {
		return nil, ErrDamaged
	}
	if !r.Signer.Attests(r.envelope) {
		return nil, ErrSignature
	}
	return r, nil
}

func (r *Receipt) decodeStatement(payload []byte) (err error) {
	var s signing.Statement[json.RawMessage]
	switch err := json.Unmarshal(payload, &s); {
	case err != nil:
		return ErrDamaged
	case s.Type != signing.StatementType || !strings.HasPrefix(s.PredicateType, predicateFamily):
		return ErrForeign
	case s.PredicateType != PredicateType:
		return ErrNewer
	case len(s.Subject) != 1 || json.Unmarshal(s.Predicate, &r.Predicate) != nil:
		return ErrDamaged
	}
	r.Tree = Tree{ID: s.Subject[0].Digest[gitTreeDigest], SHA256: s.Subject[0].Digest[sha256Digest]}
	if err := validate(r.Tree, r.Predicate); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if r.Signer, err = signing.ParseKey(r.Key); err != nil {
		return fmt.Errorf("%w: it holds no usable public key", ErrDamaged)
	}
	return nil
}

// Envelope returns the DSSE envelope, as JSON on one line.
func (r *Receipt) Envelope() string { return r.text }

// Digest returns the digest of Envelope, which Beads records.
func (r *Receipt) Digest() string { return fsutil.Digest(sha256.Sum256([]byte(r.text))) }

// Bundle returns the envelope as a Sigstore bundle, for `cosign verify-blob-attestation --bundle`.
func (r *Receipt) Bundle() signing.Bundle { return r.Signer.Bundle(r.envelope) }

// KeyPath returns the path of the key with which this machine signs receipts. It has no password,
// so it is a different key from the one that approves assets.
func KeyPath(configDir string) string { return filepath.Join(configDir, "receipt.key") }

// OwnKey loads the key at KeyPath, and creates it on first use.
func OwnKey(configDir string) (*signing.Signer, error) {
	s, _, err := signing.LoadOrCreate(KeyPath(configDir))
	return s, err
}
