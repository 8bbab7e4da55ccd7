//go:build integration

package signing

import (
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"agentflow/internal/testkit/registrytest"
)

func password(text string) func() ([]byte, error) {
	return func() ([]byte, error) { return []byte(text), nil }
}

func TestEncryptedKeys(t *testing.T) {
	cosign := registrytest.NewCosign(t)
	s := must(Load(cosign.Private, password(registrytest.Password)))
	if got, want := s.Public().PEM(), must(os.ReadFile(cosign.Public)); string(got) != string(want) {
		t.Errorf("got %s, want %s", got, want)
	}
	_, err := Load(cosign.Private, password("wrong"))
	refused(t, err, "key-locked", "does not open")
	_, err = Load(cosign.Private, nil)
	refused(t, err, "key-locked", "no password")
	interrupted := errors.New("interrupted")
	interrupt := func() ([]byte, error) { return nil, interrupted }
	if _, err := Load(cosign.Private, interrupt); !errors.Is(err, interrupted) {
		t.Errorf("got %v", err)
	}
	_, plain := fresh(t)
	if _, err := Load(plain, interrupt); err != nil {
		t.Errorf("a plain key needs no password: %v", err)
	}
	blank, _, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc([]byte{}))
	if _, err := Load(file(t, string(must(blank, err))), func() ([]byte, error) { return nil, nil }); err != nil {
		t.Errorf("an empty password: %v", err)
	}
}

func TestCosignVerifiesTheEnvelope(t *testing.T) {
	cosign := registrytest.NewCosign(t)
	s := must(Load(cosign.Private, password(registrytest.Password)))
	const payloadType, blob = "application/vnd.in-toto+json", "reviewed"
	statement := func(note string) []byte {
		return fmt.Appendf(nil, `{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"a","digest":{"sha256":"%x"}}],`+
			`"predicateType":"https://example.test/review","predicate":{"note":%q}}`, sha256.Sum256([]byte(blob)), note)
	}
	sig := must(s.Sign(payloadType, statement("signed")))
	verify := func(payload []byte) error {
		envelope := fmt.Sprintf(`{"payloadType":%q,"payload":%q,"signatures":[{"sig":%q}]}`, payloadType, base64.StdEncoding.EncodeToString(payload), sig)
		bundle := `{"mediaType":"application/vnd.dev.sigstore.bundle.v0.3+json","verificationMaterial":{"publicKey":{"hint":"a"}},"dsseEnvelope":` + envelope + "}"
		return cosign.Verify("verify-blob-attestation", cosign.Public, "--type", "https://example.test/review", "--bundle", file(t, bundle), file(t, blob))
	}
	if err := verify(statement("signed")); err != nil {
		t.Fatal(err)
	}
	if err := verify(statement("changed")); err == nil || !strings.Contains(err.Error(), "could not verify envelope") {
		t.Errorf("a changed payload: %v", err)
	}
}
