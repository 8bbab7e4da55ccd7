package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/agent/keychain"
	"agentflow/internal/agent/keyhelper"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// A loginSearch holds the places in which to look for the operator's login.
type loginSearch struct {
	*Settings
	// keychain is nil on Linux.
	keychain *keychain.Keychain
	// password reads an item of the Keychain, or returns errUnopened.
	password func(*keychain.Item) ([]byte, error)
	// runHelper gets a key from a command. It is nil until the login is opened.
	runHelper func(*keyhelper.Helper) (string, error)
}

// errUnopened means that a Keychain item exists, but that reading it is left to Login.Open.
var errUnopened = errors.New("the login in the Keychain has not been opened")

// withoutPrompt returns a password function for a loginSearch that only checks that the item
// exists.
func withoutPrompt(ctx context.Context) func(*keychain.Item) ([]byte, error) {
	return func(item *keychain.Item) ([]byte, error) {
		if err := item.Find(ctx); err != nil {
			return nil, err
		}
		return nil, errUnopened
	}
}

// A storedLogin is a file or a Keychain item that a CLI keeps and renews. agentflow never writes
// to it. It reads the original each time, since a renewal would make a copy stale.
type storedLogin struct {
	// name is what messages call the login. path is empty for a Keychain item.
	name, path string
	// renew tells the operator how to have the CLI renew it.
	renew string
	// load returns the content. It is nil if the file or the Keychain is known not to exist.
	load func() ([]byte, error)
}

// loginPath returns the path of name in a CLI's folder: the value of the variable dirVar, or else
// inHome in HOME. It returns "" if that folder is unknown or relative, because a relative path
// would lead into the workspace.
func loginPath(getenv func(string) string, dirVar, inHome, name string) string {
	dir := cmp.Or(getenv(dirVar), filepath.Join(getenv("HOME"), inHome))
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, name)
}

// homeFile is loginPath for a file in the folder that the catalogue gives for an agent.
func homeFile(getenv func(string) string, agent, name string) string {
	entry := catalog.Find(agent)
	return loginPath(getenv, entry.HomeVariable, entry.Home, name)
}

// inFile returns the login that is stored at path.
func inFile(path, renew string) storedLogin {
	s := storedLogin{name: "the stored login", path: path, renew: renew}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return s
	}
	s.load = func() ([]byte, error) {
		data, err := readFile(os.OpenFile, path)
		if onPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = onPath.Err // The problem may reach a task, so only the finding's Path names the file.
		}
		if err != nil {
			return nil, s.invalid("cannot be read: " + err.Error())
		}
		return data, nil
	}
	return s
}

// inKeychain returns the login that is stored in a Keychain item. If the item cannot be read, the
// finding suggests setting variable instead.
func (o loginSearch) inKeychain(service, account, renew, variable string) storedLogin {
	if o.keychain == nil {
		return storedLogin{}
	}
	item := o.keychain.Item(service, account)
	s := storedLogin{name: item.String(), renew: renew}
	s.load = func() ([]byte, error) {
		data, err := o.password(item)
		if errors.Is(err, keychain.ErrNotFound) {
			return nil, s.missing("does not exist")
		}
		if f, ok := errors.AsType[finding.Finding](err); ok {
			f.Next += "; or set " + variable
			return nil, f
		}
		return data, err
	}
	return s
}

// A source is a place where a login may be stored, and how to use what is there.
type source struct {
	storedLogin
	use func(storedLogin) (*Login, error)
}

// firstStored returns the login from the first source that has one, or else the error missing. It
// skips a locked Keychain, because the CLIs then store their login in a file. If no later source
// has a login, it reports the locked Keychain.
func firstStored(missing error, sources ...source) (*Login, error) {
	var locked error
	for _, s := range sources {
		if s.load == nil {
			continue
		}
		switch login, err := s.use(s.storedLogin); {
		case err == nil:
			return login, nil
		case finding.Has(err, finding.KeychainLocked):
			locked = cmp.Or(locked, err)
		case !finding.Has(err, finding.LoginMissing):
			return nil, errors.Join(locked, err)
		}
	}
	return nil, cmp.Or(locked, missing)
}

// describe returns a Login's Source. what is the sort of credential, such as "the key".
func (s storedLogin) describe(what string) string {
	return what + " in " + cmp.Or(s.path, "the Keychain")
}

// read decodes a login that is stored as JSON.
func (s storedLogin) read(into any) error { return s.decode(decodeJSON, into) }

// decode loads and decodes the login. It tries a second time if the content is malformed.
func (s storedLogin) decode(decode func([]byte, any) error, into any) error {
	data, err := s.load()
	if err != nil || decode(data, into) == nil {
		return err
	}
	// A CLI that renews its login empties the file for a moment.
	time.Sleep(100 * time.Millisecond)
	if data, err = s.load(); err != nil || decode(data, into) == nil {
		return err
	}
	return s.invalid("cannot be read: " + errMalformed.Error())
}

// token reads a login that is stored as a bare key or token.
func (s storedLogin) token() (string, error) {
	data, err := s.load()
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	return token, s.checkToken(token)
}

func (s storedLogin) checkToken(token string) error {
	const allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."
	if token == "" || len(token) > maxTokenBytes || strings.Trim(token, allowed) != "" {
		return s.invalid("holds something other than a token")
	}
	return nil
}

func (s storedLogin) invalid(why string) error {
	return finding.Finding{Code: finding.LoginInvalid, Path: s.path, Problem: s.name + " " + why, Next: s.renew}
}

func (s storedLogin) missing(why string) error {
	return finding.Finding{Code: finding.LoginMissing, Path: s.path, Problem: s.name + " " + why, Next: s.renew}
}

// expiring returns c with the Unix time at which it ends, and fails if that time has passed. Zero means
// that the login states no expiry.
func (s storedLogin) expiring(c credential, unix int64) (credential, error) {
	if unix == 0 {
		return c, nil
	}
	c.expiry = expiry{at: time.Unix(unix, 0), renew: s.renew}
	if c.expiry.at.After(time.Now()) {
		return c, nil
	}
	return c, finding.Finding{
		Code: finding.LoginExpired, Path: s.path,
		Problem: s.name + " expired at " + c.expiry.at.UTC().Format(time.RFC3339),
		Next:    s.renew,
	}
}

const (
	maxFileBytes  = 1 << 20
	maxTokenBytes = 8 << 10
)

// errMalformed replaces the decoder's message, which can quote a secret.
var errMalformed = errors.New("it is not JSON of the expected shape and at most 1 MiB")

// readFile reads at most one byte more than maxFileBytes.
func readFile(open func(string, int, fs.FileMode) (*os.File, error), name string) ([]byte, error) {
	f, _, err := fsutil.OpenRegular(open, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileBytes+1))
}

func decodeJSON(data []byte, into any) error {
	if len(data) > maxFileBytes || json.Unmarshal(data, into) != nil {
		return errMalformed
	}
	return nil
}

func readJSON(open func(string, int, fs.FileMode) (*os.File, error), name string, into any) error {
	data, err := readFile(open, name)
	if err != nil {
		return err
	}
	return decodeJSON(data, into)
}
