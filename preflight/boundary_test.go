package preflight

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
)

func TestBoundary(t *testing.T) {
	const outside, protected = "grant-outside-workspace", "grant-protected"
	src, secret := tree{"ws/src/a": ""}, tree{"ws/.env": "", "ws/.aws/a": ""}
	runPairs(t, map[string]pair{
		"dots":             {with("write: src/../new", src), with("write: src/../../new"), outside, "agentflow.yaml:2"},
		"absolute":         {with("write: $ROOT/ws/src", src), with("write: $ROOT/ws2"), outside, ""},
		"HOME":             {with("write: ./~"), with("write: ~/x"), outside, ""},
		"link":             {with("write: out/a", src, tree{"ws/out": "-> src"}), tree{"ws/out": "-> ../home"}, outside, "home/a"},
		"dangling link":    {with("write: out", tree{"ws/out": "-> new"}), tree{"ws/out": "-> ../new"}, outside, ""},
		"scratch":          {with("scratch: target/"), with("scratch: ../target/"), outside, "scratch:"},
		"two with a comma": {with("write: a,b", src), with("write: src, docs"), "path-unresolved", "several paths"},
		"two with a space": {with("write: src new", src, tree{"ws/docs/": ""}), with("write: src docs"), "path-unresolved", "several paths"},
		"a backslash":      {with(`write: a\b`, tree{`ws/a\b`: ""}), with(`write: src\login`), "path-unresolved", "backslash"},
		"loop":             {with("write: out"), tree{"ws/out": "-> out"}, "path-unresolved", "too many levels"},
		"beneath a file":   {with("write: out/a"), tree{"ws/out": ""}, "path-unresolved", "not a directory"},
		"holds protected":  {with("write: .", tree{"ws/.claude/a": ""}), with("write: .claude/a"), protected, `".claude"`},
		"not there yet":    {with("write: a/.gitx/hooks"), with("write: a/.GIT/hooks"), protected, `"a/.GIT"`},
		"link to control":  {with("write: out", tree{"ws/out": "-> src"}), tree{"ws/out": "-> .git/hooks"}, protected, `".git"`},
		"control's target": {with("write: conf/a", tree{"ws/conf/a": ""}), tree{"ws/.claude": "-> conf"}, protected, `"conf"`},
		"the manifest":     {with("write: other.yaml"), with("write: agentflow.yaml"), protected, ""},
		"the policy":       {with("write: p.yaml", tree{"ws/p.yaml": "env: TZ"}), with("write: p.yaml\npolicy: p.yaml"), protected, ""},
		"hidden":           {with("write: .", secret), with("write: [.env, .aws/new]"), protected + " " + protected, "hidden"},
		"own pattern":      {with("write: src/a", src), with("write: src/a\nhide: src/"), protected, "hidden"},
		"read-only role":   {with("write: .git\nrole: reviewer"), with("write: .git"), protected, ""},
		"scratch on write": {with("write: src\nscratch: src/gen", src), with("write: src/gen\nscratch: src"), "scratch-covers-write", ""},
		"read missing":     {with("read: src", src), with("read: lib"), "read-missing", ""},
		"read hidden":      {with("read: link", src, secret, tree{"ws/link": "-> src"}), tree{"ws/link": "-> .env"}, protected, "hidden"},
		"read private":     {with("read: /usr/bin"), with("read: [/, /dev/null]"), protected + " " + protected, "private folder"},
	})
}

func TestReadFlagRefusesPipesAndOwnFolders(t *testing.T) {
	root := world(t, with("", tree{"file": "", "home/.config/agentflow/trust/": ""}))
	treetest.Must(t, syscall.Mkfifo(root+"/pipe", 0o600))
	for path, text := range map[string]string{"../pipe": "pipe or device", "~/.config/agentflow/trust": "own folders"} {
		wantCodes(t, Check(t.Context(), Request{Read: []string{"../file", path}}), "grant-protected", text)
	}
}

