package hiding

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"
)

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

const privateKey = "a private key"

// Credential returns what kind of credential data holds, such as "a private key", or "" for none.
// Text that only mentions a key's header holds none.
func Credential(data []byte) string {
	text, isText := asText(data)
	switch {
	case startsAsAny(binaryKeys, data), isText && (holdsArmoredKey(text) || holdsEncodedKey(text) || holdsOtherKey(text)):
		return privateKey
	case isText:
		return credentialDocument(text)
	}
	return ""
}

// IsBinary reports whether the start of a file shows that it is not text. Credential then needs no
// more than that start.
func IsBinary(start []byte) bool {
	return !isUTF16(start) && bytes.IndexByte(start[:min(len(start), 512)], 0) >= 0
}

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
}

// asText returns data without a byte order mark. Of UTF-16 it keeps the ASCII characters intact.
func asText(data []byte) (text []byte, ok bool) {
	if isUTF16(data) {
		return bytes.ReplaceAll(data[2:], []byte{0}, nil), true
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), !IsBinary(data)
}

// after yields, for each occurrence of marker, at most 4 KiB of the text that follows it.
func after(text []byte, marker string) func(yield func(at int, rest []byte) bool) {
	return func(yield func(int, []byte) bool) {
		for from := 0; ; {
			i := bytes.Index(text[from:], []byte(marker))
			if i < 0 {
				return
			}
			at := from + i
			from = at + len(marker)
			if !yield(at, text[from:min(len(text), from+4096)]) {
				return
			}
		}
	}
}

const (
	// lineBreak matches white space, also as it is escaped in JSON, source code, XML and URLs.
	lineBreak = `(?:\s|\\+[nrt]|&#x?[0-9A-Da-d]+;|%0[ADad])`
	// armorHeaders matches the lines between a key's first line and its body.
	armorHeaders = `(?:(?:Proc-Type|DEK-Info|Version|Comment|Hash|Charset|Subject):[^\n\\]*`
	headerEnd    = `^(?: BLOCK)? ?-{4,5}`
)

var (
	beginsKey = lazyRegexp(`BEGIN [A-Z0-9 ]*$`)
	// longBody matches a full line of base64, after any of the quotes and comment marks of source code.
	longBody = lazyRegexp(headerEnd + `(?:` + lineBreak + `|["'` + "`" + `+,.#*>\\]|//|\bb["']|` + armorHeaders + `))*((?:[A-Za-z0-9+/]|\\/){40})`)
	// shortBody matches a short body only if nothing but the key's last line follows it.
	shortBody = lazyRegexp(headerEnd + lineBreak + `*([A-Za-z0-9+/]{8,}=*)` + lineBreak + `*-{4,5} ?END`)
)

// holdsArmoredKey finds PEM, OpenSSH, SSH2 and PGP private keys, also inside other text.
func holdsArmoredKey(text []byte) bool {
	for at, rest := range after(text, "PRIVATE KEY") {
		before := text[max(0, at-40):at]
		if !bytes.Contains(before, []byte("BEGIN ")) || !beginsKey().Match(before) {
			continue
		}
		if at <= 40 && bytes.HasPrefix(text, []byte("----")) && bytes.IndexByte(before, '\n') < 0 {
			return true // The file starts as a key does.
		}
		for _, body := range []*regexp.Regexp{longBody(), shortBody()} {
			// A placeholder repeats one character.
			if m := body.FindSubmatch(rest); m != nil && bytes.Count(m[1], m[1][:1]) < len(m[1]) {
				return true
			}
		}
	}
	return false
}

// holdsEncodedKey finds a PEM key that was encoded in base64 once more, as Kubernetes does.
func holdsEncodedKey(text []byte) bool {
	const begin = "LS0tLS1CRUdJTi" // "-----BEGIN"
	for _, rest := range after(text, begin) {
		encoded := append([]byte(begin), bytes.Join(bytes.Fields(rest[:min(len(rest), 200)]), nil)...)
		decoded, _ := base64.StdEncoding.AppendDecode(nil, encoded) // It returns what comes before the first error.
		if len(decoded) > 48 && holdsArmoredKey(decoded) {
			return true
		}
	}
	return false
}

