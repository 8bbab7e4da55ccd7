package sandbox

import (
	"bytes"
	"context"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
)

// modes are the other programs that the test binary can be, by first argument.
var modes = map[string]func(args []string){"act": actOnce}

var testRuntime = flag.String("runtime", "", "test the oci back end, with this runtime")

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && modes[os.Args[1]] != nil {
		modes[os.Args[1]](os.Args[2:])
		os.Exit(0)
	}
	testenv.Main(m)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// tree makes files in a new folder. A name ending in "/" is a folder, and
// content starting with "->" a link.
func tree(t *testing.T, files map[string]string) string {
	root := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "t"))))
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	for name, content := range files {
		p := filepath.Join(root, name)
		check(os.MkdirAll(filepath.Dir(p), 0o755))
		if target, link := strings.CutPrefix(content, "->"); link {
			check(os.Symlink(target, p))
		} else if strings.HasSuffix(name, "/") {
			check(os.MkdirAll(p, 0o755))
		} else {
			check(os.WriteFile(p, []byte(content), 0o755))
		}
	}
	return root
}

// specFor adds what a shell needs to rules, whose paths are relative to root.
func specFor(t *testing.T, root string, rules ...Rule) Spec {
	spec := Spec{Backend: Native(), Dir: root + "/ws", Private: tree(t, nil) + "/box", Processes: 500}
	if *testRuntime != "" {
		spec.Backend, spec.Runtime = OCI, *testRuntime
	}
	for _, p := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/System/Library", "/System/Volumes/Preboot", "/private/var/select"} {
		spec.Rules = append(spec.Rules, Rule{Path: p, Access: Read})
	}
	for _, rule := range append([]Rule{{Path: "ws", Access: Read}}, rules...) {
		rule.Path = filepath.Join(root, rule.Path)
		spec.Rules = append(spec.Rules, rule)
	}
	return spec
}

func openBox(t *testing.T, spec Spec) *Box {
	t.Helper()
	box, proof, err := Open(context.Background(), spec)
	if err != nil || proof.Verdict != "blocked" {
		t.Fatalf("Open: %+v, %v", proof, err)
	}
	closeLater(t, box)
	return box
}

func closeLater(t *testing.T, box *Box) { t.Cleanup(func() { _, _ = box.Close() }) }

var testEnv = []string{"PATH=/usr/bin:/bin"}

// start runs a command, and returns its output as a stream.
func start(t *testing.T, box *Box, c Command) (*Process, *os.File) {
	t.Helper()
	in, feed := pipe()
	out, drain := pipe()
	defer in.Close()
	defer drain.Close()
	t.Cleanup(func() { _, _ = out.Close(), feed.Close() })
	c.Env, c.Stdin, c.Stdout, c.Stderr = append(c.Env, testEnv...), in, drain, drain
	if c.Limit == 0 {
		c.Limit = time.Minute
	}
	p, err := box.Start(c)
	if err != nil {
		t.Fatalf("start %q: %v", c.Argv, err)
	}
	return p, out
}

func pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	check(err)
	return r, w
}

func runIn(t *testing.T, box *Box, argv ...string) (string, Exit) {
	t.Helper()
	p, out := start(t, box, Command{Argv: argv})
	var text bytes.Buffer
	copied := make(chan struct{})
	go func() { _, _ = io.Copy(&text, out); close(copied) }()
	<-p.Done()
	exit, err := p.Stop()
	if err != nil {
		t.Fatalf("stop %q: %v", argv, err)
	}
	<-copied
	return strings.TrimSpace(text.String()), exit
}

// shell runs a script that must succeed.
func shell(t *testing.T, box *Box, script string) string {
	t.Helper()
	out, exit := runIn(t, box, "sh", "-ec", script)
	if exit.Status != 0 {
		t.Fatalf("%s: status %d: %s", script, exit.Status, out)
	}
	return out
}

func content(p string) string {
	data, err := os.ReadFile(p)
	if err != nil {
		return "<none>"
	}
	return strings.TrimSpace(string(data))
}

func names(dir string) string {
	var list []string
	for _, d := range must(os.ReadDir(dir)) {
		list = append(list, d.Name())
	}
	return strings.Join(list, " ")
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