func TestFlagsMeanWhatTheShellMeans(t *testing.T) {
	root := world(t, with("", tree{"ws/sub/~/a": "", "ws/~/a": "", "ws/link": "-> deep/er", "ws/deep/er/": "", "home/secret": ""}))
	j := plan(t, Request{Dir: "sub", Write: []string{"a", "../~", "../link/../b"}, Read: []string{"../~"}}, nil)
	if want := []string{"deep/b", "sub/a", "~"}; !slices.Equal(j.Place.Write, want) {
		t.Errorf("got %q, want %q", j.Place.Write, want)
	}
	wantVisible(t, j, j.Place, root, "ws/sub/../~/a", "home/secret")
}

func TestAManifestNamedThroughALinkIsProtected(t *testing.T) {
	root := world(t, tree{"ws/job.yaml": "command: sh\nwrite: .", "link": "-> ws"})
	j := plan(t, Request{Manifest: root + "/link/job.yaml"}, nil)
	if j.Place.Writable("job.yaml") || !j.Place.Writable("other.yaml") {
		t.Errorf("protected: %q", j.Place.Protected)
	}
}

func TestTheWorkerMeetsTheBoundary(t *testing.T) {
	root := world(t, with("write: .\nscratch: target/", tree{
		"ws/a": "", "ws/.env": "", "ws/.env.example": "", "ws/graph/db": "", "ws/node_modules/p/cacert.pem": "", "home/.netrc": "",
		"ws/.claude/settings.json": "{}", "ws/.claude/settings.local.json": "", "ws/vendor/lib/.git": "", "ws/vendor/lib/a": "",
	}))
	t.Setenv("BEADS_DIR", "graph")
	j := plan(t, Request{}, nil)
	wantVisible(t, j, j.Place, root, "ws/a ws/.env.example ws/node_modules/p/cacert.pem ws/.claude/settings.json",
		"ws/.env ws/graph/db ws/.claude/settings.local.json home/.netrc")
	got := run(t, j, j.Place, "mkdir -p target; for f in a vendor/lib/a target/a vendor/lib/.git agentflow.yaml .claude/new ../b; do (: >>$f) 2>/dev/null && echo $f; done")
	if _, err := os.Stat("target/a"); got != "a vendor/lib/a target/a" || err == nil {
		t.Errorf("the worker wrote %q, and of its scratch file is left: %v", got, err)
	}
}

func TestAWorktreeSeesNeitherTheCheckoutNorItsGitFolder(t *testing.T) {
	root := world(t, with("write: src", tree{"ws/src/a": "", "beside": ""}))
	testenv.Git(t, ".", "init", "-q")
	testenv.Git(t, ".", "add", ".")
	testenv.Git(t, ".", "commit", "-qm", "first")
	testenv.Git(t, ".", "worktree", "add", "-q", root+"/tree")
	tree{"ws/.env": ""}.Write(t, root)
	j := plan(t, Request{Read: []string{".."}}, nil)
	place, err := j.WorktreePlace(root+"/tree", nil)
	treetest.Must(t, err)
	wantVisible(t, j, place, root, "beside tree/src/a", "ws/.env ws/.git/config tree/.git")
	wantVisible(t, j, j.Place, root, "ws/src/a", "ws/.git/config")

	tree{"tree/src": "-> ../home"}.Write(t, root)
	_, err = j.WorktreePlace(root+"/tree", nil)
	wantCodes(t, finding.From(err), "grant-outside-workspace", "")
}

func TestHomeBeneathASystemFolderStaysPrivate(t *testing.T) {
	root := world(t, with("", tree{"usr/lib/a": "", "usr/home/me/secret": ""}))
	for home, shown := range map[string][2]string{"/home": {"usr/lib/a usr/home/me/secret"}, "/usr/home/me": {"usr/lib/a", "usr/home/me/secret"}} {
		t.Setenv("HOME", root+home)
		p := open(t, Request{})
		s := facts.LoadSettings(p.project, p.flags.Backend, "")
		s.Policy.System = append(s.Policy.System, root+"/usr")
		f := facts.Gather(t.Context(), s, p.flags, nil)
		j := f.Job()
		wantVisible(t, j, j.Place, root, shown[0], shown[1])
		if f.System.Shows(root+"/usr/home/me/secret") != (shown[1] == "") {
			t.Errorf("with HOME at %s, consent is asked for the wrong paths", home)
		}
	}
}

