package publish

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
)

type tree = treetest.Tree

var must = treetest.Must

// large is content that Copy does not hash.
var large = strings.Repeat("x", maxHashed+1)

// newJob makes a folder, and a copy of all of it.
func newJob(t *testing.T, files tree, paths ...string) Job {
	t.Helper()
	root := treetest.New(t, tree{"original/": "", "copy/": ""})
	files.Write(t, root+"/original")
	j := Job{Original: root + "/original", Copy: root + "/copy", Old: root + "/old", Paths: paths, Skip: func(rel string) bool { return rel == "secret" }}
	if paths == nil {
		j.Paths = []string{"."}
	}
	var err error
	j.Index, err = Copy(t.Context(), j.Original, j.Copy, j.Paths, func(rel string, _ fsutil.Stamp) Treatment {
		return map[string]Treatment{"secret": Emptied, "late": LeftOut}[rel]
	})
	must(t, err)
	return j
}

// contents reads a folder back as a tree.
func contents(t *testing.T, root string) tree {
	t.Helper()
	found := tree{}
	must(t, filepath.WalkDir(root, func(p string, d fs.DirEntry, err error) error {
		switch rel := strings.TrimPrefix(p, root+"/"); {
		case err != nil, p == root:
		case d.IsDir():
			found[rel+"/"] = ""
		case d.Type() == fs.ModeSymlink:
			found[rel], err = os.Readlink(p)
			found[rel] = "-> " + found[rel]
		default:
			found[rel] = treetest.Read(t, p)
		}
		return ignoreMissing(err)
	}))
	return found
}

func wantTree(t *testing.T, root string, want tree) {
	t.Helper()
	if got := contents(t, root); !maps.Equal(got, want) {
		t.Errorf("%s holds %.40q, want %.40q", filepath.Base(root), got, want)
	}
}

// edit applies changes, in which the content "gone" removes a path.
func edit(t *testing.T, root string, changes tree) {
	t.Helper()
	for _, rel := range slices.Sorted(maps.Keys(changes)) {
		must(t, os.RemoveAll(filepath.Join(root, rel)))
		if changes[rel] != "gone" {
			tree{rel: changes[rel]}.Write(t, root)
		}
	}
}

func conflicts(r Result) (paths []string) {
	for _, c := range r.Conflicts {
		paths = append(paths, c.Path)
	}
	return paths
}

// onBothDisks also runs a test as on a disk that cannot exchange two names.
func onBothDisks(t *testing.T, test func(t *testing.T)) {
	t.Run("exchange", test)
	t.Run("no exchange", func(t *testing.T) {
		defer func() { exchange = folder.exchange }()
		exchange = func(folder, string, string) error { return unix.EINVAL }
		test(t)
	})
}

