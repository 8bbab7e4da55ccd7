package model

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/view"
)

const oldestMacOS = 14

func rendered(t *testing.T, c seatbelt.Config) (text string, params map[string]string) {
	t.Helper()
	p, err := seatbelt.Render(c)
	testenv.Check(t, err)
	params = map[string]string{}
	for _, param := range p.Params {
		params[param.Name] = param.Value
	}
	return p.Text, params
}

func read(t *testing.T, text string) []node {
	t.Helper()
	forms, err := (&reader{text}).list(0)
	testenv.Check(t, err)
	return forms
}

// released returns the profile of the last release, which names TIOCSTI.
func released(t *testing.T) (text string, params map[string]string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(), "testdata", "seatbelt", "released.sb"))
	testenv.Check(t, err)
	params = map[string]string{}
	for _, param := range regexp.MustCompile(`(?m)^; (P\d+) = (.*)$`).FindAllStringSubmatch(string(data), -1) {
		params[param[1]] = param[2]
	}
	return string(data), params
}

// variants returns a Config for each choice of fields to set. The view has
// every kind of entry with every access, beneath a folder of every access.
func variants(t *testing.T) (configs []seatbelt.Config) {
	var entries []view.Entry
	accesses := map[string]view.Access{"hidden": view.Hidden, "read": view.Read, "write": view.Write, "scratch": view.Scratch}
	kinds := map[string]view.Kind{"missing": view.Missing, "folder": view.Folder, "file": view.File, "link": view.Link}
	for outer, outerAccess := range accesses {
		entries = append(entries, view.Entry{Path: "/" + outer, Access: outerAccess, Kind: view.Folder})
		for inner, access := range accesses {
			for name, kind := range kinds {
				entries = append(entries, view.Entry{Path: "/" + outer + "/" + inner + "/" + name, Access: access, Kind: kind})
			}
		}
	}
	full := reflect.ValueOf(seatbelt.Config{
		View: view.New(entries), Sockets: []string{"/s"}, Ports: []int{1}, Tag: "run", Start: "/hidden/read/folder", Listed: []string{"/hidden"},
		LocalServers: true, Certificates: true, Preferences: []string{"com.example"},
		Names: []seatbelt.Names{{Root: "/read", Writable: []string{"/read/write/folder"}, Patterns: []string{"*.pem", "!a.pem"}, Shown: []string{"/read/b.pem"}}},
	})
	for choice := range 1 << full.NumField() {
		var c seatbelt.Config
		for i := range full.NumField() {
			if full.Field(i).IsZero() {
				t.Fatalf("no variant sets Config.%s", full.Type().Field(i).Name)
			}
			if choice>>i&1 == 1 {
				reflect.ValueOf(&c).Elem().Field(i).Set(full.Field(i))
			}
		}
		// These two fields write unrelated rules, and tying them together halves the time.
		if (c.Names == nil) == (c.Listed == nil) {
			configs = append(configs, c)
		}
	}
	return configs
}

// collectNames sets unguarded[NAME] for each name in nodes. The value is false
// if every use of the name is in a rule that first asks whether it is defined.
func collectNames(nodes []node, guard string, unguarded map[string]bool) {
	for _, n := range nodes {
		if n.isName() {
			// A release that knows an error's name knows the modifier that takes it.
			covered := n.text == guard || n.text == "errno" && guard == "ENOENT"
			unguarded[n.text] = unguarded[n.text] || !covered
		}
		if op := n.guard(); op != "" {
			collectNames(n.items, op, unguarded)
		} else {
			collectNames(n.items, guard, unguarded)
		}
	}
}

// unsafeNames returns the names in text that have no row in the vocabulary, or
// that are unguarded and not known on the oldest macOS.
func unsafeNames(t *testing.T, text string) []string {
	names := map[string]bool{}
	collectNames(read(t, text), "", names)
	for _, w := range Vocabulary() {
		if w.Since <= oldestMacOS || !names[w.Name] {
			delete(names, w.Name)
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func TestEveryNameIsKnownOnTheOldestMacOS(t *testing.T) {
	for _, c := range variants(t) {
		text, params := rendered(t, c)
		if names := unsafeNames(t, text); len(names) > 0 {
			t.Fatalf("not known to compile on macOS %d: %q; add each to Vocabulary with its source, and guard a newer one with defined?", oldestMacOS, names)
		}
		_, err := ParseOn(oldestMacOS, text, params)
		testenv.Check(t, err)
	}
}

func TestEveryRowOfTheVocabularyIsUsedOnce(t *testing.T) {
	used := map[string]bool{}
	text, _ := released(t)
	collectNames(read(t, text), "", used)
	for _, c := range variants(t) {
		text, _ := rendered(t, c)
		collectNames(read(t, text), "", used)
	}
	for _, w := range Vocabulary() {
		if _, ok := used[w.Name]; !ok {
			t.Errorf("%s is in no profile, or is listed twice", w.Name)
		}
		delete(used, w.Name)
	}
}

func TestUnsafeNamesAreCaught(t *testing.T) {
	old, _ := released(t)
	for text, want := range map[string][]string{
		old:                 {"TIOCSTI"},
		`(deny file-graft)`: {"file-graft"},
		`(deny file-lock)`:  {"file-lock"},
		`(if (defined? 'file-graft) (deny file-graft))`:                         nil,
		`(if (defined? 'file-graft) (deny file-ungraft))`:                       {"file-ungraft"},
		`(if (defined? 'file-ioctl) (deny file-ioctl (ioctl-command TIOCSTI)))`: {"TIOCSTI"},
	} {
		if got := unsafeNames(t, text); !slices.Equal(got, want) {
			t.Errorf("%.70s: got %q, want %q", text, got, want)
		}
	}
}

func TestParseOn(t *testing.T) {
	text, params := released(t)
	if _, err := ParseOn(14, text, params); err == nil || err.Error() != "unbound variable: TIOCSTI" {
		t.Errorf("the last release's profile on 14: got %v", err)
	}
	_, err := ParseOn(26, text, params)
	testenv.Check(t, err)

	if _, err := ParseOn(26, head+"(deny file-reed*)", nil); err == nil || err.Error() != "unbound variable: file-reed*" {
		t.Errorf("a misspelt name: got %v", err)
	}
	for macOS, skipped := range map[int]bool{14: true, 15: true, 26: false} {
		m, err := ParseOn(macOS, head+"(if (defined? 'file-graft) (deny file-graft))", nil)
		testenv.Check(t, err)
		if got := m.Allows("file-graft", Target{}); got != skipped {
			t.Errorf("on %d the guarded rule is skipped = %v, want %v", macOS, got, skipped)
		}
	}
}
