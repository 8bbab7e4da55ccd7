package gitview

import (
	"os"
	"testing"
	"time"

	"agentflow/internal/git/lfs"
	"agentflow/internal/testkit/testenv"
)

func TestFilteredFilesInACopy(t *testing.T) {
	t.Parallel()
	old := time.Now().Add(-time.Hour).Truncate(time.Second).Add(time.Millisecond)
	for name, indexAfter := range map[string]time.Duration{"an index from the same second": 500 * time.Millisecond, "a later index": time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, copied := newRepo(t), &repo{t: t, top: tempDir(t)}
			write := func(r *repo, name, text string, after time.Duration) {
				r.write(name, text)
				testenv.Check(t, os.Chtimes(r.top+"/"+name, time.Time{}, old.Add(after)))
			}
			r.git("config", "filter.big.clean", "cksum")
			r.commit(".gitattributes", "*.bin filter=big\n")
			r.view()
			for _, name := range []string{"clean.bin", "edited.bin", "edited"} {
				write(r, name, "before", 0)
			}
			r.commit()
			testenv.Check(t, os.Chtimes(r.top+"/.git/index", time.Time{}, old.Add(indexAfter)))
			// Like an editor, this gives the files new inodes. The user's git then needs no other sign of the edit.
			for _, name := range []string{"edited", "edited.bin"} {
				testenv.Check(t, os.Rename(r.top+"/"+name, tempDir(t)+"/backup"))
			}
			for _, r := range []*repo{r, copied} {
				write(r, "edited", "after!", indexAfter+time.Millisecond)
				write(r, "edited.bin", "after!", indexAfter+time.Millisecond)
			}
			copied.write(".gitattributes", "*.bin filter=big\n")
			write(copied, "clean.bin", "before", 0)
			wantChanged := func(want string) {
				t.Helper()
				v := r.view()
				v.of = copied
				if got := v.git("ls-files", "--modified"); got != want {
					t.Errorf("git reports %q as changed, want %q", got, want)
				}
			}
			wantChanged("edited\nedited.bin")

			// Only the stamp in the index changes.
			write(r, "clean.bin", "before", 2*time.Minute)
			write(copied, "clean.bin", "before", 2*time.Minute)
			r.git("status")
			wantChanged("edited\nedited.bin")
			copied.write("clean.bin", "worker")
			wantChanged("clean.bin\nedited\nedited.bin")
		})
	}
}

// A quick checkout gives its last files the very time of the index.
func TestAnLFSFileAsOldAsTheIndexIsUnchanged(t *testing.T) {
	t.Parallel()
	r, at := newRepo(t), time.Now().Add(-time.Hour).Truncate(time.Second).Add(time.Millisecond)
	r.git("config", "filter.lfs.process", lfs.Store{r.top + "/.git/lfs"}.Command(true))
	for _, name := range []string{"clean.bin", "edited.bin"} {
		r.write(name, "before")
		testenv.Check(t, os.Chtimes(r.top+"/"+name, time.Time{}, at))
	}
	r.commit(".gitattributes", "*.bin filter=lfs\n")
	r.write("edited.bin", "after!")
	for _, name := range []string{"edited.bin", ".git/index"} {
		testenv.Check(t, os.Chtimes(r.top+"/"+name, time.Time{}, at))
	}
	if got := r.view().git("ls-files", "--modified"); got != "edited.bin" {
		t.Errorf("git reports %q as changed", got)
	}
}
