package signing

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fresh(tb testing.TB) (*Signer, string) {
	path := filepath.Join(tb.TempDir(), "keys", "key.pem")
	s, created, err := LoadOrCreate(path)
	if err != nil || !created {
		tb.Fatalf("created %v, %v", created, err)
	}
	return s, path
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var refused = testenv.Refused

func TestSignaturesAgreeWithSigstore(t *testing.T) {
	s, _ := fresh(t)
	message := dsse.PAE("type", []byte("payload"))
	theirs := must(signature.LoadECDSASignerVerifier(s.scalar, crypto.SHA256))
	ours := must(base64.StdEncoding.DecodeString(must(s.Sign("type", []byte("payload")))))
	digest := sha256.Sum256(message)
	r, n, err := ecdsa.Sign(rand.Reader, s.scalar, digest[:])
	if err != nil {
		t.Fatal(err)
	}
	pair := append(r.FillBytes(make([]byte, 32)), n.FillBytes(make([]byte, 32))...)
	for name, raw := range map[string][]byte{"ours": ours, "theirs": must(theirs.SignMessage(bytes.NewReader(message))), "pair": pair} {
		for signed, want := range map[string]bool{string(message): true, "another": false} {
			byUs := s.Public().VerifyMessage([]byte(signed), base64.StdEncoding.EncodeToString(raw))
			byThem := theirs.VerifySignature(bytes.NewReader(raw), strings.NewReader(signed))
			if (byUs == nil) != want || (byThem == nil) != want {
				t.Errorf("%s over %q: we say %v, and sigstore %v", name, signed, byUs, byThem)
			}
		}
	}
}

func TestASignatureCoversKeyTypeAndPayload(t *testing.T) {
	s, _ := fresh(t)
	other, _ := fresh(t)
	key, payload := s.Public(), []byte("b c")
	sig := must(s.Sign("a", payload))
	if err := key.Verify("a", payload, sig); err != nil {
		t.Fatal(err)
	}
	for name, err := range map[string]error{
		"key":      other.Public().Verify("a", payload, sig),
		"type":     key.Verify("A", payload, sig),
		"payload":  key.Verify("a", []byte("b d"), sig),
		"boundary": key.Verify("a b", []byte("c"), sig),
		"bare":     key.VerifyMessage(payload, sig),
		"empty":    key.Verify("a", payload, ""),
		"zeros":    key.Verify("a", payload, base64.StdEncoding.EncodeToString(make([]byte, 64))),
		"suffix":   key.Verify("a", payload, sig+"!"),
	} {
		if !errors.Is(err, ErrMismatch) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestConcurrentCallsShareOnePrivateKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys", "key.pem")
	var calls sync.WaitGroup
	var made atomic.Int32
	ids := make([]string, 16)
	for i := range ids {
		calls.Go(func() {
			s, created, err := LoadOrCreate(path)
			ids[i] = must(s, err).Public().ID()
			if created {
				made.Add(1)
			}
		})
	}
	calls.Wait()
	kept := must(Load(path, nil)).Public().ID()
	if made.Load() != 1 || strings.Join(ids, "") != strings.Repeat(kept, len(ids)) {
		t.Errorf("%d calls made a key; got %q, kept %s", made.Load(), ids, kept)
	}
	if mode, left := must(os.Stat(path)).Mode(), must(os.ReadDir(filepath.Dir(path))); mode != 0o600 || len(left) != 1 {
		t.Errorf("mode %v, in a folder with %v", mode, left)
	}
}

func TestWhatIsThereIsNeverReplaced(t *testing.T) {
	damaged := file(t, "half a key")
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink("unmounted/key.pem", link); err != nil {
		t.Fatal(err)
	}
	for path, words := range map[string]string{damaged: "damaged", link: "no such file"} {
		_, _, err := LoadOrCreate(path)
		refused(t, err, "key-invalid", words)
	}
	_, _, err := LoadOrCreate(filepath.Join(link, "key.pem"))
	refused(t, err, "key-unwritable", "cannot create")
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	s, path := fresh(t)
	want := fmt.Sprintf("sha256:%x", sha256.Sum256(must(base64.StdEncoding.DecodeString(s.Public().Text()))))
	for name, save := range map[string]func(string) string{
		"clean":    func(s string) string { return s },
		"windows":  func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"indented": func(s string) string { return "\n  " + strings.ReplaceAll(s, "\n", " \n  ") },
		"unended":  strings.TrimSpace,
	} {
		for _, key := range []*Key{
			must(ParseKey(save(string(s.Public().PEM())))),
			must(ParseKey(save(s.Public().Text()))),
			must(Load(file(t, save(string(must(os.ReadFile(path))))), nil)).Public(),
		} {
			if key.ID() != want {
				t.Errorf("%s: got %s, want %s", name, key.ID(), want)
			}
		}
	}
}

func TestUnusableKeys(t *testing.T) {
	s, path := fresh(t)
	public := string(s.Public().PEM())
	edwards, edwardsPrivate, _ := ed25519.GenerateKey(nil)
	wide := must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	for text, words := range map[string]string{
		"":                              "no public key",
		"cosign.pub":                    "neither PEM nor base64",
		public[:80]:                     "damaged",
		public + public:                 "more than one",
		strings.Repeat("A", 1<<20):      "64 KiB",
		string(must(os.ReadFile(path))): "a private key",
		string(must(cryptoutils.MarshalPublicKeyToPEM(edwards))):       "P-256",
		string(must(cryptoutils.MarshalPublicKeyToPEM(wide.Public()))): "P-256",
	} {
		_, err := ParseKey(text)
		refused(t, err, "key-invalid", words)
	}
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, words := range map[string]string{
		pipe:                                "not a regular file",
		file(t, public):                     "a public key",
		file(t, strings.Repeat("A", 1<<20)): "64 KiB",
		file(t, string(must(cryptoutils.MarshalPrivateKeyToPEM(edwardsPrivate)))): "P-256",
		file(t, string(must(cryptoutils.MarshalPrivateKeyToPEM(wide)))):           "P-256",
	} {
		_, err := Load(path, nil)
		refused(t, err, "key-invalid", words)
	}
}

func FuzzParseKey(f *testing.F) {
	s, _ := fresh(f)
	f.Add(s.Public().Text())
	f.Add(string(s.Public().PEM()))
	f.Fuzz(func(t *testing.T, text string) {
		key, err := ParseKey(text)
		if err != nil {
			refused(t, err, "key-invalid", "")
		} else if again := must(ParseKey(key.Text())); again.ID() != key.ID() {
			t.Errorf("%s became %s", key.ID(), again.ID())
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	s, _ := fresh(b)
	payload := make([]byte, 1024)
	sig := must(s.Sign("a", payload))
	for b.Loop() {
		if err := s.Public().Verify("a", payload, sig); err != nil {
			b.Fatal(err)
		}
	}
}
