package launcher_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

// describeFolder prints all that a check could learn of its folder: kinds, modes, links, contents,
// the order of the times, and whether Git finds a change.
const describeFolder = `echo BEGIN
find . -mindepth 1 -name .git -prune -o -type d -printf '%p/ %m\n' -o -printf '%p %y %m %n %l\n' | LC_ALL=C sort
find . -name .git -prune -o -type f -print | LC_ALL=C sort | xargs -d '\n' cksum
find . -name .git -prune -o -name sub -prune -o ! -type d -printf '%p\t%T@\n' | LC_ALL=C sort | cut -f2 | sort -c -n 2>/dev/null || echo times out of order
find . -name .git -prune -o -type f \( -mmin +60 -o -mmin -0 \) -printf '%p has an odd time\n'
git status --porcelain --ignore-submodules .
echo END
`

// An edit is a worker's script, with a check that passes in the folder which that script leaves.
type edit struct {
	script, check string
	// inPlace is set if the edit is also tried in place, where the files stay as the worker left them.
	inPlace bool
}

var edits = []edit{
	{"echo more >>src/plain", "grep -q more src/plain", true},
	{"mkdir -p src/new/deep; echo new >src/new/deep/file", "test -f src/new/deep/file", true},
	{"rm -f src/dir/only", "test ! -e src/dir/only", true},
	{"rm -f src/dir/only; mkdir -p src/dir", "test -d src/dir", true},
	{"rm -rf src/dir; echo file >src/dir; chmod 644 src/dir", "test -f src/dir", false},
	{"mkdir -p src/empty/inner", "test -d src/empty", true},
	{"echo x >src/api.gen", "test -f src/api.gen", true},
	{"mkdir -p src/out; echo x >src/out/a", "test -d src/out", true},
	{"echo x >src/mine.private", "test -f src/mine.private", true},
	{"echo late >>src/.gitignore; echo x >src/late", "test -f src/late", true},
	{"echo true >src/run.sh; chmod +x src/run.sh", "test -x src/run.sh", true},
	{"chmod -x src/tool.sh", "test ! -x src/tool.sh", true},
	{"chmod 600 src/plain", `test "$(stat -c %a src/plain)" = 600`, false},
	{"chmod 777 src/tool.sh", `test "$(stat -c %a src/tool.sh)" = 777`, false},
	{"echo x >src/group; chmod 654 src/group", "find src/group -perm -010 | grep -q .", false},
	{"chmod 700 src", `test "$(stat -c %a src)" = 700`, false},
	{"ln -f src/plain src/hard", "test src/plain -ef src/hard", false},
	{"ln -sfn plain src/soft", "test -L src/soft", true},
	{"rm src/link; echo file >src/link", "test ! -L src/link", true},
	{"rm -f src/pipe; mkfifo src/pipe", "test -p src/pipe", true},
	{"rm src/link src/note.txt; git checkout -q src/link src/note.txt", "test -s src/note.txt", false},
	{"echo upper >src/PLAIN", "grep -q upper src/PLAIN", true},
	{`printf 'a\r\n' >src/crlf.txt`, `test "$(wc -c <src/crlf.txt)" = 3`, false},
	{`printf 'a\n' >src/lf.txt`, `test "$(wc -c <src/lf.txt)" = 2`, false},
	{`printf 'a\n' >src/run.bat`, `test "$(wc -c <src/run.bat)" = 2`, false},
	{`echo 'note.txt text eol=crlf' >>src/.gitattributes`, `test "$(wc -c <src/note.txt)" = 5`, false},
	{`echo 'id.c ident' >>src/.gitattributes`, `grep -qF '$Id$' src/id.c`, false},
	{`echo '*.bat -text !eol' >>src/.gitattributes`, `test "$(wc -c <src/old.bat)" = 5`, false},
	{`echo 'wide working-tree-encoding=UTF-16' >>src/.gitattributes; printf '\376\377\0a' >src/wide`, `od -An -tx1 src/wide | grep -q '^ fe ff'`, false},
	{"touch -d 2001-01-01 src/note.txt", "test src/note.txt -ot src/id.c", false},
	{"touch -d tomorrow src/id.c", "test src/id.c -nt src/note.txt", false},
	// A clone never rebuilds z.made, which it writes after a.source.
	{"echo fixed >src/a.source", "make -s src/z.made; grep -q fixed src/z.made", false},
}

