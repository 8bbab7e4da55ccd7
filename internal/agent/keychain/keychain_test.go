package keychain

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/keychaintest"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const service, account, secret = "Some App", "https://host.test:me", "made-up-secret"

// A trial is a Keychain with one item, and a clock that only the test moves.
type trial struct {
	*testing.T
	fake  *keychaintest.Fake
	item  *Item
	clock time.Time
}

func newTrial(t *testing.T) *trial {
	home := t.TempDir()
	k := New(keychaintest.Program(t), home)
	r := &trial{T: t, fake: keychaintest.In(t, home), item: k.Item(service, account), clock: time.Unix(1_800_000_000, 0)}
	k.now = func() time.Time { return r.clock }
	r.fake.Set(service, account, secret)
	return r
}

func (r *trial) pass(d time.Duration) { r.clock = r.clock.Add(d) }

// gives checks the password, and how often it has been read in all.
func (r *trial) gives(password string, reads int) {
	r.Helper()
	got, err := r.item.Password(r.Context())
	if err != nil || string(got) != password || r.fake.Reads() != reads {
		r.Fatalf("got %.80q, %v after %d reads; want %.80q after %d", got, err, r.fake.Reads(), password, reads)
	}
}

func (r *trial) failure() error {
	_, err := r.item.Password(r.Context())
	return err
}

func TestPasswordsAreDecoded(t *testing.T) {
	r := newTrial(t)
	for i, password := range []string{secret, "{\n  \"name\": \"Zoë\"\n}\n", "4142", " spaced ", strings.Repeat("\n", 1<<20)} {
		r.fake.Set(service, account, password)
		r.gives(password, i+1)
	}
}

func TestFindReadsNoPassword(t *testing.T) {
	r := newTrial(t)
	r.fake.SetState("denied")
	testenv.Check(t, r.item.Find(t.Context()))
	if err := r.item.keychain.Item(service, "other").Find(t.Context()); !errors.Is(err, ErrNotFound) || r.fake.Reads() != 0 {
		t.Errorf("got %v after %d reads", err, r.fake.Reads())
	}
}

func TestFailuresAreFindings(t *testing.T) {
	for state, want := range map[string][2]string{
		"locked":     {"keychain-locked", "is locked"},
		"exits 29":   {"keychain-locked", "is locked"},
		"denied":     {"keychain-denied", "was denied"},
		"exits 51":   {"keychain-denied", "was denied"},
		"hangs":      {"keychain-timeout", "no answer"},
		"unanswered": {"keychain-timeout", "no answer"},
		"exits 50":   {"keychain-failed", "exit status 50"},
		"endless":    {"login-invalid", "larger than 1 MiB"},
	} {
		t.Run(state, func(t *testing.T) {
			r := newTrial(t)
			r.fake.SetState(state)
			switch state {
			case "hangs":
				r.item.keychain.attributesTimeout = 50 * time.Millisecond
			case "unanswered":
				r.item.keychain.passwordTimeout = 50 * time.Millisecond
			}
			err := r.failure()
			testenv.Refused(t, err, want[0], want[1])
			if f := finding.From(err)[0]; strings.Contains(f.Problem+f.Next, secret) || !strings.Contains(f.Problem, service) || f.Next == "" {
				t.Errorf("%+v", f)
			}
		})
	}
	testenv.Refused(t, New("/nowhere/security", t.TempDir()).Item(service, account).Find(t.Context()), "keychain-failed", "no such file")
}

func TestAnUnchangedItemIsReadOnce(t *testing.T) {
	r := newTrial(t)
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			if err := r.failure(); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	r.gives(secret, 1)
	if r.fake.Runs() != 2 {
		t.Fatalf("security ran as:\n%s", r.fake.Calls())
	}
	r.fake.Set("Another App", account, "other")
	r.gives(secret, 1)
	r.pass(time.Hour)
	r.gives(secret, 1)
}

func TestAChangeIsSeenAtOnce(t *testing.T) {
	r := newTrial(t)
	r.gives(secret, 1)
	r.fake.Set(service, account, "renewed")
	r.gives("renewed", 2)
	r.fake.Delete(service, account)
	if err := r.failure(); !errors.Is(err, ErrNotFound) {
		t.Errorf("after a logout: %v", err)
	}
}

func TestAChangeInAnotherKeychainIsSeenLater(t *testing.T) {
	r := newTrial(t)
	loginFile := filepath.Join(r.item.keychain.home, "Library/Keychains/login.keychain-db")
	testenv.Check(t, os.Remove(loginFile))
	r.gives(secret, 1)
	r.fake.Set(service, account, "renewed")
	testenv.Check(t, os.Remove(loginFile))
	r.gives(secret, 1)
	r.pass(attributesMaxAge)
	r.gives("renewed", 2)
}

func TestASecondChangeInOneSecondIsSeen(t *testing.T) {
	r := newTrial(t)
	r.fake.SetAt(service, account, "first", r.clock)
	r.gives("first", 1)
	r.fake.SetAt(service, account, "second", r.clock)
	r.pass(time.Second)
	r.gives("second", 2)
	r.pass(time.Hour)
	r.gives("second", 2)
}

func TestAFailedLookKeepsAPasswordThatWasRead(t *testing.T) {
	r := newTrial(t)
	r.gives(secret, 1)
	r.fake.SetState("exits 36")
	r.pass(time.Hour)
	r.gives(secret, 1)
}

func TestARefusedPromptIsNotRepeatedAtOnce(t *testing.T) {
	r := newTrial(t)
	r.fake.SetState("denied")
	testenv.Refused(t, r.failure(), "keychain-denied", "")
	r.fake.SetState("")
	r.pass(askAgainAfter - time.Second)
	testenv.Refused(t, r.failure(), "keychain-denied", "")
	r.pass(time.Second)
	r.gives(secret, 2)
}

func TestUnlockingTakesEffectAtOnce(t *testing.T) {
	r := newTrial(t)
	r.fake.SetState("locked")
	testenv.Refused(t, r.failure(), "keychain-locked", "")
	r.fake.SetState("")
	r.gives(secret, 2)
}

func TestACancelledCallIsNotRemembered(t *testing.T) {
	r := newTrial(t)
	r.fake.SetState("unanswered")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := r.item.Password(ctx)
		ended <- err
	}()
	for r.fake.Reads() == 0 {
		time.Sleep(5 * time.Millisecond)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	r.fake.SetState("")
	r.gives(secret, 2)
}

func TestOf(t *testing.T) {
	home := t.TempDir()
	k := Of(home)
	if (k != nil) != (runtime.GOOS == "darwin") || k != Of(home) || Of("relative") != nil {
		t.Errorf("got %p, then %p, and %p for a relative home", k, Of(home), Of("relative"))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", secret, "{\n}", "\xff", `    "mdat"<timedate>=0x32  "20261025195851Z\000"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, password []byte) {
		if modified := parseModified(password); !modified.IsZero() && !bytes.Contains(password, []byte(modified.Format("20060102150405Z"))) {
			t.Errorf("%q does not hold %v", password, modified)
		}
		printed := password
		if bytes.ContainsFunc(password, func(r rune) bool { return r < ' ' || r > '~' }) {
			printed = hex.AppendEncode(nil, password)
		} else if _, err := hex.DecodeString(string(password)); err == nil {
			return // security's output is ambiguous for this one.
		}
		if got := parsePassword(fmt.Appendf(nil, "%s\n", printed)); !bytes.Equal(got, password) {
			t.Errorf("%q came back as %q", password, got)
		}
	})
}
