package redact

import (
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// made is no real secret. Joining it to a prefix here keeps scanners off this file.
const made = "Zq7Lm2Xv9Rt4Kp8Wn3Bc6Yh1Df5Gj0Sa2Ue4Io"

// Each text has a credential at its %s.
var credentials = []struct{ text, value, kind string }{
	{"use %s", "sk-ant-api03-" + made, "an API key"},
	{"OPENAI=%s", "sk-proj-" + made, "an API key"},
	{`line\n%s`, "sk-" + made, "an API key"},
	{"a connection to %s.example.test, port 443", strings.ToLower("sk-" + made), "an API key"},
	{"%s", "sk_" + "live_" + made, "an API key"},
	{"src/copy_%s.txt", "ghp_" + made, "a GitHub token"},
	{"%s", "github_pat_" + made, "a GitHub token"},
	{"id %s.", "AKIA" + strings.ToUpper(made[:16]), "an AWS access key"},
	{"%s", "xoxb-" + "123456789012-" + made, "a Slack credential"},
	{"%s", "AIza" + made, "a Google credential"},
	{"%s", "glpat-" + made, "an access token"},
	{"//registry.example.test/:_x %s", "npm_" + made, "an access token"},
	{"%s", "agentflow_" + strings.Repeat("Q7", 13), "a run's token"},
	{"cookie %s", "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0." + made, "a JSON web token"},
	{"%s and more", "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + made + "\n-----END OPENSSH PRIVATE KEY-----", "a private key"},
	{"%s", "-----BEGIN " + "PRIVATE KEY----- " + made, "a private key"},
	{"postgres://app:%s@db.example.test/x", "plainwords", "a URL with a password"},
	{"redis://:%s@localhost:6379", "p@ss-1", "a URL with a password"},
	{"curl -H 'Authorization: Basic %s'", "dXNlcjpwdw==", "an authorization header"},
	{"sent Bearer %s", made, "a bearer token"},
	{"password=%s", "correcthorse", "after its name"},
	{"DB_PASSWORD: %s", "hunter2", "after its name"},
	{"the password is %s", "Tr0ub4dor&3", "after its name"},
	{`{"password": "%s"}`, "opensesame", "after its name"},
	{"mysql --password %s", "hunter22", "after its name"},
	{"aws_secret_access_key = %s", made[:13] + "/" + made[13:], "after its name"},
	{"https://example.test/a?access_token=%s", made, "after its name"},
	{"token: https://example.test/?api_key=%s", made, "after its name"},
	{"API key: %s", "0f3a9c41d7e2b8a65f10", "after its name"},
}

func TestCredentialsAreNamedAndNeverShown(t *testing.T) {
	for _, c := range credentials {
		text := strings.Replace(c.text, "%s", c.value, 1)
		if err := (Filter{}).Check("blocker", text); err == nil || !strings.HasPrefix(err.Error(), "blocker holds") ||
			!strings.Contains(err.Error(), c.kind) || strings.Contains(err.Error(), c.value) {
			t.Errorf("%q: got %v, want %s", text, err, c.kind)
		}
		if got, want := (Filter{}).Withhold(text), strings.Replace(c.text, "%s", Withheld, 1); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

var dumps = map[string]string{
	"User: fix it\nAssistant: I will":                                                  "transcript",
	"Human: fix it Assistant: I will":                                                  "transcript",
	"**User:** fix it\r\n\r\n**Claude:** Done":                                         "transcript",
	`name\nuser: hi\nassistant: hello`:                                                 "transcript",
	"assistant: one\ntool: two":                                                        "transcript",
	`[{"role": "user", "content": "hi"}]`:                                              "transcript",
	`{"type":"assistant","message":{}}`:                                                "transcript",
	"<|im_start|>user hi":                                                              "transcript",
	"2026-01-02T03:04:05Z a\n2026-01-02T03:04:06Z b\n2026-01-02T03:04:07Z c":           "log",
	"03:04:05 INFO up 03:04:06 WARN slow 03:04:07 ERROR down":                          "log",
	"[INFO] a\n[WARN] b\n[ERROR] c":                                                    "log",
	"=== RUN   TestA\n--- FAIL: TestA (0.00s)\nFAIL":                                   "log",
	"Traceback (most recent call last):\n  File \"a\", line 1\n  File \"b\", line 2":   "log",
	"Error: x\n    at f (/a.js:1:2)\n    at g (/a.js:3:4)\n    at /a.js:5:6":           "log",
	"panic: x\n\ngoroutine 1 [running]:\nmain.main()\n\t/a/main.go:5 +0x1d":            "log",
	"a.go:1:2: undefined: x\nb.go:3:4: undefined: y\nc.go:5:6: unused":                 "log",
	strings.Repeat("\x1b[32mok\x1b[0m ", 3):                                            "log",
	"step 1\nstep 2\nstep 3\nstep 4\nstep 5\nstep 6\nstep 7\nstep 8":                   "log",
	strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyzABCDE", ""), " something\n"): "log",
}

func TestDumpsAreRefusedAndWithheldWhole(t *testing.T) {
	for text, kind := range dumps {
		if err := (Filter{}).Check("phase", text); err == nil || !strings.HasPrefix(err.Error(), "phase looks like") || !strings.Contains(err.Error(), kind) {
			t.Errorf("%q: got %v, want a %s", text, err, kind)
		}
		if got := (Filter{}).Withhold(text); got != Withheld {
			t.Errorf("%q was kept as %q", text, got)
		}
	}
}

var ordinary = []string{
	"", "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 on agentflow/t-1, from 9fceb02",
	"sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	"integrity sha512-z4PhNX7vuL3xVChQ1m2AB9Yg5AULVxXcg/SpIdNs6c5H0NE8XYXysP+DGNKHfuwvY7kxvUdBeoGlODJ6+SfaPg==",
	"session 123e4567-e89b-12d3-a456-426614174000 of run 20260102t030405abcdefgh",
	"src/auth/password_reset.go, internal/token/token.go:42, docs/secrets.md, task-runner-for-2024-builds.go",
	"https://example.test:8443/a@b?page=2#top, git@example.test:a/b.git, ssh://git@example.test:22/a",
	"postgres://user:password@localhost/db and postgres://app:${DB_PASSWORD}@db/x are the documented forms",
	"The password is hashed before it is stored, and the token is refreshed hourly.",
	"Reset password: the form now rejects an empty token. Secret: rotated by the operator.",
	"password: required; token: expired; api_key: missing; password=<yours>; TOKEN=$GITHUB_TOKEN; password=****",
	"Password: argon2id replaces bcrypt. The token is base64-encoded, the secret is 256-bit, the token is HS256-signed.",
	`token = os.Getenv("API_TOKEN"); password := cfg.Database2.Password; secret: config/prod2/secret.yaml`,
	"the API key is ANTHROPIC_API_KEY, and keys start with sk-ant- or ghp_",
	"send Authorization: Bearer <token>; bearer authentication-middleware is done; Authorization: Basic credentials",
	"max_tokens=4096, 120000 input tokens: 1234567890, the token was 2026-01-02 at the latest",
	"uses sk-learn-compatible-estimators and the disk-usage-report-2024-final branch",
	"-----BEGIN PUBLIC KEY----- and -----BEGIN CERTIFICATE----- blocks are parsed",
	"User: can now log in.\nAdmin: can now lock a user.", `messages with "role": "assistant" are merged`,
	"The user asked for it, and the assistant: a small class, answers.",
	"go test ./... failed at 12:30:45:\n--- FAIL: TestLogin (0.01s)", "ERROR is now logged once",
	"- added the parser\n- added its tests\n- updated the docs\n- removed the flag",
	"PASS: unit tests\nPASS: lint\nPASS: build", "密码已经加密。 Пароль хешируется. 🙂",
}

func TestOrdinaryTextPasses(t *testing.T) {
	for _, text := range ordinary {
		if err := (Filter{}).Check("text", text); err != nil || (Filter{}).Withhold(text) != text {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestKnownSecrets(t *testing.T) {
	const long = "a phrase of plain words that is long"
	s := Filter{}.WithEnv([]string{
		"DEPLOY_KEY=Walnut Tree", "PGPASSWORD=" + long, "HTTP_PROXY=http://agentflow:proxyword@127.0.0.1:1", "PEM_SECRET=head\nthe second line of a secret",
		"EDITOR=emacsclient", "TOKEN_FILE=some/where", "APP_CREDENTIALS=/bin/sh", "USE_AUTH=true", "MAX_TOKENS=100000", "PWD=/home/somebody",
	})
	for text, kind := range map[string]string{
		"Walnut Tree": "$DEPLOY_KEY", "walnut tree": "$DEPLOY_KEY", "Walnut+Tree": "$DEPLOY_KEY", long: "$PGPASSWORD", long[:25]: "$PGPASSWORD",
		"proxyword": "$HTTP_PROXY", "the second line of a secret": "$PEM_SECRET", `head\nthe second line of a secret`: "$PEM_SECRET",
	} {
		if err := (Filter{}).Check("text", text); err != nil {
			t.Errorf("%q is refused without being known: %v", text, err)
		}
		if err := s.Check("text", "<"+text+">"); err == nil || !strings.Contains(err.Error(), kind) {
			t.Errorf("%q: got %v, want %s", text, err, kind)
		}
		if got := s.Redact("<" + text + ">"); got != "<"+Withheld+">" {
			t.Errorf("%q became %q", text, got)
		}
	}
	if err := s.Check("text", "emacsclient some/where /bin/sh true 100000 /home/somebody agentflow head"); err != nil {
		t.Error(err)
	}
}

func FuzzScreen(f *testing.F) {
	for _, c := range credentials {
		f.Add(c.text, c.value)
	}
	for text := range dumps {
		f.Add(text, "")
	}
	for _, text := range ordinary {
		f.Add(text, text)
	}
	const secret = "walnut-tree"
	s := Filter{}.With("a secret", secret)
	f.Fuzz(func(t *testing.T, before, after string) {
		if text := before + after; s.Check("text", text) == nil && s.Withhold(text) != text {
			t.Errorf("%q passes, and yet is changed", text)
		}
		for _, planted := range []string{secret, "ghp_" + made} {
			text := before + planted + after
			if err := s.Check("text", text); err == nil || strings.Contains(err.Error()+s.Withhold(text), planted) {
				t.Errorf("%q: %v, and %q", text, err, s.Withhold(text))
			}
		}
	})
}
