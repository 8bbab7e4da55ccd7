package fsutil_test

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/treetest"
)

func TestCloneLeavesOutWhatIsHidden(t *testing.T) {
	root := treetest.New(t, treetest.Tree{
		"from/a/b/.env": "secret", "from/a/keys/id": "secret", "from/a/run": "#!/bin/sh", "from/plain/file": "text", "from/link": "-> a/b/.env",
	})
	treetest.Must(t, fsutil.Clone(root+"/from", root+"/all"))
	treetest.Must(t, fsutil.Clone(root+"/from", root+"/to", root+"/from/a/b/.env", root+"/from/a/keys", root+"/from/missing"))
	for name, want := range map[string]string{"all/link": "secret", "all/a/keys/id": "secret", "to/a/b/.env": "", "to/link": "", "to/plain/file": "text"} {
		if got := treetest.Read(t, root+"/"+name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	treetest.WantNames(t, root+"/to", "a", "link", "plain")
	treetest.WantNames(t, root+"/to/a/keys")
	wantMode(t, root+"/to/a/run", 0o755)
	treetest.Must(t, os.WriteFile(root+"/to/plain/file", []byte("changed"), 0o644))
	if got := treetest.Read(t, root+"/from/plain/file"); got != "text" {
		t.Errorf("the original became %q", got)
	}
}

func TestCloneFailsOnlyIfItsTopIsUnreadable(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"from/closed": "secret", "from/open": "text"})
	treetest.Unprivileged(t, root)
	treetest.Must(t, os.Chmod(root+"/from/closed", 0))
	treetest.Must(t, fsutil.Clone(root+"/from", root+"/to"))
	treetest.WantNames(t, root+"/to", "closed", "open")
	wantMode(t, root+"/to/closed", 0)
	if err := fsutil.Clone(root+"/from/closed", root+"/one"); !errors.Is(err, fs.ErrPermission) || fsutil.Exists(root+"/one") {
		t.Errorf("got %v", err)
	}
}
