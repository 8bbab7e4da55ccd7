package git

import (
	"reflect"
	"strings"
	"testing"
)

// rawDiffs has a commit that moves a file and adds a submodule, and a merge that changes a file named like a header.
var rawDiffs = strings.Join([]string{
	"c1", ":000000 100644 00 aa A", "new", ":100644 000000 aa 00 D", "old", ":000000 160000 00 bb A", "lib",
	"c2", "::100644 100644 100755 cc dd aa MM", ":x", "",
}, "\x00")

func TestParseVersions(t *testing.T) {
	got, err := parseVersions(rawDiffs)
	removed := &Removals{[]Version{{Path: "old", ID: "aa"}}}
	if want := []Version{{"new", "aa", []string{"old"}, removed}, {":x", "aa", nil, nil}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v", got, err)
	}
}

func FuzzParseVersions(f *testing.F) {
	f.Add(rawDiffs)
	f.Fuzz(func(t *testing.T, out string) {
		versions, _ := parseVersions(out)
		for _, v := range versions {
			if v.ID == "" || !strings.Contains(out, "\x00"+v.Path+"\x00") {
				t.Errorf("%v is not in the input", v)
			}
		}
	})
}
