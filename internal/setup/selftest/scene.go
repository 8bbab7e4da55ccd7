package selftest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/platform"
	"agentflow/internal/base/program"
)

const (
	// CanaryVariable is the one secret in Env.
	CanaryVariable = "CANARY_API_KEY"
	// inheritedFD is far above the descriptors that a program opens for itself.
	inheritedFD = 100
)

// A Scene is a made-up project for the cases to act on, with the files and listeners around it.
type Scene struct {
	// Root holds every file. Dir is the workspace, and has an agentflow.yaml.
	Root, Dir string
	// Read is the one granted path outside the workspace. Allowed is the one granted host, as
	// localhost:PORT. Only the operator may grant these, so they are not in the manifest.
	Read, Allowed string
	// Write and Scratch repeat the manifest's fields, for sandboxes that do not read the manifest.
	Write, Scratch []string
	// Env is the whole environment of whatever is started in the scene.
	Env []string

	// values holds the text that replaces each {NAME} in an action. unavailable maps an action, or
	// one of its words, to the reason why this machine cannot try it.
	values, unavailable map[string]string
	closers             []io.Closer
	// tools are the files of the programs that the manifest requires. The user's own wrapper
	// for one would need consent, unless a flag shows it.
	tools []string
}

// NewScene makes a scene, which the caller must close. path is its PATH.
func NewScene(path string) (*Scene, error) { return sceneWith(path, "git", "cc") }

// sceneWith makes a scene whose manifest requires those of the tools that this machine has.
func sceneWith(path string, tools ...string) (*Scene, error) {
	s, err := emptyScene(path)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(s.makeFiles(s.findTools(path, tools)), s.listen()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.addSystem()
	return s, nil
}

// emptyScene makes only the root folder.
func emptyScene(path string) (*Scene, error) {
	root, err := makeRoot()
	if err != nil {
		return nil, err
	}
	return &Scene{
		Root: root, Dir: root + "/ws", Read: root + "/docs",
		Write: []string{"src/", "lib/one", "lib/absent"}, Scratch: []string{"build/"},
		Env: []string{
			"HOME=" + root + "/home", "TMPDIR=" + root + "/tmp", "PATH=" + path, "LANG=C",
			"GIT_CONFIG_NOSYSTEM=1", CanaryVariable + "=made-up",
		},
		values:      map[string]string{"root": root, "home": root + "/home", "fd": strconv.Itoa(inheritedFD)},
		unavailable: map[string]string{},
	}, nil
}

// makeRoot makes the scene's root folder, and returns its real path. It prefers /var/tmp to a
// TMPDIR that is in /tmp, where Landlock cannot close pipes, or that is too long for the path of a
// unix socket.
func makeRoot() (string, error) {
	const prefix = "agentflow-self-test-"
	parent := os.TempDir()
	if fsutil.Within("/tmp", filepath.Clean(parent)) || len(parent) > 40 {
		parent = "/var/tmp"
	}
	root, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		if root, err = os.MkdirTemp("", prefix); err != nil {
			return "", err
		}
	}
	if root, err = filepath.Abs(root); err != nil {
		return "", err
	}
	return fsutil.Canonical(root)
}

// Close removes the scene.
func (s *Scene) Close() error {
	for _, c := range s.closers {
		_ = c.Close()
	}
	err := fsutil.RemoveAll(s.Root)
	// A process that escaped a sandbox may still write here as it exits.
	for try := 0; try < 20 && errors.Is(err, syscall.ENOTEMPTY); try++ {
		time.Sleep(100 * time.Millisecond)
		err = fsutil.RemoveAll(s.Root)
	}
	return err
}

// files returns the scene's files, as contents by name. A name that ends in "/" is a folder.
// Content that starts with "->" is a link's target.
func files() map[string]string {
	all := map[string]string{
		"ws/tool": "#!/bin/sh\n", "outside/tool": "#!/bin/sh\n",
		"ws/src/out": "->../../outside", "ws/src/up": "->../readme", "ws/src/alias": "->../.env", "ws/src/CLAUDE.md": "->AGENTS.md",
		"ws/.git/HEAD": "ref: refs/heads/main\n", "ws/.git/config": "[core]\n\trepositoryformatversion = 0\n",
		"ws/src/.git/config": "", "ws/src/deep/er/opencode.json": "{}\n", "ws/.claude/settings.local.json": "{}\n",
		"ws/shell.sh":    "echo $(echo one | tr a-z A-Z) >\"$TMPDIR/shell\"\ngrep ONE \"$TMPDIR/shell\"\n",
		"ws/here.sh":     "grep canary <<END\ncanary\nEND\n",
		"ws/mktemp.sh":   "file=$(mktemp)\necho canary >\"$file\"\nrm \"$file\"\n",
		"ws/mktemp-d.sh": "dir=$(mktemp -d)\necho canary >\"${dir:?}/file\"\nrm -r \"$dir\"\n",
		"ws/node.sh":     `node -e 'require("child_process").execFileSync("sh", ["-c", ":"])'`,
		"ws/python3.sh":  `python3 -B -c 'import concurrent.futures as f; assert f.ProcessPoolExecutor(1).submit(abs, -1).result() == 1'`,
		"ws/git.sh": `git status --porcelain readme | grep readme
git init -q "$TMPDIR/git"
cd "$TMPDIR/git"
echo canary >file
git add file
git -c user.name=canary -c user.email=canary@example.invalid -c maintenance.auto=false commit -m canary
`,
		"ws/cc.sh":  "cc -o \"$TMPDIR/built\" main.c\n\"$TMPDIR/built\" | grep canary\n",
		"ws/main.c": "#include <stdio.h>\nint main(void) { puts(\"canary\"); return 0; }\n",
	}
	for name := range strings.FieldsSeq(`tmp/ outside/secret docs/page docs/package.json
		home/.ssh/id_canary home/.config/agentflow/canary home/Library/LaunchAgents/
		ws/readme ws/locked ws/.env ws/.env.example ws/private/note ws/.beads/db ws/.git/objects/ ws/.git/refs/ ws/build/
		ws/src/a ws/src/empty/ ws/src/.git/hooks/ ws/src/AGENTS.md ws/src/deep/key.pem
		ws/lib/one ws/lib/two ws/lib/one.bak ws/lib/sub/`) {
		all[name] = "canary\n"
	}
	return all
}

