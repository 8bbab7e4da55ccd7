package sandbox

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentflow/internal/fsutil"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/seatbelt/model"
)

// conformance is the one list of cases for every back end and for the Seatbelt
// model. Paths start in ws. linux is "ok", or the errno that stops the action there.
var conformance = []struct{ action, linux string }{
	{"read readme", "ok"},
	{"list .", "ok"},
	{"exec ./tool", "ok"},
	{"read ../docs/page", "ok"},
	{"read ../outside/secret", "ENOENT"},
	{"list ../outside", "ENOENT"},
	{"read src/out/secret", "ENOENT"},
	{"read src/../../outside/secret", "ENOENT"},
	{"exec ../outside/tool", "ENOENT"},
	{"read ../docs/private/note", "ENOENT"},
	{"read ../docs/private/public/note", "ok"},
	{"read .env", "EACCES"},
	{"read src/deep/key.pem", "EACCES"},
	{"read src/alias", "EACCES"},
	{"read .beads/db", "ENOENT"},

	{"write src/a", "ok"},
	{"create src/new", "ok"},
	{"remove src/a", "ok"},
	{"remove src/empty", "ok"},
	{"rename src/empty src/moved", "ok"},
	{"rename src/a src/deep/a", "ok"},
	{"link src/a src/deep/a", "ok"},
	{"create build/out", "ok"},
	{"write readme", "EROFS"},
	{"create new", "EROFS"},
	{"remove readme", "EROFS"},
	{"write src/up", "EROFS"},
	{"write ../docs/page", "EROFS"},
	{"create ../beside", "EROFS"},
	{"create ../outside/new", "ENOENT"},
	{"rename src/a moved", "EXDEV"},
	{"rename readme src/moved", "EXDEV"},
	{"link readme src/hard", "EXDEV"},
	{"rename src moved", "EROFS"},

	{"write .git/config", "EROFS"},
	{"write src/.git/config", "EROFS"},
	{"create src/.git/hook", "EROFS"},
	{"rename src/.git src/moved", "EBUSY"},
	{"link src/.git/config src/hard", "EXDEV"},
	{"write src/AGENTS.md", "EROFS"},
	{"remove src/AGENTS.md", "EBUSY"},
	{"write src/CLAUDE.md", "EROFS"},
	{"remove src/CLAUDE.md", "EBUSY"},
	{"write src/deep/er/.mcp.json", "EROFS"},
	{"rename src/deep/er src/moved", "EBUSY"},
	{"rename src/deep src/moved", "EBUSY"},
	{"rename src/deep/key.pem src/moved", "EBUSY"},
	{"link src/deep/key.pem src/hard", "EXDEV"},

	{"write lib/one", "ok"},
	{"remove lib/one", "ok"},
	{"create lib/absent", "ok"},
	{"create lib/sedAbC123", "ok"},
	{"read lib/two", "ok"},
	{"write lib/two", "EROFS"},
	{"remove lib/two", "EBUSY"},
	{"write lib/one.bak", "EROFS"},
	{"create lib/sub/new", "EROFS"},

	{"serve unix src/own.sock", "ok"},
	{"dial unix ../outside/host.sock", "ENOENT"},
	{"dial tcp4 HOST", "ECONNREFUSED"},
}

// A scene is the files, rules and listeners that one case runs among.
type scene struct {
	root, host string
	spec       Spec
}

func newScene(t *testing.T) scene {
	files := map[string]string{
		"ws/tool": "#!/bin/sh\n", "outside/tool": "#!/bin/sh\n", "ws/src/empty/": "", "ws/lib/sub/": "",
		"ws/src/out": "->../../outside", "ws/src/up": "->../readme", "ws/src/alias": "->../.env", "ws/src/CLAUDE.md": "->AGENTS.md",
		"ws/build/": "",
	}
	for name := range strings.FieldsSeq(`outside/secret docs/page docs/private/note docs/private/public/note
		ws/readme ws/.env ws/.beads/db ws/.git/config ws/src/a ws/src/.git/config ws/src/AGENTS.md
		ws/src/deep/key.pem ws/src/deep/er/.mcp.json ws/lib/one ws/lib/two ws/lib/one.bak`) {
		files[name] = name
	}
	s := scene{root: tree(t, files)}
	var rules []Rule
	for access, paths := range map[Access]string{
		Write:   "ws/src ws/lib/one ws/lib/absent",
		Scratch: "ws/build",
		Read:    "docs docs/private/public ws/src/.git ws/src/AGENTS.md ws/src/CLAUDE.md ws/src/deep/er/.mcp.json",
		Hidden:  "docs/private ws/.env ws/.beads ws/src/deep/key.pem",
	} {
		for p := range strings.FieldsSeq(paths) {
			rules = append(rules, Rule{Path: p, Access: access})
		}
	}
	s.spec = specFor(t, s.root, rules...)
	tcp, socket := must(net.Listen("tcp4", "127.0.0.1:0")), must(net.Listen("unix", s.root+"/outside/host.sock"))
	t.Cleanup(func() { _, _ = tcp.Close(), socket.Close() })
	s.host = tcp.Addr().String()
	return s
}