func TestPublish(t *testing.T) {
	for name, c := range map[string]struct {
		start, worker, user, want tree
		conflicts                 string
	}{
		"both change different files": {start: tree{"a": "1", "b": "1"}, worker: tree{"a": "w"}, user: tree{"b": "u", "c": "u"}, want: tree{"a": "w", "b": "u", "c": "u"}},
		"both change one file":        {start: tree{"a": "1"}, worker: tree{"a": "w"}, user: tree{"a": "u"}, want: tree{"a": "u"}, conflicts: "a"},
		"both change a large file":    {start: tree{"a": large}, worker: tree{"a": "w"}, user: tree{"a": large[1:] + "u"}, want: tree{"a": large[1:] + "u"}, conflicts: "a"},
		"a large file is replaced":    {start: tree{"a": large, "b": large}, worker: tree{"a": large + "w", "b": "gone"}, want: tree{"a": large + "w"}},
		"both make the same change":   {start: tree{"a": "1"}, worker: tree{"a": "2", "b": "2"}, user: tree{"a": "2", "b": "2"}, want: tree{"a": "2", "b": "2"}},
		"the user saves no change":    {start: tree{"a": "1"}, worker: tree{"a": "w"}, user: tree{"a": "1"}, want: tree{"a": "w"}},
		"the worker saves no change":  {start: tree{"a": "1"}, worker: tree{"a": "1"}, user: tree{"a": "u"}, want: tree{"a": "u"}},
		"both create one file":        {worker: tree{"d/a": "w", "d/b": "w"}, user: tree{"d/a": "u"}, want: tree{"d/": "", "d/a": "u", "d/b": "w"}, conflicts: "d/a"},
		"the user deletes":            {start: tree{"a": "1"}, worker: tree{"a": "w"}, user: tree{"a": "gone"}, want: tree{}, conflicts: "a"},
		"the worker deletes":          {start: tree{"a": "1"}, worker: tree{"a": "gone"}, user: tree{"a": "u"}, want: tree{"a": "u"}, conflicts: "a"},
		"both delete":                 {start: tree{"d/a": "1"}, worker: tree{"d": "gone"}, user: tree{"d": "gone"}, want: tree{}},
		"a deleted folder has more":   {start: tree{"d/a": "1"}, worker: tree{"d": "gone"}, user: tree{"d/b": "u"}, want: tree{"d/": "", "d/b": "u"}},
		"a file needs that name":      {start: tree{"d/a": "1"}, worker: tree{"d": "w"}, user: tree{"d/b": "u"}, want: tree{"d/": "", "d/b": "u"}, conflicts: "d"},
		"kinds change": {
			start: tree{"d/a": "1", "f": "1", "l": "-> f"}, worker: tree{"d": "-> f", "f": "gone", "f/a": "w", "l": "w"},
			want: tree{"d": "-> f", "f/": "", "f/a": "w", "l": "w"},
		},
		"the user links a folder elsewhere": {
			start: tree{"d/a": "1", "e/a": "1"}, worker: tree{"d/a": "w", "d/b": "w"}, user: tree{"d": "-> e"},
			want: tree{"d": "-> e", "e/": "", "e/a": "1"}, conflicts: "d/a d/b",
		},
		"a skipped path":           {start: tree{"secret": "1"}, worker: tree{"secret": "w"}, want: tree{"secret": "1"}},
		"a path that was left out": {start: tree{"late": "1"}, worker: tree{"late": "w"}, want: tree{"late": "1"}, conflicts: "late"},
		"a pipe":                   {worker: tree{"p": "|"}, want: tree{}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothDisks(t, func(t *testing.T) {
				j := newJob(t, c.start)
				edit(t, j.Copy, c.worker)
				edit(t, j.Original, c.user)
				for range 2 {
					result, err := j.Publish()
					must(t, err)
					wantTree(t, j.Original, c.want)
					if got := strings.Join(conflicts(result), " "); got != c.conflicts {
						t.Errorf("conflicts: %q, want %q", got, c.conflicts)
					}
				}
			})
		})
	}
}

func TestCopyReadsNothingThatIsOmitted(t *testing.T) {
	j := newJob(t, tree{"secret": "1", "a/b/c": "#!", "a/other": "1", "l": "-> secret"}, "secret", "a/b", "l", "missing/file")
	wantTree(t, j.Copy, tree{"secret": "", "a/": "", "a/b/": "", "a/b/c": "#!", "l": "-> secret", "missing/": ""})
	edit(t, j.Copy, tree{"missing/file": "w"})
	_, err := j.Publish()
	must(t, err)
	if got := treetest.Read(t, j.Original+"/missing/file"); got != "w" {
		t.Errorf("a file in a new folder holds %q", got)
	}
}

// The user saves between the last comparison and the exchange.
func TestALastMomentSaveStays(t *testing.T) {
	defer func() { exchange = folder.exchange }()
	for _, saves := range []int{1, 2} {
		j, calls := newJob(t, tree{"a": "1"}), 0
		edit(t, j.Copy, tree{"a": "w"})
		exchange = func(d folder, a, b string) error {
			if calls++; calls <= saves {
				edit(t, j.Original, tree{"a": fmt.Sprint("user ", calls)})
			}
			return d.exchange(a, b)
		}
		result, err := j.Publish()
		must(t, err)
		got := slices.Sorted(maps.Values(contents(t, j.Original)))
		if !slices.Equal(got, []string{"user 1", "user 2"}[:saves]) || len(result.Conflicts) != 1 || len(result.Published) != 0 {
			t.Errorf("after %d saves the folder holds %q; %+v", saves, got, result)
		}
	}
}

func TestHolesStayHoles(t *testing.T) {
	const size = 16 << 20
	writeAt := func(path string, offset int64) {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
		must(t, err)
		_, err = f.WriteAt([]byte("data"), offset)
		must(t, errors.Join(err, f.Truncate(size), f.Close()))
	}
	j := newJob(t, tree{})
	writeAt(j.Original+"/image", 1<<20)
	var err error
	j.Index, err = Copy(t.Context(), j.Original, j.Copy, j.Paths, func(string, fsutil.Stamp) Treatment { return Copied })
	must(t, err)
	writeAt(j.Copy+"/image", 8<<20)
	_, err = j.Publish()
	must(t, err)
	want := make([]byte, size)
	copy(want[1<<20:], "data")
	copy(want[8<<20:], "data")
	var stat unix.Stat_t
	must(t, unix.Stat(j.Original+"/image", &stat))
	if same := treetest.Read(t, j.Original+"/image") == string(want); !same || stat.Blocks*512 > size/2 {
		t.Errorf("the content is right: %v; the file takes %d bytes", same, stat.Blocks*512)
	}
}

