package receipt

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/redact"
	"agentflow/internal/base/signing"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	someID   = strings.Repeat("a", 40)
	someTree = TreeOf(someID, nil)
)

func example() Predicate {
	return Predicate{
		Verdict: Proved, Base: someID, Task: "app-1", Run: "20260101T000000-abcd", Actor: "writer", Time: time.Unix(1e9, 0).UTC(),
		Agent: Agent{Name: "command"}, Sandbox: Sandbox{Backend: "linux", Probe: "blocked"},
		Hosts: []string{"example.test:443"}, Checks: []Check{{"make test", true}},
	}
}

func TestAReceiptSaysWhatWasSigned(t *testing.T) {
	key := must(OwnKey(t.TempDir()))
	signed := must(Sign(key, someTree, example()))
	opened, want := must(Open(signed.Envelope())), example()
	want.Key = key.Public().Text()
	if !reflect.DeepEqual(opened.Predicate, want) || opened.Tree != someTree || opened.Signer.ID() != key.Public().ID() || opened.Digest() != signed.Digest() {
		t.Errorf("got %+v", opened)
	}
}

func TestNoByteCanBeChangedOrCut(t *testing.T) {
	text := must(Sign(must(OwnKey(t.TempDir())), someTree, example())).Envelope()
	for at := range len(text) {
		// The two masks reach the spare bits of base64, and the case of a name.
		for _, changed := range []string{text[:at] + string(text[at]^1) + text[at+1:], text[:at] + string(text[at]^32) + text[at+1:], text[:at]} {
			if _, err := Open(changed); err == nil {
				t.Fatalf("a change at byte %d passes: %s", at, changed)
			}
		}
	}
}

