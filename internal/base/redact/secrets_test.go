package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

const (
	token    = "Zq7c41e09b52d8a6f3Xw" + "k3Vb9Tn2Ld8Rs5Hy"
	password = `p@ss/w0rd "é" <&>+ it's`
)

func passed(env ...string) Secrets { return Filter{}.WithPassed(env, "/home/ann/shop-4f2a9c1e").Known }

func TestAPassedValueIsASecretWhateverItsName(t *testing.T) {
	for entry, secret := range map[string]string{
		"X=" + token: token, "NODE_ENV=" + token: token, "CONFIG_FILE=" + token: token, "X=" + password: password,
		"X=hunter2hunter2": "hunter2hunter2", "X=Summer2024!": "Summer2024!", "X=hunter22": "hunter22", "X=493027561834": "493027561834",
		"X=correct-horse-battery-staple": "correct-horse-battery-staple", "X=my-secret-1": "my-secret-1",
		"X=qwhfkzuyrtmbvlsd": "qwhfkzuyrtmbvlsd", "X=aBcXyZqRtLmN": "aBcXyZqRtLmN", "DB_PASSWORD=walnut": "walnut",
		"X=123e4567-e89b-12d3-a456-426614174000": "123e4567-e89b-12d3-a456-426614174000",
		"X=/k3Vb9Tn/2Ld8Rs5Hy+Zq7c41e09b":        "/k3Vb9Tn/2Ld8Rs5Hy+Zq7c41e09b",
		"X= " + token + "\r\n":                   token,
		// A part of a longer value.
		"DATABASE_URL=postgres://app:walnuts@db.example/app":    "walnuts",
		"DATABASE_URL=postgres://app:wal%2Fnuts@db.example/app": "wal/nuts",
		"DATABASE_URL=postgres://app:wal#n/u@ts@db.example/app": "wal#n/u@ts",
		"DATABASE_URL=postgres://app:nut@db.example/app":        ":nut@db.example/app",
		"DSN=app:walnuts@tcp(db:3306)/shop":                     "walnuts",
		"PROXY=ann:walnuts@proxy.example:3128":                  "walnuts",
		"LC_API=" + token:                                       token,
		"REDIS=redis://:walnuts@cache:6379":                     "walnuts",
		"INDEXES=https://a.example https://u:walnuts@b.example": "walnuts",
		"DSN=https://" + token + "@errors.example/1":            token,
		"HOOK=https://chat.example/hooks/" + token:              token,
		"API_URL=https://api.example/v1?key=walnuts&page=2":     "walnuts",
		"DB=Server=db;User Id=app;Password=walnuts;":            "walnuts",
		"JAVA_OPTS=-Xmx2g -Ddb.password=walnuts":                "walnuts",
		"HEADER=Bearer " + token:                                token,
		`LOGIN={"user": "ann", "token": "walnuts"}`:             "walnuts",
		"PEM=-----BEGIN X-----\n" + token + "\n-----END X-----": token,
	} {
		name, _, _ := strings.Cut(entry, "=")
		s := passed(entry)
		if got := s.Redact("<" + secret + ">"); got != "<"+Withheld+">" {
			t.Errorf("with %q, %q became %q", entry, secret, got)
		} else if kind := s.Find([]byte(secret))[0].Kind; !strings.HasSuffix(kind, "$"+name) {
			t.Errorf("with %q, the kind is %q", entry, kind)
		}
	}
}

