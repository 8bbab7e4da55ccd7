package seatbelt

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/seatbelt/model"
	"agentflow/sandbox/internal/view"
)

func TestProtectedEntryBeneathWrite(t *testing.T) {
	const p = "/w/a/b/p"
	root := entry("/w", view.Write, view.Folder)
	attempts := func(m *model.Model) answers {
		return answers{
			"write":              m.CanWrite(p),
			"create":             m.CanCreate(p),
			"make a folder":      m.CanMakeFolder(p),
			"chmod":              m.Allows("file-write-mode", model.Target{Path: p}),
			"remove":             m.CanRemove(p),
			"rename away":        m.CanRename(p, "/w/x"),
			"rename over":        m.CanRename("/w/x", p),
			"link out":           m.CanLink(p, "/w/x"),
			"clone out":          m.CanClone(p, "/w/x"),
			"bind":               m.CanBindUnix(p),
			"connect":            m.CanConnectUnix(p),
			"move the parent":    m.CanRename("/w/a/b", "/w/x"),
			"move one above":     m.CanRename("/w/a", "/w/x"),
			"move a parent in":   m.CanRename("/w/x", "/w/a/b"),
			"link in its parent": m.Allows("file-write-create", model.Target{Path: "/w/a/b", Type: model.Special}),
		}
	}
	attempts(modelOf(t, root)).want(t, true)
	for _, kind := range []view.Kind{view.Missing, view.Folder, view.File, view.Link} {
		for _, access := range []view.Access{view.Read, view.Hidden} {
			m := modelOf(t, root, entry(p, access, kind))
			attempts(m).want(t, false)
			answers{"stat": m.CanStat(p), "create a sibling": m.CanCreate(p + "2")}.want(t, true)
			answers{"read": m.CanRead(p), "list": m.CanList(p), "run": m.CanExec(p)}.want(t, access == view.Read)
		}
	}
	attempts(modelOf(t, root, entry(p, view.Write, view.Link))).want(t, false)
}

func TestCloning(t *testing.T) {
	m := modelOf(t, entry("/r", view.Read, view.Folder), entry("/w", view.Write, view.Folder))
	answers{"from read": m.CanClone("/r/f", "/w/g"), "within write": m.CanClone("/w/f", "/w/g")}.want(t, true)
	answers{
		"from outside":   m.CanClone("/o/f", "/w/g"),
		"a whole folder": m.Allows("file-clone", model.Target{Path: "/r/d", Type: model.Folder}),
	}.want(t, false)
}

func TestSecretsDoNotHoldOrdinaryFolders(t *testing.T) {
	m := modelOf(t, entry("/w", view.Write, view.Folder), entry("/w/certs/a.pem", view.Hidden, view.File))
	for dir, free := range map[string]bool{"/w/empty": true, "/w/certs/empty": true, "/w/certs": false, "/w": false} {
		answers{
			"make " + dir:   m.CanMakeFolder(dir),
			"rename " + dir: m.CanRename(dir, "/w/other"),
			"remove " + dir: m.CanRemove(dir),
		}.want(t, free)
	}
}

func TestAncestorsShowOnlyMetadata(t *testing.T) {
	m := modelOf(t, entry("/Users/dev/app", view.Read, view.Folder), entry("/Users/dev/.ssh", view.Hidden, view.Folder))
	answers{"stat home": m.CanStat("/Users/dev"), "stat /Users": m.CanStat("/Users"), "follow /tmp": m.CanStat("/tmp")}.want(t, true)
	answers{"list home": m.CanList("/Users/dev"), "stat a sibling": m.CanStat("/Users/dev/.ssh")}.want(t, false)
}

