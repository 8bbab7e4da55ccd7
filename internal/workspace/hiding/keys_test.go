package hiding

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

var body = base64.StdEncoding.EncodeToString([]byte("made up for a test, and as long as a real line is"))

func armor(label, text string) string {
	return "-----BEGIN " + label + "-----\n" + text + "\n-----END " + label + "-----\n"
}

func inUTF16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

func inJSON(text string) string {
	data, _ := json.Marshal(map[string]string{"a": text})
	return string(data)
}

func TestKeysAreFoundHoweverTheyAreSaved(t *testing.T) {
	for _, key := range []string{
		key, armor("OPENSSH PRIVATE KEY", body), armor("PGP PRIVATE KEY BLOCK", "Comment: me\n\n"+body), armor("PRIVATE KEY", "c2hvcnQgb25l"),
		armor("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n"+body),
		"---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\n" + body + "\n",
		"PuTTY-User-Key-" + "File-3: ssh-ed25519\nEncryption: none\n", "AGE-SECRET-KEY-1" + strings.Repeat("Q2", 29) + "\n",
		"[Interface]\nPrivateKey = " + body[:43] + "=\n",
	} {
		for _, saved := range []string{
			key, "\ufeff" + key, strings.ReplaceAll("notes\n"+key, "\n", "\r\n"), inUTF16(key), certificate + key, inJSON(key), inJSON(inJSON(key)),
			"key: |\n  " + strings.ReplaceAll(key, "\n", "\n  "), "KEY=" + strings.ReplaceAll(key, "\n", `\n`), strings.Repeat("padding\n", 9000) + key,
		} {
			if Credential([]byte(saved)) != privateKey {
				t.Errorf("no key in %.200q", saved)
			}
		}
	}
	for _, saved := range []string{
		`k := "` + strings.ReplaceAll(key, "\n", `\n" +`+"\n\t\""), "# " + strings.ReplaceAll(key, "\n", "\n# "), "KEY=" + strings.ReplaceAll(key, "\n", " "),
		"tls.key: " + base64.StdEncoding.EncodeToString([]byte(key)), `{"kty": "EC", "d": "` + body[:43] + `"}`,
	} {
		if Credential([]byte(saved)) != privateKey {
			t.Errorf("no key in %q", saved)
		}
	}
}

func TestRealKeysAreToldFromTheirPublicHalves(t *testing.T) {
	must := func(der []byte, err error) []byte {
		testenv.Check(t, err)
		return der
	}
	rsaKey, err := rsa.GenerateKey(rand.Reader, 1024)
	testenv.Check(t, err)
	edPublic, edKey, err := ed25519.GenerateKey(rand.Reader)
	testenv.Check(t, err)
	private := [][]byte{x509.MarshalPKCS1PrivateKey(rsaKey), must(x509.MarshalPKCS8PrivateKey(rsaKey)), must(x509.MarshalPKCS8PrivateKey(edKey))}
	public := [][]byte{
		must(x509.MarshalPKIXPublicKey(edPublic)), x509.MarshalPKCS1PublicKey(&rsaKey.PublicKey),
		must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, edPublic, edKey)),
	}
	for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
		k, err := ecdsa.GenerateKey(curve, rand.Reader)
		testenv.Check(t, err)
		private = append(private, must(x509.MarshalECPrivateKey(k)), must(x509.MarshalPKCS8PrivateKey(k)))
		public = append(public, must(x509.MarshalPKIXPublicKey(k.Public())))
	}
	for _, der := range private {
		text := append([]byte("notes\n"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})...)
		if Credential(der) == "" || Credential(text) == "" || onlyPublic(der, true) {
			t.Errorf("missed the key %.16x", der)
		}
	}
	for _, der := range public {
		if Credential(der) != "" || !onlyPublic(der, true) || !onlyPublic(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), true) {
			t.Errorf("took %.16x for a secret", der)
		}
	}
}