// gitSettings are scripts for the top of the user's checkout. $G is the user's own folder of Git settings.
var gitSettings = []string{
	"git config core.filemode false",
	"git config core.autocrlf true",
	"git config core.autocrlf input",
	"git config core.eol crlf",
	"git config core.symlinks false",
	"git config core.ignorecase true",
	"git config core.trustctime false; git config core.checkstat minimal",
	"git config -f $G/config core.autocrlf true",
	"git config -f $G/config core.symlinks false",
	"echo '*.txt text eol=crlf' >$G/attributes",
	"mkdir -p .git/info; echo '*.txt text eol=crlf' >>.git/info/attributes",
	"mkdir -p .git/info; echo '*.c ident' >>.git/info/attributes",
	"mkdir -p .git/info; echo '*.private' >>.git/info/exclude",
	sparseCheckout,
}

// sparseCheckout is the one setting that a worktree follows.
const sparseCheckout = "git sparse-checkout set --no-cone '/*' '!docs/'"

// personsEdits are scripts for a worktree that an attempt has left.
var personsEdits = []string{"true", "echo x >left.gen", "mkdir -p left/empty", "chmod 600 Makefile", "touch -d tomorrow Makefile", "mkdir -p docs; chmod 700 docs"}

func shellIn(t *testing.T, dir, script string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "G=" + os.Getenv("XDG_CONFIG_HOME") + "/git"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustShellIn(t *testing.T, dir, script string) string {
	t.Helper()
	out, err := shellIn(t, dir, script)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// A round is one random project, with the task's attempts.
type round struct {
	inPlace, subFolder, submodule, reviewed bool
	settings                                []string
	// earlier is the script of an attempt that fails, or "". person then edits its worktree.
	earlier, person, script, check string
}

func newRound(seed uint64) round {
	random := rand.New(rand.NewPCG(seed, 0))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	r := round{inPlace: oneIn(4), subFolder: oneIn(4), submodule: oneIn(6), reviewed: oneIn(4)}
	possible := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return r.inPlace && !e.inPlace })
	var scripts, checks []string
	for _, i := range random.Perm(len(possible))[:1+random.IntN(4)] {
		scripts, checks = append(scripts, possible[i].script), append(checks, possible[i].check)
	}
	if oneIn(3) {
		at := 1 + random.IntN(len(scripts))
		r.earlier, scripts = strings.Join(scripts[:at], "\n")+"\necho x >src/first; exit 1", scripts[at:]
		r.person = personsEdits[random.IntN(len(personsEdits))]
	}
	r.script, r.check = strings.Join(append(scripts, "echo x >src/work"), "\n"), checks[random.IntN(len(checks))]
	for _, setting := range gitSettings {
		if oneIn(5) && (!r.inPlace || strings.Contains(setting, "exclude")) {
			r.settings = append(r.settings, setting)
		}
	}
	return r
}

// newProject returns the round's project, and the top of its repository.
func (r round) newProject(t *testing.T) (p *project, top string) {
	testenv.Tool(t, "make")
	p = newProject(t, "")
	top = p.dir
	t.Setenv("XDG_CONFIG_HOME", filepath.Dir(top)+"/config")
	if r.subFolder {
		check(t, os.Remove(top+"/agentflow.yaml"))
		p.dir += "/app"
	}
	for name, content := range map[string]string{
		"agentflow.yaml": "write: src/\nchecks:\n- sh describe\n- " + strconv.Quote(r.check) + "\n", "describe": describeFolder,
		".gitignore": "*.gen\nout/\n", ".gitattributes": "*.bat text eol=crlf\n", "Makefile": "src/z.made: src/a.source\n\tcp $< $@\n",
		"docs/guide.txt": "guide\n", "src/plain": "plain\n", "src/note.txt": "note\n", "src/id.c": "$Id$\n", "src/old.bat": "old\r\n",
		"src/dir/only": "only\n", "src/tool.sh": "true\n", "src/a.source": "old\n", "src/z.made": "old\n",
	} {
		p.write(name, content)
	}
	mustShellIn(t, p.dir, "mkdir -p $G; chmod +x src/tool.sh; ln -s plain src/link")
	testenv.Git(t, top, "init", "-q", "-b", "main")
	if r.submodule {
		library := filepath.Dir(top) + "/library"
		writeFile(t, library+"/lib.txt", "library\n")
		(&project{t: t, dir: library}).inGit()
		p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "sub")
	}
	testenv.Git(t, top, "add", "-A")
	p.git("commit", "-q", "-m", "base")
	mustShellIn(t, top, strings.Join(r.settings, "\n"))
	return p, top
}