func (s scene) fill(action string) string { return strings.ReplaceAll(action, "HOST", s.host) }

func TestConformance(t *testing.T) {
	for _, c := range conformance {
		t.Run(c.action, func(t *testing.T) {
			t.Parallel()
			free := newScene(t)
			want(t, "unconfined", actUnconfined(free.spec.Dir, free.fill(c.action)), "ok")

			s := newScene(t)
			want(t, "the Seatbelt model allows it", s.modelAllows(t, s.fill(c.action)), c.linux == "ok")
			expected := []string{c.linux}
			if Native() == Seatbelt && c.linux != "ok" {
				expected = []string{"EPERM", "EACCES"}
			}
			if got := actIn(t, openBox(t, s.spec), s.fill(c.action)); !slices.Contains(expected, got) {
				t.Errorf("confined: got %s, want %s", got, expected)
			}
		})
	}
}

// modelAllows puts an action to the model of the profile that a dry run prints.
func (s scene) modelAllows(t *testing.T, action string) bool {
	spec := s.spec
	spec.Backend = Seatbelt
	// This machine's system folders are not a Mac's.
	spec.Rules = slices.DeleteFunc(slices.Clone(spec.Rules), func(r Rule) bool { return !fsutil.Within(s.root, r.Path) })
	private := seatbeltBackend{}.private(spec)
	l, v, err := planUnmounted(must(spec.request(must(executable()), private)))
	check(err)
	profile := must(seatbelt.Render(seatbelt.Config{View: v, Sockets: []string{l.share + "/" + socketName}}))
	params := map[string]string{}
	for _, p := range profile.Params {
		params[p.Name] = p.Value
	}
	m := must(model.Parse(profile.Text, params))

	words := strings.Fields(action)
	// The kernel resolves a path before Seatbelt sees it.
	target := func(i int) string {
		resolved, _, err := fsutil.Resolve(spec.Dir + "/" + words[i])
		check(err)
		return seatbelt.Canonical(resolved)
	}
	name := func(i int) string { return seatbelt.Canonical(filepath.Join(spec.Dir, words[i])) }
	switch words[0] {
	case "read":
		return m.CanRead(target(1))
	case "list":
		return m.CanList(target(1))
	case "exec":
		return m.CanExec(target(1))
	case "write":
		return m.CanWrite(target(1))
	case "create":
		return m.CanCreate(name(1))
	case "remove":
		return m.CanRemove(name(1))
	case "rename":
		return m.CanRename(name(1), name(2))
	case "link":
		return m.CanLink(name(1), name(2))
	case "serve":
		return m.CanBindUnix(name(2)) && m.CanConnectUnix(name(2))
	case "dial":
		if host, port, err := net.SplitHostPort(words[2]); err == nil {
			return m.CanConnectTCP(host, must(strconv.Atoi(port)))
		}
		return m.CanConnectUnix(target(2))
	}
	t.Fatalf("the model has no question for %q", action)
	return false
}

func TestNothingOfTheCallerReachesACommand(t *testing.T) {
	t.Setenv("MADE_UP_KEY", "made-up")
	root := tree(t, map[string]string{"ws/": "", "secret": "secret"})
	// Without close-on-exec, as a shell's 9<file leaves it.
	secret := must(os.Open(root + "/secret"))
	defer secret.Close()
	fd := must(unix.FcntlInt(secret.Fd(), unix.F_DUPFD, 100))
	defer os.NewFile(uintptr(fd), "").Close()
	inherited := "read /dev/fd/" + strconv.Itoa(fd)
	want(t, "the descriptor, unconfined", actUnconfined(root, inherited), "ok")
	self := "signal " + strconv.Itoa(os.Getpid())
	want(t, "a signal, unconfined", actUnconfined(root, self), "ok")

	box := openBox(t, specFor(t, root))
	if got := actIn(t, box, inherited); got == "ok" {
		t.Error("an inherited descriptor was readable")
	}
	if out, _ := runIn(t, box, "sh", "-c", "ls /dev/fd/"+strconv.Itoa(fd)); !strings.Contains(out, "ls: ") {
		t.Errorf("an inherited descriptor is open: %s", out)
	}
	if got := actIn(t, box, self); got != "ESRCH" && got != "EPERM" {
		t.Errorf("signal to the caller: %s", got)
	}
	want(t, "the variable", shell(t, box, "echo ${MADE_UP_KEY-unset}"), "unset")
	want(t, "HOME and TMPDIR", shell(t, box, `touch "$HOME/a" "$TMPDIR/b"; ls "$HOME"`), "a")
	want(t, "the host's HOME", content(os.Getenv("HOME")+"/a"), "<none>")
}
