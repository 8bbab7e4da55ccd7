package view

import (
	"slices"
	"testing"
)

func TestNewOrdersByComponentAndKeepsTheLast(t *testing.T) {
	got := New([]Entry{{Path: "/a.txt"}, {Path: "/a", Access: Write}, {Path: "/a/b"}, {Path: "/a", Access: Read}, {Path: "/"}})
	want := View{{Path: "/"}, {Path: "/a", Access: Read}, {Path: "/a/b"}, {Path: "/a.txt"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAbove(t *testing.T) {
	v := New([]Entry{{Path: "/a"}, {Path: "/a/b"}})
	for p, want := range map[string]string{"/a/b/c/d": "/a/b", "/a/b": "/a", "/a/bc": "/a", "/a": "", "/": ""} {
		if e, ok := v.Above(p); e.Path != want || ok != (want != "") {
			t.Errorf("Above(%q) = %q, %v; want %q", p, e.Path, ok, want)
		}
	}
}

func TestPinned(t *testing.T) {
	v := New([]Entry{
		{Path: "/r", Access: Read, Kind: Folder},
		{Path: "/r/a/key", Kind: File},
		{Path: "/w", Access: Write, Kind: Folder},
		{Path: "/w/a/b/key", Kind: File},
		{Path: "/w/a/config", Access: Read, Kind: File},
		{Path: "/w/c/out", Access: Scratch, Kind: Folder},
		{Path: "/w/d/absent", Access: Read},
	})
	if got, want := v.Pinned(), []string{"/w/a", "/w/a/b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
