// Package keychain reads passwords from the macOS Keychain through Apple's
// security program. It never writes to the Keychain.
//
// Reading a password can make macOS show a prompt. So an Item keeps its password
// in memory, and reads it again only when the Keychain says that it has changed.
package keychain

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/platform"
)

const (
	// attributesMaxAge is how long an item's attributes are cached. A change to the login
	// keychain's file ends that time early.
	attributesMaxAge = 30 * time.Second
	// askAgainAfter is the pause after a prompt that was refused or not answered.
	// Without it, each stage and each task would show the prompt again.
	askAgainAfter = 5 * time.Minute
)

// ErrNotFound means that the Keychain has no such item.
var ErrNotFound = errors.New("the Keychain has no such item")

// A Keychain is one user's list of keychains. It is safe for concurrent use.
type Keychain struct {
	program, home string
	// passwordTimeout is longer than attributesTimeout, since a person may have to answer a
	// prompt.
	attributesTimeout, passwordTimeout time.Duration
	now                                func() time.Time
	items                              sync.Map
}

// shared maps each home folder to its Keychain.
var shared sync.Map

// Of returns the Keychain of the user with this home folder. The whole process
// shares it. Of returns nil on Linux, and for a relative home folder.
func Of(home string) *Keychain {
	if platform.OS != "darwin" || !filepath.IsAbs(home) {
		return nil
	}
	k, _ := shared.LoadOrStore(home, New("/usr/bin/security", home))
	return k.(*Keychain)
}

// New returns a Keychain that runs program as security, and has read nothing yet.
func New(program, home string) *Keychain {
	return &Keychain{
		program: program, home: home, now: time.Now,
		attributesTimeout: 10 * time.Second, passwordTimeout: time.Minute,
	}
}

// An Item is a generic password, which may not exist. Its methods fail with ErrNotFound, the
// context's error, or a finding. No error contains the password.
type Item struct {
	Service, Account string

	keychain *Keychain
	// lock guards the fields below. Unlike a mutex, it can be waited for with a context.
	lock       chan struct{}
	lastLookup lookup
	lastRead   read
}

// A lookup is the result of asking for an item's attributes.
type lookup struct {
	// number is 1 for the item's first lookup, 2 for its second, and so on.
	number int
	at     time.Time
	file   fsutil.Stamp
	// modified is in whole seconds, and is zero if it is unknown.
	modified time.Time
	err      error
}

// A read is the result of asking for an item's password.
type read struct {
	// after is the lookup that led to the read.
	after    lookup
	ended    time.Time
	password []byte
	err      error
}

// Item returns the item with these names. It starts no process.
func (k *Keychain) Item(service, account string) *Item {
	item, _ := k.items.LoadOrStore([2]string{service, account},
		&Item{Service: service, Account: account, keychain: k, lock: make(chan struct{}, 1)})
	return item.(*Item)
}

// Find returns nil if the item exists. It reads only the item's attributes,
// for which macOS shows no prompt.
func (i *Item) Find(ctx context.Context) error {
	if err := i.acquire(ctx); err != nil {
		return err
	}
	defer i.release()
	return i.lookUp(ctx).err
}

// Password returns the item's password, which the caller must not change.
func (i *Item) Password(ctx context.Context) ([]byte, error) {
	if err := i.acquire(ctx); err != nil {
		return nil, err
	}
	defer i.release()
	seen, last := i.lookUp(ctx), i.lastRead
	switch {
	case errors.Is(seen.err, ErrNotFound):
		i.lastRead = read{}
		return nil, seen.err
	case seen.err != nil && last.password == nil:
		return nil, seen.err
	case seen.err != nil:
		// Keep using the cached password, so that a busy or locked Keychain does not end a run
		// whose token still works.
		return last.password, nil
	case last.password != nil && last.after.covers(seen):
		return last.password, nil
	case prompted(last.err) && i.keychain.now().Sub(last.ended) < askAgainAfter:
		return nil, last.err
	}
	password, err := i.readPassword(ctx)
	if ctx.Err() == nil {
		i.lastRead = read{after: seen, ended: i.keychain.now(), password: password, err: err}
	}
	return password, err
}

// covers reports whether a password that was read after lookup l is still current at the later
// lookup. Modification times are in whole seconds. If l was made less than a second after a
// change, a second change could have the same time, so the password must be read again.
func (l lookup) covers(later lookup) bool {
	return l.number == later.number ||
		!l.modified.IsZero() && l.modified.Equal(later.modified) && l.at.Sub(l.modified) >= time.Second
}

// lookUp returns the item's attributes, from the cache if they are recent.
func (i *Item) lookUp(ctx context.Context) lookup {
	k := i.keychain
	seen := lookup{number: i.lastLookup.number + 1, at: k.now()}
	if info, err := os.Stat(filepath.Join(k.home, "Library/Keychains/login.keychain-db")); err == nil {
		seen.file = fsutil.StampOf(info)
	}
	// Round drops the monotonic clock, which stops while a Mac sleeps.
	if age := seen.at.Round(0).Sub(i.lastLookup.at); seen.file == i.lastLookup.file && age >= 0 && age < attributesMaxAge {
		return i.lastLookup
	}
	seen.modified, seen.err = i.readModified(ctx)
	if ctx.Err() == nil {
		i.lastLookup = seen
	}
	return seen
}

func (i *Item) acquire(ctx context.Context) error {
	select {
	case i.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (i *Item) release() { <-i.lock }