func TestGrantForOneName(t *testing.T) {
	const p = "/w/src/main.go"
	for _, kind := range []view.Kind{view.File, view.Missing} {
		m := modelOf(t, entry("/w", view.Read, view.Folder), entry(p, view.Write, kind))
		answers{"create": m.CanCreate(p), "write": m.CanWrite(p), "replace": m.CanRemove(p)}.want(t, true)
		answers{"fill a folder": m.CanCreate(p + "/f"), "make the parent": m.CanMakeFolder("/w/src")}.want(t, kind == view.Missing)
		answers{
			"remove the parent":        m.CanRemove("/w/src"),
			"make the parent a file":   m.CanCreate("/w/src"),
			"make a temporary folder":  m.CanMakeFolder(p + ".tmp"),
			"make the entry above too": m.CanMakeFolder("/w"),
		}.want(t, false)
		for name, want := range map[string]bool{
			".!4242!main.go": true, "sedAb3xYz": true, "main.go.tmp": true, "main.go.tmp.42.1700000000": true,
			".main.go.swp": true, ".main.go.1f2e.tmp": true, "main.go~": true, "main.go.839201755": true, ".tmpAb3xYz": true,
			"other.go": false, "other.go.tmp": false, "main.go.md": false, "sed.go": false,
			"sedAb3xYz/f.tmp": false, "main.go.d/f.tmp": false,
		} {
			temp := "/w/src/" + name
			answers{"IsTemp " + name: IsTemp(p, temp), "write " + name: m.CanWrite(temp), "save from " + name: m.CanRename(temp, p)}.want(t, want)
		}
	}
}

func TestAnExistingSiblingKeepsItsAccess(t *testing.T) {
	entries := []view.Entry{entry("/w", view.Read, view.Folder), entry("/w/f", view.Write, view.File)}
	change := func(m *model.Model) answers {
		return answers{"write": m.CanWrite("/w/f.bak"), "remove": m.CanRemove("/w/f.bak"), "link": m.CanLink("/w/f.bak", "/w/f~")}
	}
	change(modelOf(t, entries...)).want(t, true)
	change(modelOf(t, append(entries, entry("/w/f.bak", view.Read, view.File))...)).want(t, false)
}

func TestProtectionOutranksAMissingParent(t *testing.T) {
	entries := []view.Entry{entry("/w", view.Read, view.Folder), entry("/w/d/out", view.Write, view.Missing)}
	answers{"alone": modelOf(t, entries...).CanMakeFolder("/w/d")}.want(t, true)
	entries = append(entries, entry("/w/d/.mcp.json", view.Read, view.Missing))
	answers{"above a protected name": modelOf(t, entries...).CanMakeFolder("/w/d")}.want(t, false)
}

func TestSourceCountsAsExisting(t *testing.T) {
	m := modelOf(t, view.Entry{Path: "/w/out", Access: view.Write, Source: "/store/x"})
	answers{"write inside": m.CanCreate("/w/out/f")}.want(t, true)
	answers{"remove": m.CanRemove("/w/out"), "stage": m.CanCreate("/w/out.tmp"), "read the source": m.CanRead("/store/x")}.want(t, false)
}

func TestNoGrantAdmitsConfigurationAsTemporary(t *testing.T) {
	for config := range strings.FieldsSeq(`.mcp.json .claude .claude.json CLAUDE.md CLAUDE.local.md AGENTS.md
		AGENTS.override.md GEMINI.md .aider.conf.yml .cursorrules .env.local .envrc .git .gitattributes
		agentflow.yaml agentflow.lock opencode.json settings.local.json copilot-instructions.md`) {
		for end := 1; end < len(config); end++ {
			for _, name := range []string{config[:end], config[1:end]} {
				if name == "" || name == "." {
					continue
				}
				if m := modelOf(t, entry("/w/"+name, view.Write, view.Missing)); m.CanCreate("/w/"+config) || m.CanMakeFolder("/w/"+config) {
					t.Errorf("a grant for %q admits %q", name, config)
				}
			}
		}
	}
}

// tree lists the paths down to four levels. One name extends the other, to
// catch rules that match by prefix.
func tree() []string {
	paths := []string{"/a", "/ab"}
	for i := 0; depth(paths[i]) < 4; i++ {
		paths = append(paths, paths[i]+"/a", paths[i]+"/ab")
	}
	return paths
}

