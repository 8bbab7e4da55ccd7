package quarantine

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type files = treetest.Tree

var changed = Reason{Code: "skill-changed", Problem: "it changed", Workspace: "/w", Path: "s", Run: "r1", Want: "sha256:a", Got: "sha256:b"}

// quarantined quarantines source, and returns the record and the tar's entries.
func quarantined(t *testing.T, quarantineDir, source string) (record Record, content files) {
	t.Helper()
	dir, err := Folder(quarantineDir).Keep(source, changed)
	treetest.Must(t, err)
	treetest.WantNames(t, dir, contentName, recordName)
	treetest.Must(t, json.Unmarshal([]byte(treetest.Read(t, filepath.Join(dir, recordName))), &record))
	archived := treetest.Read(t, filepath.Join(dir, contentName))
	if record.Version != 1 || record.Reason != changed || record.ContentSHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(archived))) {
		t.Errorf("got %+v", record)
	}
	content = files{}
	for r := tar.NewReader(strings.NewReader(archived)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return record, content
		}
		treetest.Must(t, err)
		data, err := io.ReadAll(r)
		treetest.Must(t, err)
		content[header.Name] = string(data)
		if header.Typeflag == tar.TypeSymlink {
			content[header.Name] = "-> " + header.Linkname
		}
	}
}

func TestQuarantineKeepsAnyShape(t *testing.T) {
	secret, long := treetest.New(t, files{"key": "made-up"}), "s/"+strings.Repeat("é", 100)
	dir := treetest.New(t, files{"s/a": "1", "s/__pycache__/b": "2", long: "3", "s/out": "-> " + secret, "file": "4", "link": "-> s", "pipe": "|"})
	for name, c := range map[string]struct {
		content files
		note    string
	}{
		"s":      {files{"s/": "", "s/a": "1", "s/__pycache__/": "", "s/__pycache__/b": "2", long: "3", "s/out": "-> " + secret}, ""},
		"file":   {files{"file": "4"}, ""},
		"link/":  {files{"link": "-> s"}, ""},
		"pipe":   {files{}, "a pipe"},
		"pipe/a": {files{}, "not a directory"},
		"gone":   {files{}, "no such file"},
	} {
		record, content := quarantined(t, t.TempDir(), dir+"/"+name)
		if !maps.Equal(content, c.content) || record.Complete != (c.note == "") || !strings.Contains(fmt.Sprint(record.Notes), c.note) {
			t.Errorf("%s: got %q, %+v", name, content, record)
		}
	}
	treetest.WantNames(t, dir, "file", "link", "pipe", "s")
}

func TestQuarantineIsBounded(t *testing.T) {
	dir := treetest.New(t, files{"s/big": "", "s/small": "kept", "s/" + strings.Repeat("d/", 40) + "f": ""})
	treetest.Must(t, os.Truncate(dir+"/s/big", 1<<34))
	record, content := quarantined(t, t.TempDir(), dir+"/s")
	if notes := fmt.Sprint(record.Notes); len(content["s/big"]) != 64<<20 || content["s/small"] != "kept" ||
		!strings.Contains(notes, "kept 67108864 of 17179869184 bytes") || !strings.Contains(notes, "deeper than 32") {
		t.Errorf("got %+v", record)
	}
}

type counter int

func (c *counter) Write(p []byte) (int, error) { *c += counter(len(p)); return len(p), nil }

func TestArchiveStopsAtItsLimits(t *testing.T) {
	large := treetest.New(t, files{"a": "", "b": "", "c": ""})
	for _, name := range []string{"a", "b", "c"} {
		treetest.Must(t, os.Truncate(filepath.Join(large, name), 64<<20))
	}
	many := files{}
	for i := range 10_001 {
		many[fmt.Sprint(i)] = "|"
	}
	for _, dir := range []string{large, treetest.New(t, many)} {
		var size counter
		notes, _, err := archive(&size, dir)
		if err != nil || size > 128<<20 || len(notes) > 102 || !slices.ContainsFunc(notes, func(note string) bool {
			return strings.Contains(note, "reached its limit")
		}) {
			t.Errorf("got %d bytes, %q, %v", size, notes, err)
		}
	}
}

