// Package signing makes and checks DSSE signatures with ECDSA P-256 keys, the
// kind that cosign generates. A signature says who signed, not whether they are
// trusted.
package signing

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// maxKeyBytes is far more than any key file needs.
const maxKeyBytes = 64 << 10

// ErrMismatch means that a signature was not made by this key for these bytes.
var ErrMismatch = errors.New("the signature does not match the key and what was signed")

// A Key is a public key.
type Key struct {
	der   []byte
	id    string
	point *ecdsa.PublicKey
}

// ParseKey reads one public key, as PEM or as base64 DER.
func ParseKey(text string) (*Key, error) {
	der, err := publicDER(text)
	if err != nil {
		return nil, unusablePublic(err)
	}
	public, err := x509.ParsePKIXPublicKey(der)
	if err != nil {
		return nil, unusablePublic(errors.New("it is damaged, or no public key at all"))
	}
	key, err := newKey(public)
	if err != nil {
		return nil, unusablePublic(err)
	}
	return key, nil
}

func unusablePublic(err error) error {
	return finding.Finding{
		Code: finding.KeyInvalid, Problem: "cannot use the public key: " + err.Error(),
		Next: "give an ECDSA P-256 public key, such as the cosign.pub that cosign generate-key-pair writes",
	}
}

func publicDER(text string) ([]byte, error) {
	if len(text) > maxKeyBytes {
		return nil, errTooLarge
	}
	text = tidy(text)
	if !strings.Contains(text, "-----BEGIN") {
		der, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, errors.New("it is neither PEM nor base64")
		}
		return der, nil
	}
	block, _ := pem.Decode([]byte(text))
	switch {
	case strings.Contains(text, "PRIVATE KEY-----"):
		return nil, errors.New("it is a private key")
	case strings.Count(text, "-----BEGIN") > 1:
		return nil, errors.New("there is more than one")
	case block == nil:
		return nil, errors.New("its PEM is damaged")
	}
	return block.Bytes, nil
}

var (
	errTooLarge  = errors.New("it is larger than the limit of 64 KiB")
	errAlgorithm = errors.New("it is not an ECDSA P-256 key")
)

// tidy removes what editors and pasting add: a byte-order mark and indentation.
func tidy(text string) string {
	var clean strings.Builder
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		clean.WriteString(strings.TrimSpace(line))
		clean.WriteByte('\n')
	}
	return clean.String()
}

func newKey(public crypto.PublicKey) (*Key, error) {
	point, ok := public.(*ecdsa.PublicKey)
	if !ok || point.Curve != elliptic.P256() {
		return nil, errAlgorithm
	}
	// Re-encode the key, so that it has the same ID however it was encoded.
	der, err := cryptoutils.MarshalPublicKeyToDER(point)
	if err != nil {
		return nil, err
	}
	return &Key{der: der, id: fsutil.Digest(sha256.Sum256(der)), point: point}, nil
}

// ID is "sha256:" and the hexadecimal SHA-256 of the key's DER.
func (k *Key) ID() string { return k.id }

// Text is the key on one line, as base64 DER.
func (k *Key) Text() string { return base64.StdEncoding.EncodeToString(k.der) }

// PEM is the key as cosign reads it.
func (k *Key) PEM() []byte { return cryptoutils.PEMEncode(cryptoutils.PublicKeyPEMType, k.der) }

// Verify checks a base64 DSSE signature of the payload and its type. Do not use a signature as an
// identifier: anyone can derive a second valid signature from the first.
func (k *Key) Verify(payloadType string, payload []byte, sig string) error {
	return k.VerifyMessage(envelope(payloadType, payload), sig)
}

// envelope returns the bytes that DSSE signs. The DSSE library for Go is not used, because it would
// link all of SSH.
func envelope(payloadType string, payload []byte) []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(payload), payload)
}

// VerifyMessage checks a base64 signature of bare bytes, as in cosign's legacy format.
func (k *Key) VerifyMessage(message []byte, sig string) error {
	raw, err := base64.StdEncoding.Strict().DecodeString(sig)
	if digest := sha256.Sum256(message); err != nil || !ecdsa.VerifyASN1(k.point, digest[:], raw) && !k.verifyPair(digest[:], raw) {
		return ErrMismatch
	}
	return nil
}

// verifyPair checks a signature that is r and s concatenated, as some key services return it.
func (k *Key) verifyPair(digest, raw []byte) bool {
	const size = 32
	return len(raw) == 2*size && ecdsa.Verify(k.point, digest, new(big.Int).SetBytes(raw[:size]), new(big.Int).SetBytes(raw[size:]))
}