func TestASettingIsNoSecret(t *testing.T) {
	for _, entry := range []string{
		"NODE_ENV=production", "X=development", "X=", "CI=true", "PORT=8080", "LANG=en_US.UTF-8", "TERM=xterm-256color", "USER=jsmith1984x",
		"TZ=America/New_York", "X=America/Argentina/Buenos_Aires", "X=us-east-1", "AWS_REGION=ap-southeast-2", "X=3.12.1", "X=v1.22.0-rc1",
		"X=/usr/lib/jvm/java-17-openjdk-amd64", "X=/tmp/build-8f3a9c2e71/out", "X=./node_modules/.bin", "PYTHONPATH=src:lib/python3.12",
		"X=/Users/ann/Library/Application Support", "X=https://registry.example/npm/", "X=http://localhost:3000/api/v1?page=2",
		"X=https://d1a2b3c4e5f6g7.cdn.example/assets", "X=ssh://git@git.example/acme/app.git", "X=git@git.example:acme/app.git",
		"X=http://localhost:4873/@acme/widgets", "X=db.internal.example:5432", "X=192.168.10.20", "GIT_AUTHOR_EMAIL=ann.lee@example.com",
		"GIT_AUTHOR_NAME=Annabel Lee-Fitzgerald", "NODE_OPTIONS=--max-old-space-size=4096", "CFLAGS=-O2 -Wall -std=c++17", "X=-mod=readonly",
		"RUST_LOG=info,my_crate=debug", "CARGO_BUILD_TARGET=x86_64-unknown-linux-gnu", "CMAKE_BUILD_TYPE=RelWithDebInfo",
		"ANTHROPIC_MODEL=claude-sonnet-4-5-20250929", "DJANGO_SETTINGS_MODULE=shop.settings.test", "NO_PROXY=localhost,127.0.0.1,.example.com",
		"GOPROXY=https://proxy.example,direct", "GOPRIVATE=git.example/acme/*", "AUTH_PROVIDER=github", "MAX_TOKENS=100000",
		"POSTGRES_PASSWORD=postgres", "DATABASE_URL=postgres://shopper:shopper@localhost/shop", "SOURCE_DATE_EPOCH=1700000000",
		"GITHUB_SHA=4b83171c0de5a9f2e7d6b1a8c3f4e5d6a7b8c9d0", "X=shop-4f2a9c1e", "X=mailto:annabel@example.com", "X=npm:widgets@1.2.0",
		"X=scm:git:git@git.example:a.git", "LC_ALL=sr_RS.UTF-8@latin", "LC_TERMINAL=iTerm2",
	} {
		if s := passed(entry); !s.Empty() {
			t.Errorf("%q has the secret %q", entry, s.patterns[0].text)
		}
	}
}

func TestTheHarmlessPartOfASecretPasses(t *testing.T) {
	s := passed("DATABASE_URL=postgres://shop:walnuts@db.internal.example/orders", "CHAT_WEBHOOK=https://chat.example/services/hooks/"+token,
		"PEM=-----BEGIN PRIVATE KEY-----\n"+token+"\n-----END PRIVATE KEY-----", "X=acme-production-database-7f3a9c1e")
	const text = "postgres://shop@db.internal.example/orders https://chat.example/services/hooks/ -----BEGIN PRIVATE KEY----- acme-production-database"
	if got := s.Redact(text); got != text {
		t.Error(got)
	}
}

// encodings returns value as programs print it.
func encodings(value string) map[string]string {
	quoted, _ := json.Marshal(value)
	var plain strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	all := map[string]string{
		"plain": value, "in a host": strings.ToLower(value), "hex": hex.EncodeToString([]byte(value)),
		"query": url.QueryEscape(value), "path": url.PathEscape(value), "userinfo": url.UserPassword("u", value).String(),
		"Go's JSON": string(quoted), "JSON": plain.String(), "Python's JSON": strconv.QuoteToASCII(value), "JSON twice": strconv.Quote(plain.String()),
	}
	for _, before := range []string{"", "u:", "me:", "you:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(before + value + "\n"))
		all["base64 after "+before] = encoded
		all["wrapped base64 after "+before] = encoded[:14] + "\r\n" + encoded[14:]
		all["base64url after "+before] = base64.URLEncoding.EncodeToString([]byte(before + value))
	}
	return all
}

// recalled returns what another process knows of s from its stored fingerprints.
func recalled(t testing.TB, s Secrets) Secrets {
	t.Helper()
	stored, _ := json.Marshal(s.Fingerprints([]byte("key")))
	if found := s.Find(stored); len(found) > 0 {
		t.Fatalf("the fingerprints reveal %s", found[0].Kind)
	}
	var loaded Fingerprints
	_ = json.Unmarshal(stored, &loaded)
	filter, err := Filter{}.WithFingerprints([]byte("key"), loaded)
	if err != nil {
		t.Fatal(err)
	}
	return filter.Known
}

func TestEncodings(t *testing.T) {
	for _, value := range []string{token, password} {
		s := passed("X=" + value)
		later := recalled(t, s)
		for name, text := range encodings(value) {
			got := s.Redact(text)
			// At most the text around the value is left.
			if rest := strings.Replace(got, Withheld, "", 1); rest == got || len(rest) > 12 {
				t.Errorf("%s: %q became %q", name, text, got)
			}
			if other := later.Redact(text); other != got {
				t.Errorf("%s: by fingerprint %q, and by value %q", name, other, got)
			}
		}
	}
}

