package image

import (
	"archive/tar"
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/registrytest"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var refused = testenv.Refused

// layers reads entries parted by commas, and layers by bars.
func layers(text string) (all [][]registrytest.Entry) {
	for layer := range strings.SplitSeq(text, " | ") {
		all = append(all, registrytest.Entries(strings.Split(layer, ", ")...))
	}
	return all
}

func tars(layers ...[]registrytest.Entry) (all [][]byte) {
	for _, entries := range layers {
		all = append(all, must(registrytest.Tar(entries...)))
	}
	return all
}

// listing spells a tree as layers does, naming only those folders that are empty.
func listing(root string) string {
	var lines []string
	must(0, filepath.WalkDir(root, func(name string, d fs.DirEntry, err error) error {
		switch rel := must(filepath.Rel(root, name)); {
		case err != nil, rel == ".":
		case d.IsDir() && len(must(os.ReadDir(name))) == 0:
			lines = append(lines, rel+"/")
		case d.Type() == fs.ModeSymlink:
			lines = append(lines, rel+" -> "+must(os.Readlink(name)))
		case d.Type().IsRegular():
			lines = append(lines, rel+"="+string(must(os.ReadFile(name))))
		case !d.IsDir():
			lines = append(lines, rel+" is special")
		}
		return err
	}))
	return strings.Join(lines, ", ")
}

// unpack fills a folder "root", and requires that its neighbour "canary" stays as it is.
func unpack(t *testing.T, dir string, limit limits, packed ...[]byte) (u *unpacker, err error) {
	t.Helper()
	must(0, os.WriteFile(dir+"/canary", []byte("alive"), 0o600))
	must(0, os.Mkdir(dir+"/root", 0o700))
	disk := must(os.OpenRoot(dir + "/root"))
	defer disk.Close()
	u = newUnpacker(context.Background(), disk, limit)
	for _, layer := range packed {
		if err = u.apply(bytes.NewReader(layer)); err != nil {
			break
		}
	}
	if err == nil {
		err = u.clampLinks(u.top)
	}
	if beside, canary := must(os.ReadDir(dir)), must(os.ReadFile(dir+"/canary")); len(beside) != 2 || string(canary) != "alive" {
		t.Fatalf("beside the root there is now %v, and the canary holds %q", beside, canary)
	}
	return u, err
}

func unpacked() map[string][2]string {
	return map[string][2]string{
		"names as tools spell them":    {"./, /, ./a=1, /b//c=2, d/./e/", "a=1, b/c=2, d/e/"},
		"folders merge":                {"d/a=1, d/b=1 | d/, d/b=2", "d/a=1, d/b=2"},
		"kinds replace each other":     {"a/x=1, b=1, c -> a | a=2, b/, c/", "a=2, b/, c/"},
		"whiteout":                     {"a=1, d/x/y=1, k=1 | .wh.a=, .wh.d=, .wh.never=", "k=1"},
		"whiteout spares its layer":    {"a=1, d/old=1 | a=2, .wh.a=, d/new=2, .wh.d=", "a=2, d/new=2"},
		"whiteout of a link":           {"d/a=1, l -> d | .wh.l=", "d/a=1"},
		"back after a whiteout":        {"d/a=1 | .wh.d= | d/b=2", "d/b=2"},
		"opaque first":                 {"d/a=1, d/s/a=1, e=1 | d/.wh..wh..opq=, d/b=2", "d/b=2, e=1"},
		"opaque last":                  {"d/a=1, d/s/a=1 | d/s/b=2, d/.wh..wh..opq=", "d/s/b=2"},
		"opaque root":                  {"a=1 | b=2, .wh..wh..opq=", "b=2"},
		"through a relative link":      {"usr/bin/, bin -> usr/bin | bin/sh=1", "bin -> usr/bin, usr/bin/sh=1"},
		"through an absolute link":     {"var/run -> /run, var/run/pid=1", "run/pid=1, var/run -> /run"},
		"whiteout through a link":      {"d/a=1, l -> /d | l/.wh.a=", "d/, l -> /d"},
		"a file replaces a link":       {"a=1, l -> a | l=2", "a=1, l=2"},
		"hard link to a lower layer":   {"a=1 | b => /a", "a=1, b=1"},
		"hard link keeps its content":  {"a=1, b => a | a=2", "a=2, b=1"},
		"hard link through a link":     {"d/a=1, l -> /d, b => l/a", "b=1, d/a=1, l -> /d"},
		"hard link to a link":          {"l -> /x, m => l", "l -> /x, m -> /x"},
		"hard link to itself":          {"a=1, a => a", "a=1"},
		"dangling and looping links":   {"etc/mtab -> ../proc/mounts, x -> x", "etc/mtab -> ../proc/mounts, x -> x"},
		"a link out that is then gone": {"l -> ../canary | .wh.l=", ""},
		"a link with too many dots":    {"etc/c=1, usr/lib/l -> ../../../../../etc/c", "etc/c=1, usr/lib/l -> ../../etc/c"},
		"links above the root":         {"a -> ../canary, b -> /../canary, c -> /.., d -> ..//x", "a -> canary, b -> /canary, c -> /, d -> ./x"},
		"through a link above":         {"l -> .. | l/canary=x", "canary=x, l -> ."},
		"whiteout through that link":   {"l -> .. | l/.wh.canary=", "l -> ."},
		"above after a later layer":    {"d/, l -> d/../canary | d -> .", "d -> ., l -> d/canary"},
		"above as a hard link":         {"d/l -> ../x, m => d/l", "d/l -> ../x, m -> x"},
	}
}

func TestUnpacks(t *testing.T) {
	for name, c := range unpacked() {
		dir := t.TempDir()
		if _, err := unpack(t, dir, defaultLimits(), tars(layers(c[0])...)...); err != nil || listing(dir+"/root") != c[1] {
			t.Errorf("%s: got %q, %v; want %q", name, listing(dir+"/root"), err, c[1])
		}
	}
}

// An absolute link means the image's own path, though the host has one of that name.
func TestAbsoluteLinksStayInside(t *testing.T) {
	dir := t.TempDir()
	_, err := unpack(t, dir, defaultLimits(), tars(layers("l -> "+dir+" | l/.wh.canary=, l/.wh..wh..opq= | l/canary=changed, l/new=1")...)...)
	if got := listing(dir + "/root" + dir); err != nil || got != "canary=changed, new=1" {
		t.Errorf("got %q, %v", got, err)
	}
	dir = t.TempDir()
	_, err = unpack(t, dir, defaultLimits(), tars(layers("h => "+dir+"/canary")...)...)
	refused(t, err, "image-invalid", "is not in the image")
}

type guard struct{ good, bad, code, words string }

func guards() []guard {
	return []guard{
		{"canary=x", "../canary=x", "image-unsafe", `layer 1: "../canary" has ".."`},
		{"a/b/canary=x", "a/../../canary=x", "image-unsafe", `has ".."`},
		{"canary=x, h => canary", "canary=x, h => ../canary", "image-unsafe", "is a hard link"},
		{".wh.a=", ".wh...=", "image-unsafe", "whiteout"},
		{"d/.wh.a=", "d/.wh.=", "image-unsafe", "whiteout"},
		{"a=1, h => a", "h => a", "image-invalid", "is not in the image"},
		{"a=1, h => a", "a/, h => a", "image-invalid", "to a folder"},
		{"d/a=1, e => d/a", "d/a=1, d => d/a", "image-invalid", "that it replaces"},
		{"a -> b, a/x=1", "a -> b, b -> a, a/x=1", "image-invalid", "loop"},
		{"a/, a/x=1", "a=1, a/x=1", "image-invalid", "not a folder"},
		{"a/, a/x/y=1", "a=1, a/x/y=1", "image-invalid", "not a folder"},
		{"./", ". -> /", "image-invalid", "the root"},
		{strings.Repeat("n", 255) + "=", strings.Repeat("n", 256) + "=", "image-invalid", "255 bytes"},
		{strings.Repeat("folder/", 20), strings.Repeat(strings.Repeat("n", 200)+"/", 11), "image-invalid", "a path 2048"},
	}
}

func TestUnpackGuards(t *testing.T) {
	for _, g := range guards() {
		if _, err := unpack(t, t.TempDir(), defaultLimits(), tars(layers(g.good)...)...); err != nil {
			t.Errorf("%s: %v", g.good, err)
		}
		_, err := unpack(t, t.TempDir(), defaultLimits(), tars(layers(g.bad)...)...)
		refused(t, err, g.code, g.words)
	}
}

func TestUnpackLimits(t *testing.T) {
	small := limits{entries: 4, bytes: 10, names: 40}
	for _, g := range []guard{
		{good: "a=, b= | c=, d=", bad: "a=, b= | c=, d=, e=", words: "more than 4 entries"},
		{good: "a/b/c/d=", bad: "a/b/c/d/e=", words: "more than 4 entries"},
		{good: "a=12345 | a=67890", bad: "a=12345 | a=678901", words: "unpacks to more"},
		{good: "l -> " + strings.Repeat("t", 39), bad: "l -> " + strings.Repeat("t", 40), words: "names add up"},
	} {
		if _, err := unpack(t, t.TempDir(), small, tars(layers(g.good)...)...); err != nil {
			t.Errorf("%s: %v", g.good, err)
		}
		_, err := unpack(t, t.TempDir(), small, tars(layers(g.bad)...)...)
		refused(t, err, "image-too-large", g.words)
	}
	padded := tars([]registrytest.Entry{{Typeflag: tar.TypeDir, Name: "d", PAXRecords: map[string]string{"comment": strings.Repeat("x", 1<<16)}}})
	must(unpack(t, t.TempDir(), defaultLimits(), padded...))
	_, err := unpack(t, t.TempDir(), small, padded...)
	refused(t, err, "image-too-large", "headers")
}

func TestDamagedLayers(t *testing.T) {
	whole := tars(layers("a=" + strings.Repeat("x", 2000))...)[0]
	must(unpack(t, t.TempDir(), defaultLimits(), whole))
	for _, damaged := range [][]byte{whole[:1000], whole[:100], []byte("\x1f\x8bno gzip"), []byte("\x28\xb5\x2f\xfdno zstd")} {
		_, err := unpack(t, t.TempDir(), defaultLimits(), damaged)
		refused(t, err, "image-invalid", "layer 1")
	}
}

func TestModesTimesAndDevices(t *testing.T) {
	dir, then := t.TempDir(), time.Unix(1e9, 0)
	u := must(unpack(t, dir, defaultLimits(), tars([]registrytest.Entry{
		{Typeflag: tar.TypeDir, Name: "closed"},
		{Typeflag: tar.TypeReg, Name: "closed/shadow", Linkname: "x", Uid: 7, ModTime: then},
		{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777},
		{Typeflag: tar.TypeReg, Name: "su", Mode: 0o6777},
		{Typeflag: tar.TypeReg, Name: "others", Mode: 0o055},
		{Typeflag: tar.TypeReg, Name: "dev/null"},
		{Typeflag: tar.TypeChar, Name: "dev/null", Devmajor: 1, Devminor: 3},
		{Typeflag: tar.TypeLink, Name: "dev/null2", Linkname: "dev/null"},
		{Typeflag: tar.TypeBlock, Name: "dev/block/disk"},
		{Typeflag: tar.TypeFifo, Name: "pipe"},
	})...))
	if got := listing(dir + "/root"); got != "closed/shadow=x, dev/block/, others=, su=, tmp/" || u.setID != 1 {
		t.Errorf("got %q, with %d set-id files", got, u.setID)
	}
	for _, kind := range []byte{tar.TypeChar, tar.TypeBlock} {
		for _, name := range []string{"disk", "dev", "devices/disk", "opt/dev/disk", "dev/link/disk"} {
			_, err := unpack(t, t.TempDir(), defaultLimits(), tars(append(registrytest.Entries("dev/link -> /opt"), registrytest.Entry{Typeflag: kind, Name: name}))...)
			refused(t, err, "image-unsafe", "is a device outside /dev")
		}
	}
	for name, mode := range map[string]fs.FileMode{"closed": fs.ModeDir | 0o700, "closed/shadow": 0o400, "tmp": fs.ModeDir | 0o755, "su": 0o755, "others": 0o555} {
		if info := must(os.Lstat(dir + "/root/" + name)); info.Mode() != mode || name == "closed/shadow" && !info.ModTime().Equal(then) {
			t.Errorf("%s: got %v of %v, want %v", name, info.Mode(), info.ModTime(), mode)
		}
	}
}

// FuzzUnpack reads its input as a layer, and as the text that layers takes, which
// reaches links and whiteouts sooner. The disk must always mirror the nodes.
func FuzzUnpack(f *testing.F) {
	for _, c := range unpacked() {
		f.Add([]byte(c[0]))
	}
	for _, g := range guards() {
		f.Add([]byte(g.bad))
	}
	f.Add(tars(layers("d/a=1, l -> d, h => l/a")...)[0])
	f.Fuzz(func(t *testing.T, data []byte) {
		var spelt [][]byte
		for _, entries := range layers(string(data)) {
			if layer, err := registrytest.Tar(entries...); err == nil {
				spelt = append(spelt, layer)
			}
		}
		for _, packed := range [][][]byte{{data}, spelt} {
			dir := t.TempDir()
			u, err := unpack(t, dir, limits{entries: 100, bytes: 1 << 16, names: 1 << 13}, packed...)
			if err == nil {
				mirrors(t, u.top, dir+"/root")
			} else if code := finding.From(err)[0].Code; !slices.Contains([]string{"image-invalid", "image-unsafe", "image-too-large"}, code) {
				t.Fatalf("%s: %v", code, err)
			}
		}
	})
}

func mirrors(t *testing.T, n *node, name string) {
	mode := must(os.Lstat(name)).Mode()
	if want := [...]fs.FileMode{folder: fs.ModeDir, file: 0, symlink: fs.ModeSymlink}[n.kind]; mode&^fs.ModePerm != want {
		t.Fatalf("%s is %v, want %v", name, mode, want)
	}
	children := 0
	for _, child := range n.children {
		if child.kind != omitted {
			children++
			mirrors(t, child, name+"/"+child.name)
		}
	}
	if n.kind == folder && len(must(os.ReadDir(name))) != children {
		t.Fatalf("%s holds more than its nodes", name)
	}
}
