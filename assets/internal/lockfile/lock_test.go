package lockfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/filetree"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var zeros = filetree.Digest("sha256:" + strings.Repeat("0", 64))

func pin(path string) func(*Lock) error {
	return func(l *Lock) error {
		l.Pin(Entry{Name: filepath.Base(path), Path: path, Digest: zeros})
		return nil
	}
}

func approval(text string) Approval {
	return Approval{
		Entry: Entry{Name: "s", Path: "a/s", Digest: zeros}, Kind: "skill", Origin: Origin{text, "1"}, EntryPoint: "SKILL.md", Reviewer: text,
		Time: time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC), Capabilities: []string{"tool " + text}, Key: string(zeros), Signature: "c2ln",
	}
}

// Signatures in use depend on these bytes, so they must never change.
func TestPayloadIsAsDocumented(t *testing.T) {
	_, rest, _ := strings.Cut(treetest.Read(t, "../../../docs/reference/lock-file.md"), "```json\n")
	want, _, _ := strings.Cut(rest, "\n```")
	if got := string(approval("a<b").Payload()); got != strings.ReplaceAll(want, "sha256:…", string(zeros)) {
		t.Errorf("got %s", got)
	}
}

func TestAnyTextSurvivesTheFile(t *testing.T) {
	for _, text := range []string{"plain", "010", "null", "! x", "a: b # c", "*x &y", " padded ", `"'\`, "é日本😀", strings.Repeat("long  words ", 50), "a\u00a0b"} {
		workspace, want := t.TempDir(), approval(text)
		treetest.Must(t, Update(workspace, func(l *Lock) error { l.Approve(want, "a2V5"); return nil }))
		lock, _, err := Load(filepath.Join(workspace, Name))
		treetest.Must(t, err)
		want.Line = 4
		if !reflect.DeepEqual(lock.Approvals, []Approval{want}) || lock.Keys[0].Reviewer != text {
			t.Errorf("got %+v\nwant %+v", lock, want)
		}
	}
}

func TestTheFileIsSortedAndHasOneEntryForAPath(t *testing.T) {
	workspace := t.TempDir()
	treetest.Must(t, errors.Join(
		Update(workspace, pin("z/010")), Update(workspace, pin("a/s")),
		Update(workspace, func(l *Lock) error { l.Approve(approval("x"), "a2V5"); l.Keys = nil; return nil }), Update(workspace, pin("a/s"))))
	want := fmt.Sprintf("version: 1\nskills:\n  - name: s\n    path: a/s\n    digest: %s\n  - name: \"010\"\n    path: z/010\n    digest: %[1]s\n", zeros)
	if _, body, _ := strings.Cut(treetest.Read(t, filepath.Join(workspace, Name)), "\n"); body != want {
		t.Errorf("got\n%s", body)
	}
}

func TestAMalformedFileIsRefusedAndKept(t *testing.T) {
	entry := "  - name: a\n    path: ./x/a/\n    digest: " + string(zeros) + "\n"
	good := "version: 1\nskills:\n" + entry
	if lock, err := Parse(Name, []byte(good)); err != nil || lock.Skills[0].Path != "x/a" {
		t.Fatalf("got %+v, %v", lock, err)
	}
	edit := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	approved := "approvals:\n" + entry + "    kind: skill\n    entry: e\n    reviewer: r\n    signature: s\n    key: " + string(zeros) + "\n    time: "
	for _, c := range [][3]string{
		{"", "invalid", ":1: the lock file is empty"},
		{edit("version: 1\n", ""), "invalid", ":1: the lock file has no version"},
		{edit("version: 1", "version: 2\nmore: []"), "unsupported", ":1: the lock file has version 2"},
		{edit("skills", "skils"), "unknown-field", ":2: unknown field"},
		{edit("name: a", "name: a/b"), "invalid", ":3: the name"},
		{edit("./x/a/", "../a"), "invalid", ":4: the path"},
		{edit("./x/a/", "/a"), "invalid", ":4: the path"},
		{edit("./x/a/", "."), "invalid", ":4: the path"},
		{edit("sha256:0", "sha256:"), "invalid", ":5: the digest"},
		{edit("sha256:000", "sha256:0/0"), "invalid", ":5: the digest"},
		{edit("    path: ./x/a/\n", ""), "invalid", ":3: an entry of skills has no path"},
		{good + entry, "invalid", ":6: \"x/a\" is recorded twice"},
		{good + approved + "2026-01-31T12:00:00Z", "invalid", ":7: \"x/a\" is recorded twice"},
		{"version: 1\n" + approved + "yesterday", "invalid", ":11: the time"},
		{good + strings.Repeat("\n", 16<<20), "too-large", "16384 KiB"},
	} {
		workspace := treetest.New(t, treetest.Tree{Name: c[0]})
		err := Update(workspace, pin("s"))
		treetest.WantFinding(t, err, "lock-"+c[1], c[2])
		if treetest.Read(t, filepath.Join(workspace, Name)) != c[0] {
			t.Errorf("overwrote the lock that gave: %v", err)
		}
	}
}

func TestConcurrentUpdatesAllLand(t *testing.T) {
	workspace := t.TempDir()
	treetest.Race(t, func(i int) error { return Update(workspace, pin(fmt.Sprint("s", i))) })
	if lock, _, err := Load(filepath.Join(workspace, Name)); err != nil || len(lock.Skills) != 8 {
		t.Errorf("got %+v, %v", lock, err)
	}
	treetest.WantNames(t, workspace, Name)
}

func FuzzParse(f *testing.F) {
	f.Add("version: 1\nskills: {name: 'null', path: a/../b, digest: '" + string(zeros) + "'}")
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := Parse(Name, []byte(text))
		if err != nil {
			return
		}
		for _, pin := range lock.Skills {
			if !IsName(pin.Name) || !filepath.IsLocal(pin.Path) || !pin.Digest.Valid() {
				t.Errorf("accepted %+v", pin)
			}
		}
	})
}