func TestOneRecordForOneCause(t *testing.T) {
	quarantineDir, source := filepath.Join(t.TempDir(), "q"), treetest.New(t, files{"a": "1"})
	first, err := Folder(quarantineDir).Keep(source, changed)
	treetest.Must(t, err)
	treetest.Must(t, os.Chtimes(source+"/a", time.Unix(1, 0), time.Unix(1, 0)))
	treetest.Must(t, os.Remove(filepath.Join(first, contentName)))
	treetest.Race(t, func(i int) error {
		later := changed
		later.Run = fmt.Sprint("later", i)
		_, err := Folder(quarantineDir).Keep(source, later)
		return err
	})
	quarantined(t, quarantineDir, source)
	treetest.WantNames(t, quarantineDir, filepath.Base(first))
	for _, path := range []string{quarantineDir, first, first + "/" + contentName, first + "/" + recordName} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}

	moved := changed
	moved.Path = "other"
	if second, err := Folder(quarantineDir).Keep(source, moved); err != nil || second == first {
		t.Errorf("another path: %s, %v", second, err)
	}
	files{"a": "2"}.Write(t, source)
	if third, err := Folder(quarantineDir).Keep(source, changed); err != nil || third == first {
		t.Errorf("other bytes: %s, %v", third, err)
	}
	_, err = Folder(source+"/a/q").Keep(source, changed)
	treetest.WantFinding(t, err, "quarantine-unwritable", "not a directory")
}

func TestWhatDoesNotFitIsMovedOnlyIfItIsToBeRemoved(t *testing.T) {
	for _, removing := range []bool{false, true} {
		for _, size := range []int64{1, 1 << 30} {
			source := filepath.Join(t.TempDir(), "big")
			if err := errors.Join(os.WriteFile(source, nil, 0o600), os.Truncate(source, size)); err != nil {
				t.Fatal(err)
			}
			dir, err := Folder(t.TempDir()).Keep(source, Reason{Code: "control-file-created", Removing: removing})
			moved, _ := filepath.Glob(dir + "/original-*")
			if _, gone := os.Lstat(source); err != nil || (len(moved) == 1) != (removing && size > 1) || (gone != nil) != (len(moved) == 1) {
				t.Errorf("removing %v, %d bytes: moved to %q, source %v, %v", removing, size, moved, gone, err)
			}
		}
	}
}

func TestWhatIsWrittenWhileItIsArchivedDoesNotCountAsKept(t *testing.T) {
	for _, later := range []files{{}, {"s/a": "longer"}, {"s/d/new": ""}} {
		dir := treetest.New(t, files{"s/a": "1", "s/d/": ""})
		treetest.Must(t, os.Chtimes(dir+"/s/d", time.Time{}, time.Unix(1, 0))) // File times are coarse.
		_, read, err := archive(io.Discard, dir+"/s")
		later.Write(t, dir)
		if err != nil || read.unchanged() != (len(later) == 0) {
			t.Errorf("after %v: unchanged is %v (%v)", later, read.unchanged(), err)
		}
	}
}

func TestAnUnreadableFileIsNoted(t *testing.T) {
	dir := treetest.New(t, files{"s/SKILL.md": "a", "s/shut": "b"})
	treetest.Must(t, os.Chmod(dir+"/s/shut", 0))
	treetest.Unprivileged(t, dir)
	record, content := quarantined(t, dir+"/q", dir+"/s")
	if record.Complete || content["s/SKILL.md"] != "a" || !strings.Contains(record.Notes[0], `"s/shut": permission denied`) {
		t.Errorf("got %+v, %q", record, content)
	}
}

func TestANewerBarHoldsAndIsNotReplaced(t *testing.T) {
	for content, newer := range map[string]bool{`{"version":1}`: false, `{"version":2}`: true} {
		q := Folder(t.TempDir())
		file := q.barFile(changed.Got).Path
		treetest.Must(t, errors.Join(q.Bar(changed.Got), os.WriteFile(file, []byte(content), 0o600), q.Bar(changed.Got)))
		barred, err := q.IsBarred(changed.Got, time.Now().Add(time.Hour))
		if now := treetest.Read(t, file); (now == content) != newer || barred != newer || err != nil {
			t.Errorf("%s became %s; after an approval, barred is %v (%v)", content, now, barred, err)
		}
	}
}