func TestBinaryKeysAreKnownByTheirStart(t *testing.T) {
	for start, private := range map[string]bool{
		"3082052d305706092a864886f70d01050d": true, "308209df02010330820995": true, "feedfeed000000020000000100000001": true, "03d9a29a67fb4bb5": true,
		"94580465000000160900": true, "98330465000000160900": false, "feedfeed000000020000000100000002": false, "89504e470d0a1a0a00": false,
	} {
		data, err := hex.DecodeString(start)
		if err != nil || (Credential(data) != "") != private {
			t.Errorf("%s: private should be %v: %v", start, private, err)
		}
	}
}

func TestMentioningAKeyIsNotHoldingOne(t *testing.T) {
	const begin, end = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"
	for _, text := range []string{
		"", certificate, "const begin = \"" + begin + "\"\nconst end = \"" + end + "\"\n",
		`pem := "` + begin + `\n" + encodedKeyMaterial + "\n` + end + `"`, "Paste what is between " + begin + " and " + end + ".",
		"Example:\n" + armor("PRIVATE KEY", "..."), "Example:\n" + armor("PRIVATE KEY", strings.Repeat("X", 64)), inJSON(armor("PRIVATE KEY", "YOUR_KEY")),
		"// " + begin + "\n" + strings.Repeat("/", 80), "if s.startswith('" + begin + "'):\n" + certificate,
		`prefix = "AGE-SECRET-KEY-1"`, `"PuTTY-User-Key-File-2: "`, `{"kty": "RSA", "n": "` + body + `"}`,
		"ca.crt: " + base64.StdEncoding.EncodeToString([]byte(certificate)),
		"apiVersion: v1\nkind: Secret\ndata:\n  password: {{ .Values.password }}\n", "apiVersion: v1\nkind: SecretStore\ndata:\n  a: b\n",
		`{"refresh_token": "Refresh the token"}`, "apiVersion: v1\nkind: ConfigMap\ndata: {token: abcdefgh}\n", "# State\n\n`\"terraform_version\"`, `\"lineage\":`",
	} {
		if kind := Credential([]byte(text)); kind != "" {
			t.Errorf("found %s in %q", kind, text)
		}
	}
}

func TestFilesOfCredentialsAreKnownUnderAnyName(t *testing.T) {
	for _, text := range []string{
		`{"version": 4, "terraform_version": "1.9.0", "lineage": "a"}`, "apiVersion: v1\nkind: Config\nusers:\n- user:\n    token: abcd1234\n",
		"users:\n- user:\n    token: 'abcd1234'\nkind: Config\n", "apiVersion: v1\r\nkind: Secret\r\nstringData:\r\n  password: pw\r\n",
		"apiVersion: v1\ndata:\n  password: cHc=\nkind: Secret\n", `{"installed": {"client_secret": "` + body + `"}}`, `{"appId": "a", "password": "` + body + `"}`,
		`{"auths": {"r.example": {"auth": "bWU6cHcxMjM="}}}`, `{"http-basic": {"r.example": {"username": "me", "password": "pw"}}}`,
		`{"type": "authorized_user", "refresh_token": "1//` + body + `"}`, "# mine\n[work]\naws_secret_access_key = " + body + "\n",
	} {
		if Credential([]byte(text)) == "" {
			t.Errorf("nothing in %q", text)
		}
	}
}

func TestOnlyPublic(t *testing.T) {
	for text, want := range map[string]bool{
		"# Issuer: me\n" + certificate + certificate: true, inUTF16(certificate): true, armor("PGP PUBLIC KEY BLOCK", body): true,
		armor("DH PARAMETERS", body): true, "ssh-ed25519 AAAAC3 me\n": true, "PK\x03\x04\x00": true,
		"": false, "0123456789abcdef0123456789abcdef": false, certificate + armor("SECRET", body): false, "\x00\x01": false,
	} {
		if onlyPublic([]byte(text), true) != want {
			t.Errorf("%q should give %v", text, want)
		}
	}
}

func FuzzCredential(f *testing.F) {
	f.Add([]byte(certificate))
	f.Add([]byte(inJSON(key)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if Credential(data) != "" && onlyPublic(data, true) {
			t.Errorf("%q is both secret and public", data)
		}
		if withKey := append([]byte(strings.Repeat("text\n", 128)+string(data)+"\n"), key...); Credential(withKey) == "" {
			t.Errorf("%q conceals a key after it", data)
		}
	})
}