// randomView returns a view that some file system could have produced.
func randomView(r *rand.Rand) view.View {
	var v view.View
	for _, p := range append([]string{"/"}, tree()...) {
		e := entry(p, view.Access(r.IntN(4)), view.Folder)
		if p != "/" && r.IntN(2) == 0 {
			e.Kind = view.Kind(r.IntN(4))
		}
		if outer, ok := v.Above(p); r.IntN(3) == 0 && (!ok || outer.Kind == view.Folder) {
			v = view.New(append(v, e))
		}
	}
	return v
}

// deepest finds the deciding entry without the renderer's or the view's help.
func deepest(v view.View, p string) (e view.Entry) {
	for _, c := range v {
		if fsutil.Within(c.Path, p) && len(c.Path) > len(e.Path) {
			e = c
		}
	}
	if e.Kind == view.Link && e.Access.Writable() {
		e.Access = view.Read
	}
	return e
}

func TestDeepestEntryDecides(t *testing.T) {
	for seed := range uint64(500) {
		v := randomView(rand.New(rand.NewPCG(seed, 1)))
		m := modelOf(t, v...)
		for _, p := range tree() {
			checkAccess(t, m, v, p)
		}
		for _, p := range v.Pinned() {
			answers{"remove pinned " + p: m.CanRemove(p)}.want(t, false)
		}
		if t.Failed() {
			t.Fatalf("seed %d: %+v", seed, v)
		}
	}
}

func checkAccess(t *testing.T, m *model.Model, v view.View, p string) {
	e := deepest(v, p)
	if e.Path != p && (e.Kind == view.File || e.Kind == view.Link) {
		return // no resolved path lies beneath a file or a link
	}
	holds := func(test func(view.Access) bool) bool {
		return slices.ContainsFunc(v, func(c view.Entry) bool {
			return c.Path != p && fsutil.Within(p, c.Path) && test(deepest(v, c.Path).Access)
		})
	}
	visible, writable := e.Access != view.Hidden, e.Access.Writable()
	pinned := e.Path == p && e.Kind == view.Folder || holds(func(a view.Access) bool { return !a.Writable() })
	listed := e.Path == p && deepest(v, path.Dir(p)).Access != view.Hidden
	onTheWay := holds(func(a view.Access) bool { return a != view.Hidden })

	answers{"read " + p: m.CanRead(p), "list " + p: m.CanList(p), "run " + p: m.CanExec(p)}.want(t, visible)
	answers{"stat " + p: m.CanStat(p)}.want(t, visible || listed || onTheWay)
	answers{"write " + p: m.CanWrite(p), "link " + p: m.Allows("file-link", model.Target{Path: p})}.want(t, writable)
	answers{"create " + p: m.CanCreate(p), "remove " + p: m.CanRemove(p)}.want(t, writable && !pinned)
	if e.Kind != view.File || !writable {
		answers{"connect " + p: m.CanConnectUnix(p)}.want(t, writable)
		answers{"bind " + p: m.CanBindUnix(p)}.want(t, writable && !pinned)
	}
}

func TestARemovableFolderComesBackOnlyAsAFolder(t *testing.T) {
	out := entry("/w/out", view.Write, view.Folder)
	answers{"remove unless marked": modelOf(t, entry("/w", view.Read, view.Folder), out).CanRemove("/w/out")}.want(t, false)
	out.Removable = true
	m := modelOf(t, entry("/w", view.Read, view.Folder), out)
	creates := func(kind model.Type) bool {
		return m.Allows("file-write-create", model.Target{Path: "/w/out", Type: kind})
	}
	answers{"remove": m.CanRemove("/w/out"), "make the folder": creates(model.Folder)}.want(t, true)
	answers{"make a file": creates(model.File)}.want(t, false)
	m = modelOf(t, entry("/w", view.Read, view.Folder), out, entry("/w/out/.env", view.Hidden, view.File))
	answers{"remove with a hidden file": m.CanRemove("/w/out")}.want(t, false)
}
