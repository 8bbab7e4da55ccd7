package stage

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/treetest"
	"agentflow/sandbox/internal/view"
)

// mirrored builds the area for commands that start in repo/app, which is scratch.
func mirrored(t *testing.T, rules map[string]view.Access) (a *Area, root string) {
	root = treetest.New(t, treetest.Tree{
		"repo/.git/config": "config", "repo/app/.env": "secret", "repo/app/keys/id": "secret", "repo/app/keys/shown/a": "shown",
		"repo/app/modules/m": "m", "repo/libs/lib/b": "b", "repo/libs/lib/.env": "secret", "repo/libs/other": "other", "repo/out/": "",
		"beside/c": "c", "beside/.env": "secret",
	})
	var entries []view.Entry
	rules["repo/app"], rules["repo/app/modules"], rules["repo/app/keys/shown"] = view.Scratch, view.Scratch, view.Read
	for _, name := range []string{"repo/app/.env", "repo/app/keys", "repo/libs/lib/.env", "beside/.env"} {
		rules[name] = view.Hidden
	}
	for name, access := range rules {
		info, err := os.Lstat(root + "/" + name)
		treetest.Must(t, err)
		entries = append(entries, view.Entry{Path: filepath.Join(root, name), Access: access, Kind: KindOf(info.Mode())})
	}
	a, err := InPlace(Request{View: view.New(entries), Dir: root + "/repo/app", Private: treetest.New(t, nil)})
	treetest.Must(t, err)
	treetest.Must(t, a.Build())
	return a, root
}

func TestMirror(t *testing.T) {
	for name, c := range map[string]struct {
		rules map[string]view.Access
		// want lists what lies outside repo/app: the files, and the links with an @.
		want string
	}{
		"nothing else is shown": {map[string]view.Access{}, ""},
		"no repository is shown": {
			map[string]view.Access{"repo/libs/lib": view.Read, "beside": view.Read}, "beside@ repo/libs@",
		},
		"part of the repository": {
			map[string]view.Access{"repo/.git": view.Read, "repo/libs/lib": view.Read}, "repo/.git@ repo/libs/lib/.env repo/libs/lib/b",
		},
		"all above": {
			map[string]view.Access{".": view.Read}, "beside@ repo/.git@ repo/libs/lib/.env repo/libs/lib/b repo/libs/other",
		},
		"writes are kept in the repository": {
			map[string]view.Access{"repo": view.Read, "repo/out": view.Write}, "repo/.git@ repo/libs@ repo/out@",
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, root := mirrored(t, c.rules)
			var got []string
			treetest.Must(t, filepath.WalkDir(a.Mirror, func(p string, d fs.DirEntry, err error) error {
				name := strings.TrimPrefix(a.Original(p), root+"/")
				switch {
				case err != nil, d.IsDir():
				case d.Type() == fs.ModeSymlink:
					got = append(got, name+"@")
				case treetest.Read(t, p) == "secret":
					t.Errorf("%s was copied", name)
				case !strings.HasPrefix(name, "repo/app/"):
					got = append(got, name)
				}
				return err
			}))
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if got := treetest.Read(t, a.Dir+"/keys/shown/a"); got != "shown" {
				t.Errorf("what is shown beneath a hidden folder: %q", got)
			}
		})
	}
}

func TestMirrorKeepsTheRules(t *testing.T) {
	a, root := mirrored(t, map[string]view.Access{"repo": view.Read})
	for p, want := range map[string]view.Access{
		a.Dir + "/new": view.Scratch, a.Dir + "/modules/m": view.Scratch, a.Dir + "/.env": view.Hidden, a.Dir + "/keys/shown/a": view.Read,
		a.Dir + "/../libs/lib/b": view.Read, a.Dir + "/../libs/lib/.env": view.Hidden,
		root + "/repo/app/new": view.Read, root + "/repo/app/modules/m": view.Read, root + "/repo/app/.env": view.Hidden,
	} {
		if got := a.View.AccessAt(filepath.Clean(p)); got != want {
			t.Errorf("%s has access %v, want %v", p, got, want)
		}
	}
}