func TestOwns(t *testing.T) {
	world(t, with("write: [src, docs/a, docs/b]\nscratch: src/gen", tree{"ws/src/out": "-> ../ci", "ws/docs/a": ""}))
	for owns, want := range map[string]string{"src/x src/x/y": "src/x", "docs": "docs/a docs/b", ".": "docs/a docs/b src", "": ""} {
		if got := plan(t, Request{}, &Task{Owns: strings.Fields(owns)}).Place.Write; strings.Join(got, " ") != want {
			t.Errorf("owns %q: got %q, want %q", owns, got, want)
		}
	}
	for owns, code := range map[string]string{
		"ci": "owns-outside-write", "src2": "owns-outside-write", "src/out": "owns-outside-write", "/etc": "grant-outside-workspace",
		"src/.git": "grant-protected", "src/*.go": "path-unresolved", "src/\x00": "path-unresolved", "src/gen/a": "scratch-covers-write",
	} {
		wantCodes(t, refusal(t, &Task{Owns: []string{"src/x", owns}}), code, "the task's owns")
	}
}

func TestOwnsNeverWidensWrite(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	randomPaths := func() []string {
		list := make([]string, 1+r.IntN(3))
		for i := range list {
			names := []string{"a", "a", "b", "a.b", "-", "link", ".", ".."}
			list[i] = names[r.IntN(7)]
			for range r.IntN(3) {
				list[i] += "/" + names[r.IntN(8)]
			}
		}
		return list
	}
	root := world(t, tree{"ws/a/link": "-> ../b", "ws/link": "-> a/a", "ws/b/link": "-> ../.."})
	narrowed := 0
	for range 400 {
		write, owns := randomPaths(), randomPaths()
		p := open(t, Request{Command: []string{"sh"}, Write: write})
		whole, part := p.gather(context.Background(), nil).Job().Place, p.gather(context.Background(), &Task{Owns: owns}).Job().Place
		var owned []string
		for _, text := range owns {
			if rel, inside := fsutil.Rel(root+"/ws", paths.Resolve(root+"/ws", text).Real); inside {
				owned = append(owned, rel)
			}
		}
		for rel := range fsutil.Lineage(slices.Concat(whole.Write, part.Write, owned)) {
			if want := whole.Writable(rel) && fsutil.WithinAny(owned, rel); part.Writable(rel) != want {
				t.Fatalf("write %q and owns %q give %q, which is wrong at %q", write, owns, part.Write, rel)
			}
		}
		if len(part.Write) > 0 && !slices.Equal(part.Write, whole.Write) {
			narrowed++
		}
	}
	if narrowed < 40 {
		t.Errorf("only %d cases narrowed anything", narrowed)
	}
}

func BenchmarkGather(b *testing.B) {
	for _, n := range []int{1000, 8000} {
		b.Run(fmt.Sprint(n, " paths"), func(b *testing.B) {
			files, request, task := tree{}, Request{Command: []string{"sh"}}, &Task{}
			for i := range n {
				files[fmt.Sprint("d", i, "/.env")] = ""
				request.Write, task.Owns = append(request.Write, fmt.Sprint("d", i)), append(task.Owns, fmt.Sprint("d", i, "/a"))
			}
			request.Dir, request.Read = treetest.New(b, files), request.Write
			p, err := Open(request)
			treetest.Must(b, err)
			for b.Loop() {
				treetest.Must(b, p.gather(context.Background(), task).Check().Err())
			}
		})
	}
}

func TestChecksDoNotReadTheDisk(t *testing.T) {
	root := world(t, with("write: Src", tree{"ws/src/a": ""}))
	f := open(t, Request{}).gather(t.Context(), &Task{Owns: []string{"src/a src/a"}})
	before := f.Check()
	if !finding.Has(before.Err(), finding.PathUnresolved) {
		t.Fatalf("no typo was found: %v", before)
	}
	treetest.Must(t, os.RemoveAll(root+"/ws/src"))
	if after := f.Check(); !slices.Equal(before, after) {
		t.Errorf("the findings followed the disk, from\n%v\nto\n%v", before, after)
	}
}
