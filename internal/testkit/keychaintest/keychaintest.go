// Package keychaintest controls the fake security program in
// internal/testkit/mactest/tree/keychain.txtar. Only tests import it.
package keychaintest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"agentflow/internal/testkit/testenv"
)

// Program writes the fake to a temporary folder, and returns its path.
func Program(tb testing.TB) string {
	tb.Helper()
	archive, err := txtar.ParseFile(filepath.Join(testenv.ModuleRoot(), "internal/testkit/mactest/tree/keychain.txtar"))
	testenv.Check(tb, err)
	path := filepath.Join(tb.TempDir(), "security")
	// If a child process inherited the open file, running the file would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	testenv.Check(tb, os.WriteFile(path, archive.Files[0].Data, 0o700))
	return path
}

// A Fake is the Keychain that the fake program shows to one user.
type Fake struct {
	tb     testing.TB
	folder string
	writes int
}

// In makes an empty Keychain in a home folder.
func In(tb testing.TB, home string) *Fake {
	f := &Fake{tb: tb, folder: filepath.Join(home, "Library/Keychains")}
	f.SetState("")
	return f
}

// Set adds or replaces an item. Each call gives it a later modification time, in the past.
func (f *Fake) Set(service, account, password string) {
	f.tb.Helper()
	f.SetAt(service, account, password, time.Unix(1_700_000_000+int64(f.writes), 0))
}

// SetAt is Set with a chosen modification time.
func (f *Fake) SetAt(service, account, password string, modified time.Time) {
	f.tb.Helper()
	f.write(folderOf(service, account)+"/password", password)
	f.write(folderOf(service, account)+"/modified", modified.UTC().Format("20060102150405"))
	f.touch()
}

// Delete removes an item.
func (f *Fake) Delete(service, account string) {
	f.tb.Helper()
	testenv.Check(f.tb, os.RemoveAll(filepath.Join(f.folder, folderOf(service, account))))
	f.touch()
}

// SetState makes the fake fail in some way, or work normally with "". With "locked", "denied",
// "unanswered" or "endless", reading a password fails. With "hangs" or "exits N", every call
// fails. "exits N" also prints every password as its error message.
func (f *Fake) SetState(state string) { f.write("state", state) }

// Calls returns the arguments of each run so far.
func (f *Fake) Calls() string {
	f.tb.Helper()
	data, err := os.ReadFile(filepath.Join(f.folder, "calls"))
	if !errors.Is(err, fs.ErrNotExist) {
		testenv.Check(f.tb, err)
	}
	return string(data)
}

// Runs counts the runs so far.
func (f *Fake) Runs() int { return strings.Count(f.Calls(), "\n") }

// Reads counts the runs that asked for a password. On a Mac, each could show a prompt.
func (f *Fake) Reads() int { return strings.Count(f.Calls(), " -w\n") }

func folderOf(service, account string) string {
	return strings.ReplaceAll(service+"+"+account, "/", "_")
}

// touch changes the login keychain's file, as each write to a real Keychain does.
func (f *Fake) touch() {
	f.writes++
	f.write("login.keychain-db", strings.Repeat("x", f.writes))
}

func (f *Fake) write(name, text string) {
	f.tb.Helper()
	path := filepath.Join(f.folder, name)
	testenv.Check(f.tb, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Check(f.tb, os.WriteFile(path, []byte(text), 0o600))
}
