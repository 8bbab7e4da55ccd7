package signing

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// A Signer holds a private key.
type Signer struct {
	public *Key
	scalar *ecdsa.PrivateKey
}

// Public returns the key that verifies s's signatures.
func (s *Signer) Public() *Key { return s.public }

// Sign returns the base64 DSSE signature of the payload and its type.
func (s *Signer) Sign(payloadType string, payload []byte) (string, error) {
	digest := sha256.Sum256(envelope(payloadType, payload))
	raw, err := ecdsa.SignASN1(rand.Reader, s.scalar, digest[:])
	return base64.StdEncoding.EncodeToString(raw), err
}

// LoadOrCreate loads the unencrypted key at path, creating one if nothing is there. Concurrent
// calls get the same key, and created is true for only one of them.
func LoadOrCreate(path string) (s *Signer, created bool, err error) {
	if absent(path) {
		if created, err = create(path); err != nil {
			return nil, false, finding.Unwritable(finding.KeyUnwritable, "cannot create a signing key", filepath.Dir(path), err)
		}
	}
	s, err = Load(path, nil)
	return s, created, err
}

// absent reports whether nothing is at path. A dangling link is not absent, since it may lead to a
// disk that is not mounted.
func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func create(path string) (bool, error) {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return false, err
	}
	lock, err := fsutil.LockFolder(dir)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if !absent(path) {
		return false, nil
	}
	private, _, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), nil)
	if err != nil {
		return false, err
	}
	if err := renameio.WriteFile(path, private, 0o600, renameio.WithTempDir(dir)); err != nil {
		return false, err
	}
	// What the key signs may reach the disk at once, and nobody could trust it if the key were lost.
	return true, fsutil.Sync(dir, filepath.Base(path))
}

// Load reads a PEM private key. It calls password, which may be nil, only for an
// encrypted key, such as cosign's.
func Load(path string, password func() ([]byte, error)) (*Signer, error) {
	text, err := readKey(path)
	if err != nil {
		return nil, unusablePrivate(path, err)
	}
	asked := false
	var askErr error
	private, err := cryptoutils.UnmarshalPEMToPrivateKey([]byte(text), func(bool) (secret []byte, _ error) {
		asked = true
		if password == nil {
			askErr = locked(path, "the key is encrypted, and there is no password for it")
		} else {
			secret, askErr = password()
		}
		// Never return nil, which tells sigstore that the key is not encrypted.
		return append([]byte{}, secret...), askErr
	})
	switch {
	case askErr != nil:
		return nil, askErr
	case err != nil && asked:
		return nil, locked(path, "the password does not open the key")
	case err != nil && strings.Contains(text, "PUBLIC KEY-----"):
		return nil, unusablePrivate(path, errors.New("it is a public key"))
	case err != nil:
		return nil, unusablePrivate(path, errors.New("it is damaged, or no PEM private key"))
	}
	s, err := newSigner(private)
	if err != nil {
		return nil, unusablePrivate(path, err)
	}
	return s, nil
}

func readKey(path string) (string, error) {
	f, _, err := fsutil.OpenRegular(os.OpenFile, path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxKeyBytes+1))
	if len(data) > maxKeyBytes {
		return "", errTooLarge
	}
	return tidy(string(data)), err
}

func newSigner(private crypto.PrivateKey) (*Signer, error) {
	scalar, ok := private.(*ecdsa.PrivateKey)
	if !ok {
		return nil, errAlgorithm
	}
	public, err := newKey(scalar.Public())
	if err != nil {
		return nil, err
	}
	return &Signer{public: public, scalar: scalar}, nil
}

func unusablePrivate(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return finding.Finding{
		Code: finding.KeyInvalid, Path: path, Problem: "cannot use the signing key: " + err.Error(),
		Next: "give an ECDSA P-256 private key, such as the cosign.key that cosign generate-key-pair writes",
	}
}

func locked(path, problem string) error {
	return finding.Finding{Code: finding.KeyLocked, Path: path, Problem: problem, Next: "name the key with --key, and put its password in COSIGN_PASSWORD"}
}
