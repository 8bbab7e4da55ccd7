package warm

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

func newStore(t *testing.T) Store {
	return Store{Dir: t.TempDir() + "/store", Today: time.Date(2030, 5, 1, 0, 0, 0, 0, time.UTC)}
}

// adding returns a request whose filling adds a file.
func adding(key, file string, shared bool) Request {
	return Request{Key: key, Shared: shared, Slow: func() {}, Fill: func(c *Cache) error { return os.WriteFile(c.Dir()+"/"+file, nil, 0o600) }}
}

func names(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	var all []string
	for _, d := range entries {
		all = append(all, d.Name())
	}
	return strings.Join(all, " ")
}

func holds(t *testing.T, s Store, r Request, files string) {
	t.Helper()
	c, err := s.Open(t.Context(), r)
	check(t, err)
	if got := names(t, c.Dir()); got != files {
		t.Errorf("the cache %s holds %q, want %q", r.Key, got, files)
	}
	check(t, c.Close())
}

func TestWhatANewCacheStartsFrom(t *testing.T) {
	s := newStore(t)
	holds(t, s, adding("a", "1", false), "1")
	holds(t, s, adding("a", "again", false), "1")
	holds(t, s, adding("b", "2", false), "2")
	holds(t, s, adding("c", "3", true), "2 3")
	s.Today = s.Today.AddDate(0, 0, 1)
	holds(t, s, adding("a", "4", false), "1 4")
	s.Today = s.Today.AddDate(0, 1, 0)
	holds(t, s, adding("a", "5", true), "5")
}

func TestAnUnfinishedCacheIsNeverUsed(t *testing.T) {
	s, failure := newStore(t), errors.New("failed")
	r := adding("a", "half", true)
	fill := r.Fill
	r.Fill = func(c *Cache) error { return errors.Join(fill(c), failure) }
	if _, err := s.Open(t.Context(), r); !errors.Is(err, failure) || names(t, s.Dir) != "" {
		t.Fatalf("got %v, and the store holds %q", err, names(t, s.Dir))
	}
	// A killed launch leaves its entries unlocked.
	for _, name := range []string{"2030-05-01-a", "2030-05-01-b", "throwaway-x"} {
		check(t, os.MkdirAll(s.Dir+"/"+name+"/cache/half", 0o700))
	}
	holds(t, s, adding("a", "whole", true), "whole")
	if got := names(t, s.Dir); got != "2030-05-01-a" {
		t.Errorf("the store holds %q", got)
	}
}

func TestLaunchesAtOnceFillACacheOnce(t *testing.T) {
	s := newStore(t)
	const launches = 8
	var fills atomic.Int32
	var slow, all sync.WaitGroup
	slow.Add(launches)
	for range launches {
		all.Go(func() {
			holds(t, s, Request{Key: "a", Slow: slow.Done, Fill: func(c *Cache) error {
				fills.Add(1)
				slow.Wait()
				return os.WriteFile(c.Dir()+"/whole", nil, 0o600)
			}}, "whole")
		})
	}
	all.Wait()
	if fills.Load() != 1 {
		t.Errorf("it was filled %d times", fills.Load())
	}
}

func TestWaitingEndsWithTheContext(t *testing.T) {
	s := newStore(t)
	holds(t, s, Request{Key: "a", Slow: func() {}, Fill: func(*Cache) error {
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := s.Open(ctx, Request{Key: "a", Slow: cancel}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		return nil
	}}, "")
}

func TestPruningSparesTheLatestAndThoseInUse(t *testing.T) {
	s := newStore(t)
	held, err := s.Open(t.Context(), adding("held", "file", false))
	check(t, err)
	own, err := s.Throwaway()
	check(t, err)
	for _, key := range []string{"a", "b", "c", "a", "d"} {
		holds(t, s, adding(key, "file", false), "file")
	}
	if !fsutil.Exists(own.Dir()) {
		t.Error("a throwaway cache was removed while in use")
	}
	check(t, errors.Join(own.Close(), held.Close()))
	if got := strings.Fields(strings.ReplaceAll(names(t, s.Dir), "2030-05-01-", "")); !slices.Equal(got, []string{"a", "c", "d", "held"}) {
		t.Errorf("the store holds %q", got)
	}
}