func TestOpenSaysWhyItRefuses(t *testing.T) {
	key, other := must(OwnKey(t.TempDir())), must(OwnKey(t.TempDir()))
	good := must(Sign(key, someTree, example()))
	resigned := func(by *signing.Signer, old, replacement string) string {
		e := good.envelope
		e.Payload = []byte(strings.Replace(string(e.Payload), old, replacement, 1))
		e.Signatures = []signing.Signature{{Sig: must(by.Sign(e.PayloadType, e.Payload))}}
		return string(must(json.Marshal(e)))
	}
	for name, c := range map[string]struct {
		text string
		want error
	}{
		"signed again":       {resigned(key, "", ""), nil},
		"with a later field": {resigned(key, `"verdict"`, `"later":1,"verdict"`), nil},
		"by another key":     {resigned(other, "", ""), ErrSignature},
		"empty":              {"", ErrDamaged},
		"oversized":          {strings.Repeat(" ", MaxBytes) + good.text, ErrTooLarge},
		"an approval":        {strings.Replace(good.text, "in-toto", "agentflow.approval.v1", 1), ErrForeign},
		"another predicate":  {resigned(key, PredicateType, "https://slsa.dev/provenance/v1"), ErrForeign},
		"a later version":    {resigned(key, "receipt:v1", "receipt:v2"), ErrNewer},
		"no tree":            {resigned(key, "gitTree", "gitCommit"), ErrDamaged},
		"two subjects":       {resigned(key, `"subject":[`, `"subject":[{},`), ErrDamaged},
		"no verdict":         {resigned(key, "proved", "fine"), ErrDamaged},
		"no key":             {resigned(key, `"key"`, `"lock"`), ErrDamaged},
	} {
		if _, err := Open(c.text); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestFind(t *testing.T) {
	message := "Squashed commit of the following:\r\n\r\n    app-1: Agentflow-Receipt: title\r\n\r\n" +
		"    Agentflow-Receipt: one\r\n\tagentflow-receipt:two \nAgentflow-Receipt:\nCo-authored-by: Ann\n" +
		"Agentflow-Receipt: \r\n {wrapped}\r\nAgentflow-Run: 1 Agentflow-Receipt:\n{filled}\nAgentflow-Receipt:"
	if got := Find(message); !slices.Equal(got, []string{"one", "two", "", "{wrapped}", "{filled}", ""}) {
		t.Errorf("got %q", got)
	}
}

func TestPublicHidesPaths(t *testing.T) {
	for text, want := range map[string]string{
		"go test ./... 2>/dev/null && /bin/sh src/home/me/a.sh": "",
		"sed s/a/b/ a/*/b $PWD/x ../y | curl https://a.test/":   "",
		"curl 'https://a.test/MARK?a=1&b=MARK' db://b:1?MARK":   "curl 'https://a.test/[path]' db://b:1?[path]",
		"/opt/MARK/lint --config=/srv/MARK/a.toml":              "[path] --config=[path]",
		`cat "/srv/a MARK/b" '~/c MARK' /srv/d\ MARK`:           `cat "[path]" '[path]' [path]`,
		"cc -I/srv/MARK -isystem/home/me/MARK <~MARK/a":         "cc -I[path] -isystem[path] <[path]",
		"PATH=bin:/srv/MARK:/x $HOME/MARK;${HOME}/MARK":         "PATH=bin:[path] [path];[path]",
		"pip install file:///srv/MARK /usr/bin/../../MARK":      "pip install [path] [path]",
		"cat ../../home/me/MARK":                                "cat [path]",
		"cd /home/me/my MARK/src && make":                       "cd [path] && make",
	} {
		if want == "" {
			want = text
		}
		p := Predicate{Actor: text, Checks: []Check{{Command: text}}}.Public(redact.Filter{}, "/home/me", "/home/me/my MARK", "/", "")
		if p.Actor != want || p.Checks[0].Command != want {
			t.Errorf("%s\n got %s\nwant %s", text, p.Actor, want)
		}
	}
}

func TestPublicHidesCredentialsInChecks(t *testing.T) {
	for command, want := range map[string]string{
		"python -u a.py | sort -u --key 2; go test -run TestAVeryLongNameIsKept": "python -u a.py | sort -u --key [withheld]; go test -run TestAVeryLongNameIsKept",
		"curl -u ann:MARK --user 'bob:MARK' a.test":                              "curl -u ann:[withheld] --user 'bob:[withheld]' a.test",
		`lint --token MARK --api-key="a MARK" --no-auth --fix`:                   "lint --token [withheld] --api-key=[withheld] --no-auth --fix",
		"git ls-remote https://MARK@a.test/b postgres://me:MARK@db:5432":         "git ls-remote https://[withheld]@a.test/[path] postgres://[withheld]@db:5432",
		"scan MARK7c41e09b52d8a6f3 ghp_MARKa1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6":     "scan [withheld] [withheld]",
	} {
		if got := (Predicate{Checks: []Check{{Command: command}}}).Public(redact.Filter{}).Checks[0].Command; got != want {
			t.Errorf("%s\n got %s\nwant %s", command, got, want)
		}
	}
}

func TestTheLargestPredicateFits(t *testing.T) {
	p, long := example(), strings.Repeat("<", 1000) // JSON spells each of these in six bytes.
	p.Task, p.Actor, p.Agent = long, long, Agent{"claude", long, long}
	for i := range 300 {
		p.Attempts, p.Hosts = append(p.Attempts, fmt.Sprintf("%064x", i)), append(p.Hosts, long)
		p.Assets, p.Checks = append(p.Assets, Asset{long, "sha256:" + someTree.SHA256}), append(p.Checks, Check{long, true})
	}
	p.Others, p.Merges, p.Joined = p.Attempts, p.Attempts, p.Attempts
	r, err := Sign(must(OwnKey(t.TempDir())), someTree, p.Public(redact.Filter{}))
	if want := map[string]int{"attempts": 100, "others": 100, "merges": 250, "joined": 250, "hosts": 251, "assets": 250, "checks": 251}; err != nil || !reflect.DeepEqual(r.Omitted, want) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func FuzzOpen(f *testing.F) {
	key := must(OwnKey(f.TempDir()))
	good := must(Sign(key, someTree, example()))
	f.Add("subject\n\n"+good.Line(), good.envelope.Payload)
	f.Fuzz(func(t *testing.T, message string, payload []byte) {
		// The second input gets past the signature, as a receipt from an unknown key does.
		signed := signing.Envelope{Payload: payload, PayloadType: signing.InTotoType, Signatures: []signing.Signature{{Sig: must(key.Sign(signing.InTotoType, payload))}}}
		for _, text := range append(Find(message), string(must(json.Marshal(signed)))) {
			if r, err := Open(text); err == nil && (validate(r.Tree, r.Predicate) != nil || !slices.Equal(Find(r.Line()), []string{text})) {
				t.Errorf("%q opens as %+v", text, r)
			}
		}
	})
}
