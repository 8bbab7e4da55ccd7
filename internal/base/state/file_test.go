package state

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

type counter struct {
	Version int    `json:"version"`
	Count   int    `json:"count"`
	Text    string `json:"text,omitempty"`
}

func counterFile(t *testing.T) File[counter] {
	return File[counter]{
		Path: filepath.Join(t.TempDir(), "counter.json"), Version: 1, Default: counter{Version: 1}, MaxMiB: 1,
		Validate: func(c counter) error {
			if c.Count < 0 {
				return errors.New("the count is negative")
			}
			return nil
		},
	}
}

func increment(c *counter) { c.Count++ }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("the file holds %q (%v), want %q", got, err, want)
	}
}

func TestLoadTellsNewerFromDamaged(t *testing.T) {
	for content, want := range map[string]Problem{
		`{"version":1,"count":3}`:      0,
		"\ufeff" + `{"version":1}`:     0,
		`{"version":2}`:                Newer,
		`{"count":"many","version":2}`: Newer,
		`{"version":2,"count":-1}`:     Newer,
		``:                             Damaged,
		`null`:                         Damaged,
		`{}`:                           Damaged,
		`{"version":1,"cou`:            Damaged,
		`{"version":1} x`:              Damaged,
		`{"version":"1"}`:              Damaged,
		`{"version":1,"count":"many"}`: Damaged,
		`{"version":1,"count":-1}`:     Damaged,
	} {
		f := counterFile(t)
		must(t, os.WriteFile(f.Path, []byte(content), 0o600))
		_, err := f.Load()
		if ProblemOf(err) != want || (err == nil) != (want == 0) || want == Newer && VersionOf(err) != 2 {
			t.Errorf("%q: got problem %d (%v), want %d", content, ProblemOf(err), err, want)
		}
	}
}

func TestOnlyNothingAtAllIsAbsent(t *testing.T) {
	f := counterFile(t)
	if got, err := f.Load(); ProblemOf(err) != Absent || got != f.Default {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, create := range map[string]func(path string) error{
		"a dangling link": func(path string) error { return os.Symlink("missing", path) },
		"a folder":        func(path string) error { return os.Mkdir(path, 0o700) },
		"a named pipe":    func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"a huge file":     func(path string) error { return os.WriteFile(path, make([]byte, 1<<20+1), 0o600) },
	} {
		f := counterFile(t)
		must(t, create(f.Path))
		if _, err := f.Load(); ProblemOf(err) != Unreadable {
			t.Errorf("%s: got problem %d (%v)", name, ProblemOf(err), err)
		}
	}
}

func TestLoadFollowsALink(t *testing.T) {
	target, link := counterFile(t), counterFile(t)
	must(t, errors.Join(target.Update(increment), os.Symlink(target.Path, link.Path)))
	if got, err := link.Load(); err != nil || got.Count != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEachWayOfWritingGivesTheSamePrivateFile(t *testing.T) {
	for format, want := range map[Format]string{
		Compact:  `{"version":1,"count":7}`,
		Line:     `{"version":1,"count":7}` + "\n",
		Indented: "{\n  \"version\": 1,\n  \"count\": 7\n}\n",
	} {
		for _, write := range []func(File[counter], counter) error{File[counter].Save, File[counter].Create} {
			for _, fixedTemp := range []bool{false, true} {
				f := counterFile(t)
				f.Format = format
				if fixedTemp {
					f.TempPath = f.Path + ".new"
				}
				must(t, write(f, counter{Version: 1, Count: 7}))
				wantContent(t, f.Path, want)
				info, err := os.Stat(f.Path)
				must(t, err)
				if entries, _ := os.ReadDir(filepath.Dir(f.Path)); len(entries) != 1 || info.Mode() != 0o600 {
					t.Errorf("the folder holds %v, and the mode is %v", entries, info.Mode())
				}
			}
		}
	}
}

func TestANewerFileIsNeverReplaced(t *testing.T) {
	const newer = `{"version":2}`
	f := counterFile(t)
	must(t, os.WriteFile(f.Path, []byte(newer), 0o600))
	for _, err := range []error{f.Save(f.Default), f.Update(increment)} {
		if ProblemOf(err) != Newer {
			t.Errorf("got %v", err)
		}
	}
	wantContent(t, f.Path, newer)
}

func TestADamagedFileIsReplacedBySaveButNotByUpdate(t *testing.T) {
	f := counterFile(t)
	must(t, os.WriteFile(f.Path, []byte("{"), 0o600))
	if err := f.Update(increment); ProblemOf(err) != Damaged {
		t.Errorf("got %v", err)
	}
	wantContent(t, f.Path, "{")
	must(t, f.Save(f.Default))
	wantContent(t, f.Path, `{"version":1,"count":0}`)
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	f := counterFile(t)
	must(t, f.Update(increment))
	blocked := f
	blocked.TempPath = t.TempDir() // A folder cannot be opened for writing.
	for _, err := range []error{
		f.Update(func(c *counter) { c.Text = strings.Repeat("x", 1<<20) }),
		blocked.Update(increment), blocked.Save(f.Default), blocked.Create(f.Default),
	} {
		if err == nil || ProblemOf(err) != 0 {
			t.Errorf("got %v, want the error of a write", err)
		}
	}
	wantContent(t, f.Path, `{"version":1,"count":1}`)
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	const writers = 32
	f := counterFile(t)
	f.Path = filepath.Join(filepath.Dir(f.Path), "new-folder", "counter.json")
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			if err := f.Update(increment); err != nil {
				t.Error(err)
			}
			if _, err := f.Load(); err != nil {
				t.Errorf("a reader without the lock got %v", err)
			}
		})
	}
	group.Wait()
	if got, err := f.Load(); err != nil || got.Count != writers {
		t.Errorf("got %+v, %v", got, err)
	}
}