// play runs the round, and returns whether its task closed.
func (r round) play(t *testing.T) bool {
	p, top := r.newProject(t)
	p.with(first(), reviewOf("t-r", "t-1"))
	if r.earlier != "" {
		result := p.start(launch{Script: r.earlier, InPlace: r.inPlace}).ends(failed, "")
		if !r.inPlace {
			mustShellIn(t, result.Commit.Worktree+strings.TrimPrefix(p.dir, top), r.person)
		}
	}
	writer := p.start(launch{Script: r.script, InPlace: r.inPlace, Retry: true})
	writer.until("it ends", writer.over)
	if len(writer.result.Checks) == 0 {
		t.Fatalf("no check ran: %s", writer.result.Reason)
	}
	closed, branch := writer.result.State == launcher.Done, "agentflow/t-1"
	runs := []*running{writer}
	if closed && r.reviewed {
		runs = append(runs, p.start(review("t-r", approve)))
		runs[1].ends(done, "")
	}
	if r.inPlace {
		p.git("add", "-A")
		p.git("commit", "-q", "-m", "work")
		branch = "main"
	}
	clone := filepath.Dir(top) + "/clone"
	testenv.Git(t, top, "-c", "protocol.file.allow=always", "clone", "-q", "--recurse-submodules", "-b", branch, ".", clone)
	if !r.inPlace && slices.Contains(r.settings, sparseCheckout) {
		mustShellIn(t, clone, sparseCheckout)
	}
	clone += strings.TrimPrefix(p.dir, top)
	wanted := description(mustShellIn(t, clone, "sh describe"), r.inPlace)
	for _, run := range runs {
		if got := description(run.output(), r.inPlace); !maps.Equal(got, wanted) {
			t.Errorf("the checks saw %q, and a clone has %q\n%s", without(got, wanted), without(wanted, got), run.result.Reason)
		}
	}
	switch _, err := shellIn(t, clone, r.check); {
	case closed && err != nil:
		t.Error("the task closed, and its check fails on a clone")
	case !closed && err == nil && !strings.Contains(r.check, " -nt ") && !strings.Contains(r.check, " -ot "):
		t.Errorf("the check passes on a clone, and the task did not close: %s", writer.result.Reason)
	}
	return closed
}

// description returns the lines that describeFolder printed. In place the files are not committed yet,
// and have the times at which the user and the worker wrote them.
func description(output string, inPlace bool) map[string]bool {
	_, output, _ = strings.Cut(output, "BEGIN\n")
	output, _, _ = strings.Cut(output, "END\n")
	lines := map[string]bool{}
	for line := range strings.SplitSeq(output, "\n") {
		if !inPlace || strings.Contains(line, "./") {
			lines[line] = true
		}
	}
	return lines
}

func without(a, b map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(line string) bool { return b[line] })
}

// playRounds compares what the checks see, and what they conclude, with a fresh clone.
func playRounds(t *testing.T, seeds []uint64) {
	closed := 0
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := newRound(seed)
			t.Logf("%+v", r)
			if r.play(t) {
				closed++
			}
		})
	}
	t.Logf("%d of %d tasks closed", closed, len(seeds))
	if closed == 0 || closed == len(seeds) {
		t.Error("the rounds must include tasks that close, and tasks that do not")
	}
}

func TestChecksAgreeWithAFreshClone(t *testing.T) {
	playRounds(t, []uint64{1, 2, 3, 4, 5, 6, 7, 8})
}

func TestChecksAgreeWithAFreshCloneAfterEveryEdit(t *testing.T) {
	for _, inPlace := range []bool{false, true} {
		r := round{inPlace: inPlace, reviewed: true, check: "test -x src/run.sh"}
		for _, e := range edits {
			if e.inPlace || !inPlace {
				r.script += e.script + "\n"
			}
		}
		if !inPlace {
			r.settings = gitSettings
		}
		want(t, "closed", r.play(t), true)
	}
}

// After each of these attempts, git status calls a file modified although the branch has its content.
func TestLineEndingsDoNotBlockTheNextAttempt(t *testing.T) {
	for setting, earlier := range map[string]string{
		"echo '*.txt text eol=crlf' >$G/attributes": `printf 'a\r\n' >src/crlf.txt`,
		"git config core.autocrlf input":            "echo 'note.txt text eol=crlf' >>src/.gitattributes; rm src/note.txt; git checkout -q src/note.txt",
	} {
		r := round{settings: []string{setting}, earlier: earlier + "; exit 1", person: "true", script: "echo x >src/work", check: "test -f src/work"}
		want(t, "closed", r.play(t), true)
	}
}
