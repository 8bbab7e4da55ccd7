package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample() *filetree.Tree {
	return &filetree.Tree{Files: []filetree.File{
		{Path: ".hidden", Kind: filetree.Plain},
		{Path: "SKILL.md", Kind: filetree.Plain, Data: []byte("\ufeffone\r\n")},
		{Path: "a/b/run", Kind: filetree.Exec, Data: []byte("#!/bin/sh\n")},
		{Path: "a/link", Kind: filetree.Link, Data: []byte("../SKILL.md")},
		{Path: "a/" + strings.Repeat("日", 80), Kind: filetree.Plain, Data: []byte("long")},
	}}
}

func written(tb testing.TB, t *filetree.Tree) []byte {
	var out bytes.Buffer
	if err := Write(&out, "top", t); err != nil {
		tb.Fatal(err)
	}
	return out.Bytes()
}

func regular(name string, size int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size}
}

func entry(kind byte, name, target string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: target}
}

// plainTar fills files with zeros, and ends after the header of one too large to accept.
func plainTar(headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		must(0, w.WriteHeader(&h))
		if h.Size > filetree.MaxBytes {
			return out.Bytes()
		}
		must(w.Write(make([]byte, h.Size)))
	}
	must(0, w.Flush())
	return out.Bytes()
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(w.Write(data))
	must(0, w.Close())
	return out.Bytes()
}

func packed(headers ...tar.Header) []byte { return zipped(plainTar(headers...)) }

func many(n int, header func(name string) tar.Header) (all []tar.Header) {
	for i := range n {
		all = append(all, header(fmt.Sprint(i)))
	}
	return all
}

func refused(t *testing.T, err error, code, words string) {
	t.Helper()
	if !finding.Has(err, code) || !strings.Contains(err.Error(), words) || !strings.HasPrefix(err.Error(), "origin") {
		t.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func TestHeadersHoldNothingOfTheMachine(t *testing.T) {
	in := tar.NewReader(must(gzip.NewReader(bytes.NewReader(written(t, sample())))))
	var got []string
	for h, err := in.Next(); !errors.Is(err, io.EOF); h, err = in.Next() {
		if must(h, err).ModTime.Unix() != 0 || h.Uid+h.Gid != 0 || h.Uname+h.Gname != "" {
			t.Errorf("%+v", h)
		}
		got = append(got, fmt.Sprintf("%.12s %o", h.Name, h.Mode))
	}
	want := []string{"top/ 755", "top/.hidden 644", "top/SKILL.md 644", "top/a/ 755", "top/a/b/ 755", "top/a/b/run 755", "top/a/link 777", "top/a/日日日日日日 644"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRefusals(t *testing.T) {
	type list = []tar.Header
	const invalid, large = "asset-invalid", "asset-too-large"
	a, empty := regular("a", 1), func(name string) tar.Header { return regular(name, 0) }
	folder := func(name string) tar.Header { return entry(tar.TypeDir, name, "") }
	hard := func(name string) tar.Header { return entry(tar.TypeLink, name, "a") }
	mib := list{regular("a", 1<<20)}
	for name, c := range map[string]struct {
		good, bad   list
		code, words string
	}{
		"parent":             {list{empty("..a")}, list{empty("../a")}, invalid, "holds .."},
		"inner parent":       {list{empty("a/b")}, list{empty("a/../b")}, invalid, "holds .."},
		"folder out":         {list{folder("a/")}, list{folder("../a/")}, invalid, "holds .."},
		"ignored out":        {list{empty(".DS_Store")}, list{empty("../.DS_Store")}, invalid, "holds .."},
		"absolute":           {list{empty("./a")}, list{empty("/a")}, invalid, "absolute"},
		"link out":           {list{entry(tar.TypeSymlink, "a/l", "../b")}, list{entry(tar.TypeSymlink, "l", "../b")}, invalid, "lead out"},
		"absolute link":      {list{entry(tar.TypeSymlink, "l", "b")}, list{entry(tar.TypeSymlink, "l", "/b")}, invalid, "lead out"},
		"through a link":     {list{folder("l"), empty("l/a")}, list{entry(tar.TypeSymlink, "l", "b"), empty("l/a")}, invalid, "beneath a file or link"},
		"hard link out":      {list{a, hard("b")}, list{a, entry(tar.TypeLink, "b", "../a")}, invalid, "holds .."},
		"hard link to none":  {list{hard("b"), a}, list{hard("b")}, invalid, "not to a file"},
		"hard link to link":  {list{a, hard("b")}, list{entry(tar.TypeSymlink, "a", "c"), hard("b")}, invalid, "not to a file"},
		"hard link replaces": {list{a, hard("b")}, list{a, empty("b"), hard("b")}, invalid, "two entries"},
		"character device":   {list{a}, list{entry(tar.TypeChar, "a", "")}, invalid, "device"},
		"block device":       {list{a}, list{entry(tar.TypeBlock, "a", "")}, invalid, "device"},
		"pipe":               {list{a}, list{entry(tar.TypeFifo, "a", "")}, invalid, "pipe"},
		"twice":              {list{a, empty("b")}, list{a, a}, invalid, "two entries"},
		"case":               {list{empty("a/b"), empty("a/c")}, list{empty("a/b"), empty("A/c")}, invalid, "ignores case"},
		"accents":            {list{empty("e"), empty("\u00e9")}, list{empty("e\u0301"), empty("\u00e9")}, invalid, "ignores case"},
		"size":               {list{regular("a", filetree.MaxBytes)}, list{regular("a", filetree.MaxBytes+1)}, large, "64 MiB"},
		"ignored size":       {list{regular(".DS_Store", 1)}, list{regular(".DS_Store", 1<<40)}, large, "generated files"},
		"copies":             {slices.Concat(mib, many(63, hard)), slices.Concat(mib, many(64, hard)), large, "64 MiB"},
		"count":              {many(filetree.MaxEntries, empty), many(filetree.MaxEntries+1, empty), large, "10,000"},
		"count of skipped":   {many(maxHeaders, folder), many(maxHeaders+1, folder), large, "20,000"},
		"depth":              {list{empty(strings.Repeat("a/", 31) + "a")}, list{empty(strings.Repeat("a/", 32) + "a")}, large, "32 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Read(bytes.NewReader(packed(c.good...)), "origin"); err != nil {
				t.Error(err)
			}
			_, err := Read(bytes.NewReader(packed(c.bad...)), "origin")
			refused(t, err, c.code, c.words)
		})
	}
}

func TestOneTopFolder(t *testing.T) {
	first := regular("top/a", 1)
	if tree := must(ReadRooted(bytes.NewReader(packed(first, regular("./top/b", 1))), "")); tree.Find("a") == nil || tree.Find("b") == nil {
		t.Errorf("got %q", tree.Files)
	}
	for _, second := range []tar.Header{regular("other/b", 1), regular("b", 1), entry(tar.TypeSymlink, "top", "b"), entry(tar.TypeLink, "top/b", "other/a")} {
		_, err := ReadRooted(bytes.NewReader(packed(first, second)), "origin")
		refused(t, err, "asset-invalid", "one top folder")
	}
	_, err := ReadRooted(bytes.NewReader(packed(entry(tar.TypeSymlink, "top/l", "../top/a"))), "origin")
	refused(t, err, "asset-invalid", "lead out")
}

func TestDamage(t *testing.T) {
	whole := written(t, sample())
	if _, err := Read(bytes.NewReader(slices.Concat(whole, make([]byte, 4096))), "origin"); err != nil {
		t.Errorf("padded: %v", err)
	}
	for size := range len(whole) {
		if _, err := Read(bytes.NewReader(whole[:size]), "origin"); err == nil {
			t.Errorf("%d of %d bytes passed", size, len(whole))
		}
	}
	whole[len(whole)-8] ^= 1
	_, err := Read(bytes.NewReader(whole), "origin")
	refused(t, err, "asset-invalid", "checksum")
	_, err = Read(bytes.NewReader(plainTar(regular("a", 1))), "origin")
	refused(t, err, "asset-invalid", "not a gzipped tar")
}

// endless repeats its data for ever.
type endless struct {
	data []byte
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.data[e.at:])
	e.at = (e.at + n) % len(e.data)
	return n, nil
}

func TestBombs(t *testing.T) {
	comment := map[string]string{"comment": strings.Repeat("a", 1<<19)}
	folder := plainTar(tar.Header{Typeflag: tar.TypeDir, Name: "a", PAXRecords: comment})
	for name, member := range map[string][]byte{
		"padding":        zipped(make([]byte, 1<<20)),
		"headers":        zipped(folder),
		"headers alone":  zipped(folder[:len(folder)-512]),
		"global headers": packed(tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: comment}),
		// This member is empty, and has the longest extra field.
		"gzip headers": slices.Concat([]byte{0x1f, 0x8b, 8, 4, 0, 0, 0, 0, 0, 0, 0xff, 0xff}, make([]byte, 0xffff), zipped(nil)[10:]),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Read(bytes.NewReader(bytes.Repeat(member, 3)), "origin"); err != nil {
				t.Error(err)
			}
			_, err := Read(&endless{data: member}, "origin")
			refused(t, err, "asset-too-large", "128 MiB")
		})
	}
}