func TestPermissions(t *testing.T) {
	root := treetest.New(t, tree{"original/run": "1", "original/closed/a": "1", "original/unreadable": "1", "copy/": ""})
	treetest.Unprivileged(t, root)
	j := Job{Original: root + "/original", Copy: root + "/copy", Old: root + "/old", Paths: []string{"."}, Skip: func(string) bool { return false }}
	must(t, os.Chmod(j.Original+"/unreadable", 0))
	var err error
	j.Index, err = Copy(t.Context(), j.Original, j.Copy, j.Paths, func(string, fsutil.Stamp) Treatment { return Copied })
	must(t, err)
	edit(t, j.Copy, tree{"closed/a": "w", "locked": "w", "unreadable": "w"})
	must(t, errors.Join(os.Chmod(j.Copy+"/run", 0o755|fs.ModeSetuid), os.Chmod(j.Copy+"/locked", 0), os.Chmod(j.Copy+"/closed", 0o055)))
	result, err := j.Publish()
	must(t, err)
	if got := conflicts(result); !slices.Equal(got, []string{"unreadable"}) {
		t.Errorf("conflicts: %q", got)
	}
	for name, want := range map[string]fs.FileMode{"run": 0o755, "locked": 0, "closed": fs.ModeDir | 0o755} {
		if info, err := os.Lstat(filepath.Join(j.Original, name)); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v; want %v", name, info, err, want)
		}
	}
	must(t, errors.Join(os.Chmod(j.Original+"/locked", 0o600), os.Chmod(j.Original+"/unreadable", 0o600)))
	wantTree(t, j.Original, tree{"run": "1", "closed/": "", "closed/a": "w", "locked": "w", "unreadable": "1"})
}

func TestACopyThatAPowerCutEmptiedIsNotPublished(t *testing.T) {
	j := newJob(t, tree{"a": "1"})
	must(t, os.Truncate(j.Copy+"/a", 0))
	info, err := os.Lstat(j.Copy + "/a")
	must(t, err)
	// The times are those of the index, as when the disk has lost only the content.
	j.Index[0].Copy = fsutil.StampOf(info)
	j.Index[0].Copy.Size = 1
	_, err = j.Publish()
	must(t, err)
	wantTree(t, j.Original, tree{"a": "1"})
}

// randomEdits changes a few of a small set of paths, so that kinds collide.
func randomEdits(t *testing.T, random *rand.Rand, root, who string) {
	for n := range 8 {
		var names []string
		for range 1 + random.IntN(3) {
			names = append(names, string(rune('a'+random.IntN(3))))
		}
		for i := 1; i < len(names); i++ {
			if parent := filepath.Join(root, filepath.Join(names[:i]...)); !isFolder(parent) {
				must(t, os.RemoveAll(parent))
			}
		}
		text := fmt.Sprint(who, n)
		edit(t, root, tree{filepath.Join(names...): []string{text, text, "gone", "-> " + text}[random.IntN(4)]})
	}
}

func isFolder(p string) bool {
	info, err := os.Lstat(p)
	return err == nil && info.IsDir()
}

func TestRandomTrees(t *testing.T) {
	onBothDisks(t, func(t *testing.T) {
		for seed := range uint64(100) {
			random, start := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
			randomEdits(t, random, start, "start")
			j := newJob(t, contents(t, start))
			randomEdits(t, random, j.Copy, "worker")
			alone := seed%2 == 0
			if !alone {
				randomEdits(t, random, j.Original, "user")
			}
			before := contents(t, j.Original)
			result, err := j.Publish()
			must(t, err)
			after, old := contents(t, j.Original), slices.Collect(maps.Values(contents(t, j.Old)))
			if alone {
				wantTree(t, j.Original, contents(t, j.Copy))
			}
			for rel, text := range before {
				if after[rel] != text && (strings.Contains(text, "user") || !slices.Contains(old, text)) {
					t.Errorf("seed %d: %s held %q, which is replaced or lost", seed, rel, text)
				}
			}
			for rel, text := range contents(t, j.Copy) {
				if strings.Contains(text, "worker") && after[rel] != text && !slices.Contains(conflicts(result), rel) {
					t.Errorf("seed %d: the worker's %s is neither published nor a conflict", seed, rel)
				}
			}
		}
	})
}