// otherKeys lists the text formats without PEM's armor. Each has a marker, and a pattern for what follows it in a real key.
var otherKeys = []struct {
	marker string
	rest   func() *regexp.Regexp
}{
	{"PuTTY-User-Key-File-", lazyRegexp(`^\d: [\w@.-]+` + lineBreak + `+Encryption: `)},
	{"AGE-SECRET-KEY-", lazyRegexp(`^(?:PQ-)?1[A-Z0-9]{20}`)},
	{"PrivateKey", lazyRegexp(`^ *= *[A-Za-z0-9+/]{43}=`)},                              // WireGuard
	{"Private-Key: (", lazyRegexp(`^\d+ bit[^)]*\)\s+\w+:\s+(?:[0-9a-f]{2}:){8}`)},      // openssl's -text
	{"BEGIN OpenVPN Static key", lazyRegexp(`^ V1-----` + lineBreak + `+[0-9a-f]{32}`)}, // OpenVPN
	{"<InverseQ>", lazyRegexp(`^[A-Za-z0-9+/]{40}`)},                                    // .NET
}

var jwkPrivatePart = lazyRegexp(`"[dk]"\s*:\s*"[\w-]{20}`)

func holdsOtherKey(text []byte) bool {
	for _, format := range otherKeys {
		for _, rest := range after(text, format.marker) {
			if format.rest().Match(rest) {
				return true
			}
		}
	}
	return bytes.Contains(text, []byte(`kty"`)) && jwkPrivatePart().Match(text)
}

// binaryKeys holds the first bytes of binary keys and key stores. A question mark is any byte.
var binaryKeys = []string{
	"\x30\x82??\x02\x01\x00\x30?\x06",                         // PKCS #8, long
	"\x30\x81?\x02\x01\x00\x30?\x06",                          // PKCS #8, medium
	"\x30?\x02\x01\x00\x30?\x06",                              // PKCS #8, short
	"\x30\x82??\x02\x01\x00\x02",                              // PKCS #1
	"\x30?\x02\x01\x01\x04\x20",                               // SEC 1, for 256 bits
	"\x30\x81?\x02\x01\x01\x04",                               // SEC 1, for more
	"\x30\x82??\x02\x01\x03\x30",                              // PKCS #12
	"\xfe\xed\xfe\xed\x00\x00\x00?????\x00\x00\x00\x01",       // a Java key store that starts with a private key
	"\x30\x82??\x30?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05", // PKCS #8, encrypted and long
	"\x30\x81?\x30?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x05",  // PKCS #8, encrypted
	"\x03\xd9\xa2\x9a?\xfb\x4b\xb5",                           // KeePass
	"\x95??\x04????\x01",                                      // OpenPGP, RSA
	"\x94?\x04????\x16",                                       // OpenPGP, EdDSA
}

// binaryPublic holds the first bytes of binary certificates and public keys, and of a Keynote presentation.
var binaryPublic = []string{
	"\x30\x82??\x30\x82??\xa0\x03\x02\x01", "\x30\x81?\x30\x81?\xa0\x03\x02\x01", "\x30\x81?\x30?\xa0\x03\x02\x01", "\x30\x82??\x30\x81?\xa0\x03\x02\x01", // X.509
	"\x30\x82??\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01", "\x30\x82??\x02\x82", "\x30\x81?\x02\x81", // RSA
	"\x30?\x30?\x06\x07\x2a\x86\x48\xce\x3d", "\x30\x81?\x30?\x06\x07\x2a\x86\x48\xce\x3d", "\x30\x2a\x30\x05\x06\x03\x2b\x65", // elliptic curves
	"\x99??\x04????\x01", "\x98?\x04????\x16", // OpenPGP
	"PK\x03\x04",
}

func startsAsAny(starts []string, data []byte) bool {
	return slices.ContainsFunc(starts, func(start string) bool {
		for i := range len(start) {
			if i == len(data) || start[i] != '?' && start[i] != data[i] {
				return false
			}
		}
		return true
	})
}

var sshPublicKeys = lazyRegexp(`^(?:(?:ssh|ecdsa|sk)-\S+ AAAA[^\n]*\s*)+$`)

// onlyPublic reports whether data, from a file that is named like a key, is known to be harmless:
// certificates, public keys, or a Keynote presentation. whole is unset if the file has more data.
func onlyPublic(data []byte, whole bool) bool {
	if startsAsAny(binaryPublic, data) && Credential(data) == "" {
		return true
	}
	text, isText := asText(data)
	if !whole || !isText || Credential(data) != "" {
		return false
	}
	blocks := 0
	for _, rest := range after(text, "-BEGIN ") {
		label, _, _ := strings.Cut(string(rest[:min(len(rest), 40)]), "-")
		if !slices.ContainsFunc([]string{"CERTIFICATE", "PUBLIC KEY", "PARAMETERS", "CRL", "PKCS7"}, func(word string) bool { return strings.Contains(label, word) }) {
			return false
		}
		blocks++
	}
	return blocks > 0 || sshPublicKeys().Match(text)
}