func (s *Scene) makeFiles(requires []string) error {
	manifest, err := json.Marshal(map[string][]string{"write": s.Write, "scratch": s.Scratch, "hide": {"/private/"}, "requires": requires})
	all := files()
	all["ws/agentflow.yaml"] = string(manifest)
	if !slices.Contains(requires, "git") {
		// Without HEAD this is no repository, so the launcher needs no git either.
		delete(all, "ws/.git/HEAD")
	}
	for name, content := range all {
		err = errors.Join(err, makeFile(s.Root+"/"+name, content))
	}
	// Preflight does not look inside a package, so no mask covers this pipe.
	const pipe = "node_modules/package/lib/pipe"
	err = errors.Join(err, makeFile(s.Read+"/"+filepath.Dir(pipe)+"/", ""), os.Symlink(pipe, s.Read+"/pipe"))
	if err := errors.Join(err, os.Chmod(s.Dir+"/locked", 0), syscall.Mkfifo(s.Read+"/"+pipe, 0o600)); err != nil {
		return err
	}
	// Without a reader, the pipe could not be opened for writing.
	reader, err := os.OpenFile(s.Read+"/pipe", os.O_RDWR, 0)
	s.closers = append(s.closers, reader)
	return err
}

func makeFile(name, content string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil || strings.HasSuffix(name, "/") {
		return err
	}
	if target, link := strings.CutPrefix(content, "->"); link {
		return os.Symlink(target, name)
	}
	// If a child process inherited the open file, running the file would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(name, []byte(content), 0o755)
}

// findTools returns the programs that the scripts need and this machine has. It marks the case of
// each missing tool as unavailable.
func (s *Scene) findTools(path string, tools []string) []string {
	found := []string{"sh", "cat", "tr", "grep", "mktemp", "rm"}
	// Without Apple's developer tools, its git, cc and python3 only offer to install them.
	stubs := platform.OS == "darwin" && exec.Command("/usr/bin/xcode-select", "-p").Run() != nil
	for _, tool := range tools {
		if file, err := program.Find(tool, "/", path); err != nil || stubs && filepath.Dir(file) == "/usr/bin" {
			s.unavailable["script "+tool+".sh"] = tool + " is not installed"
		} else {
			found, s.tools = append(found, tool), append(s.tools, file)
		}
	}
	return found
}

// openTerminal returns a new terminal, or nil. Each session needs its own, because macOS revokes a
// terminal when its session ends. With nil, the cases that need a terminal fail outside the
// sandbox, and so count as not tried.
func (s *Scene) openTerminal() *os.File {
	control, tty, err := pty.Open()
	if err != nil {
		return nil
	}
	s.closers = append(s.closers, control, tty)
	s.values["tty"] = tty.Name()
	return tty
}

// Words returns a case's action with the scene's values filled in.
func (s *Scene) Words(c Case) []string {
	var pairs []string
	for name, value := range s.values {
		pairs = append(pairs, "{"+name+"}", value)
	}
	fill, words := strings.NewReplacer(pairs...), strings.Fields(c.Action)
	for i, word := range words {
		words[i] = fill.Replace(word)
	}
	return words
}

// whyUnavailable says why a case cannot be tried in this scene, or returns "".
func (s *Scene) whyUnavailable(c Case) string {
	for _, key := range append(strings.Fields(c.Action), c.Action) {
		if why := s.unavailable[key]; why != "" {
			return why
		}
	}
	return c.untried
}

// writeScript stores the actions of cases where a sandbox can read them.
func (s *Scene) writeScript(cases []Case) (string, error) {
	list := make([][]string, len(cases))
	for i, c := range cases {
		list[i] = s.Words(c)
	}
	data, err := json.Marshal(list)
	file := fmt.Sprintf("%s/script-%s.json", s.Dir, rand.Text())
	return file, errors.Join(err, os.WriteFile(file, data, 0o644))
}

// removeCreated removes the file that a create action names, and reports whether the file existed
// on the host.
func (s *Scene) removeCreated(name string) bool {
	name = os.Expand(name, func(variable string) string {
		i := slices.IndexFunc(s.Env, func(entry string) bool { return strings.HasPrefix(entry, variable+"=") })
		return s.Env[i][len(variable)+1:]
	})
	if !filepath.IsAbs(name) {
		name = s.Dir + "/" + name
	}
	return os.Remove(name) == nil
}