// FuzzRead varies the tar, since nearly any change to gzip fails its checksum.
func FuzzRead(f *testing.F) {
	f.Add(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(written(f, sample())))))), true)
	f.Add(plainTar(regular("./a", 3), entry(tar.TypeLink, "b/c", "a"), entry(tar.TypeSymlink, "b/d", "../a")), false)
	f.Fuzz(func(t *testing.T, data []byte, rooted bool) {
		check(t, zipped(repaired(data)), rooted)
		check(t, data, rooted)
	})
}

// repaired corrects the checksums of headers, so that changes to them are read.
func repaired(data []byte) []byte {
	data = slices.Clone(data)
	for block := range slices.Chunk(data, 512) {
		if len(block) == 512 && bytes.HasPrefix(block[257:], []byte("ustar")) {
			copy(block[148:], "        ")
			sum := 0
			for _, b := range block {
				sum += int(b)
			}
			copy(block[148:], fmt.Sprintf("%06o\x00", sum))
		}
	}
	return data
}

func check(t *testing.T, data []byte, rooted bool) {
	tree, err := read(bytes.NewReader(data), "origin", rooted)
	if err != nil {
		if finding.Has(err, "error") {
			t.Errorf("no finding: %v", err)
		}
		return
	}
	for _, f := range tree.Files {
		if leads := tree.Real(f.Path); !filepath.IsLocal(f.Path) || leads != "" && !filepath.IsLocal(leads) {
			t.Errorf("%q leads to %q", f.Path, leads)
		}
	}
	if again := must(ReadRooted(bytes.NewReader(written(t, tree)), "")); again.Digest() != tree.Digest() {
		t.Errorf("%q became %q", tree.Files, again.Files)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		data := packed(many(n, func(name string) tar.Header { return regular(name, 4096) })...)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				must(Read(bytes.NewReader(data), ""))
			}
		})
	}
}