func TestFingerprintsNeedTheirKey(t *testing.T) {
	s := passed("X=" + token)
	one, other := s.Fingerprints([]byte("key")), s.Fingerprints([]byte("key"))
	if bytes.Equal(one.Prints[0].Sum, other.Prints[0].Sum) {
		t.Error("two sets have the same hash")
	}
	if _, err := (Filter{}).WithFingerprints([]byte("another"), one); err == nil {
		t.Error("another key is accepted")
	}
	one.Prints[0].Length = -1
	if _, err := (Filter{}).WithFingerprints([]byte("key"), one); err == nil {
		t.Error("a damaged fingerprint is accepted")
	}
}

// inPieces passes text through a Writer, in writes of at most most bytes.
func inPieces(s Secrets, text string, random *rand.Rand, most int) string {
	var out strings.Builder
	w := s.Writer(&out)
	for text != "" {
		n := min(1+random.IntN(most), len(text))
		_, _ = w.Write([]byte(text[:n]))
		text = text[n:]
	}
	_ = w.Flush()
	return out.String()
}

func TestAStreamIsRedactedHoweverItIsSplit(t *testing.T) {
	s := passed("A="+token, "B="+password, "C_KEY=ababab")
	words := []string{" ", "\n", "plain", "ab", "abab", token, token[:25], token[:7], password, base64.StdEncoding.EncodeToString([]byte(token))}
	later := recalled(t, s)
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text string
		for range 20 {
			text += words[random.IntN(len(words))] + " "[:random.IntN(2)]
		}
		text = strings.ReplaceAll(text, "\n", ".\n") // No line ends within a secret.
		if got, want := inPieces(s, text, random, 1+int(seed)%40), s.Redact(text); got != want {
			t.Fatalf("seed %d:\n got %q\nwant %q", seed, got, want)
		}
		if got := inPieces(later, text, random, 1+int(seed)%40); len(s.Find([]byte(got))) > 0 {
			t.Fatalf("seed %d, by fingerprint: %q", seed, got)
		}
	}
}

func TestAWriterHoldsBackOnlyTheStartOfASecret(t *testing.T) {
	var out strings.Builder
	w := passed("X=" + token).Writer(&out)
	for _, step := range [][2]string{{"quiz\n", "quiz\n"}, {"name? ", "name? "}, {"is Zq7", "is "}, {"!", "Zq7!"}, {token[:9] + "\n", ""}, {token[9:], Withheld}} {
		out.Reset()
		if _, _ = w.Write([]byte(step[0])); out.String() != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], out.String(), step[1])
		}
	}
}

func TestScanFindsASecretAtAnyOffset(t *testing.T) {
	s := passed("X=" + token)
	for offset := 256<<10 - 50; offset < 256<<10+s.reach()+10; offset += 7 {
		var found []Match
		err := s.Scan(strings.NewReader(strings.Repeat(".", offset)+token+strings.Repeat(".", 300)), func(m Match, _ string) { found = append(found, m) })
		if err != nil || len(found) == 0 || found[0].Start != offset || found[0].End != offset+len(token) {
			t.Fatalf("at %d: %v, %v", offset, found, err)
		}
	}
}

func TestValueLeavesItsArgumentAlone(t *testing.T) {
	type inner struct{ Text string }
	type outer struct {
		List    []string
		Pointer *inner
		Map     map[string]inner
		Any     any
		Number  int
	}
	with := func(text string) outer {
		return outer{[]string{"a", text}, &inner{text}, map[string]inner{text: {text}}, inner{text}, 7}
	}
	original := with(token)
	if got := Value(passed("X="+token), original); !reflect.DeepEqual(got, with(Withheld)) || !reflect.DeepEqual(original, with(token)) {
		t.Errorf("got %+v from %+v", got, original)
	}
}

func FuzzPassed(f *testing.F) {
	f.Add("X=postgres://a:b@c/d@e", "before", "after", uint64(1))
	f.Add("A_KEY=\n\n\nab\r\n\ncd", "\r\n", "Zq7\n", uint64(2))
	f.Fuzz(func(t *testing.T, entry, before, after string, seed uint64) {
		s := passed(entry, "Y="+token)
		if got := inPieces(s, before+token+after, rand.New(rand.NewPCG(seed, 0)), 9); strings.Contains(got, token) {
			t.Errorf("%q", got)
		}
	})
}

func BenchmarkWriter(b *testing.B) {
	text := bytes.Repeat([]byte("ok  \texample.com/shop/internal/orders\t0.412s\tcoverage: 81.3% of statements\n"), 900)
	one := passed("A=" + token)
	for name, s := range map[string]Secrets{"token": one, "short": passed("A="+token, "B="+password, "C_KEY=walnut"), "fingerprints": recalled(b, one)} {
		b.Run(name, func(b *testing.B) {
			w := s.Writer(io.Discard)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_, _ = w.Write(text)
			}
		})
	}
}
