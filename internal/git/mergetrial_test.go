package git

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

const nineLines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

// fork commits the pairs on a new branch, and goes back to main.
func (p *project) fork(name string, pairs ...string) string {
	p.git("switch", "--quiet", "--create", name)
	defer p.git("switch", "--quiet", "main")
	return p.commit(pairs...)
}

// try merges each of the commits into HEAD.
func (p *project) try(commits ...string) []MergeTrial {
	repo, err := Discover(p.top)
	check(p.t, err)
	g, err := repo.Runner(p.t.Context())
	check(p.t, err)
	var pairs [][2]string
	for _, id := range commits {
		pairs = append(pairs, [2]string{"HEAD", id})
	}
	return g.TryMerges(p.t.Context(), repo, pairs)
}

// contents describes every file and folder of the project, those of Git too.
func (p *project) contents() string {
	var b strings.Builder
	check(p.t, filepath.WalkDir(p.top, func(name string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(name)
		fmt.Fprintf(&b, "%s %x\n", name, sha256.Sum256(content))
		return err
	}))
	return b.String()
}

func TestMergeTrialsAgreeWithGitMerge(t *testing.T) {
	top, bottom := "0\n"+nineLines, nineLines+"10\n"
	for name, c := range map[string]struct {
		attributes, ours, theirs string
		conflicts                bool
	}{
		"other lines":               {"", top, bottom, false},
		"the same line":             {"", bottom, nineLines + "ten\n", true},
		"the same line, by union":   {"f merge=union", bottom, nineLines + "ten\n", false},
		"other lines, but binary":   {"f binary", top, bottom, true},
		"a driver nobody has set":   {"f merge=absent", top, bottom, false},
		"a file that became a link": {"", "-> elsewhere", bottom, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "d ü/f", nineLines, "d ü/.gitattributes", c.attributes)
			theirs := p.fork("side", "d ü/f", c.theirs)
			p.commit("d ü/f", c.ours)
			trial := p.try(theirs)[0]
			check(t, trial.Err)
			equal(t, trial.Tree == "", c.conflicts)
			p.git("-c", "alias.try=!git merge --no-edit side; true", "try")
			equal(t, fsutil.Exists(p.top+"/.git/MERGE_HEAD"), c.conflicts)
			if c.conflicts {
				equal(t, trial.Conflicts[0], "d ü/f")
			} else {
				equal(t, trial.Tree, p.git("rev-parse", "HEAD^{tree}"))
			}
		})
	}
}

func TestMergeTrialsRunNoProgramAndWriteNothing(t *testing.T) {
	p := newProject(t, "driven", nineLines, "filtered", nineLines, ".gitattributes", "driven merge=mine\nfiltered filter=mine\n")
	driven, filtered := p.fork("a", "driven", nineLines+"10\n"), p.fork("b", "filtered", nineLines+"10\n")
	p.commit("driven", "0\n"+nineLines, "filtered", "0\n"+nineLines)
	ran := t.TempDir()
	p.git("config", "merge.mine.driver", "touch "+ran+"/driver")
	p.git("config", "filter.mine.clean", "touch "+ran+"/filter; cat")
	p.git("config", "merge.renormalize", "true")
	before := p.contents()

	trials := p.try(driven, filtered)
	equal(t, fmt.Sprint(trials[0]), fmt.Sprint(MergeTrial{Conflicts: []string{"driven"}, Drivers: true, conflicted: trials[0].conflicted}))
	equal(t, trials[1].Tree != "", true)
	equal(t, fsutil.Exists(ran+"/driver") || fsutil.Exists(ran+"/filter"), false)
	equal(t, p.contents() == before, true)

	// Left to itself, git runs both programs and stores the result.
	objects := p.git("count-objects")
	p.git("merge-tree", "--write-tree", "HEAD", driven)
	p.git("merge-tree", "--write-tree", "HEAD", filtered)
	equal(t, fsutil.Exists(ran+"/driver") && fsutil.Exists(ran+"/filter"), true)
	equal(t, p.git("count-objects") != objects, true)
}

func TestOneFailedMergeTrialSpoilsNoOther(t *testing.T) {
	p := newProject(t, "f", nineLines)
	good, lost := p.fork("a", "g", "new"), p.fork("b", "f", nineLines+"10\n")
	unrelated := p.git("commit-tree", "-m", "root", "HEAD^{tree}")
	p.commit("f", "0\n"+nineLines)
	blob := p.git("rev-parse", lost+":f")
	check(t, os.Remove(p.top+"/.git/objects/"+blob[:2]+"/"+blob[2:]))
	for at, trial := range p.try(good, lost, good, unrelated, good) {
		if at%2 == 0 {
			equal(t, trial.Tree != "" && trial.Err == nil, true)
		} else {
			equal(t, trial.Tree, "")
			wantCode(t, trial.Err, finding.GitFailed)
		}
	}
}

func TestMergeTrialsNameTheGitThatTheyNeed(t *testing.T) {
	p := newProject(t, "f", "1")
	side := p.fork("side", "g", "1")
	check(t, p.try(side)[0].Err)
	t.Setenv("PATH", pathWithGit(t, `[ "$1" != merge-tree ] || { echo "usage: git merge-tree <base-tree> <branch1> <branch2>" >&2; exit 129; }`))
	err := p.try(side)[0].Err
	wantCode(t, err, finding.GitTooOld)
	equal(t, finding.From(err)[0].Next, "install Git 2.39 or newer")
}

func FuzzParseMergeOutput(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add("1\x00"+id+"\x00\x000\x00"+id+"\x00f\x00\x00", 2)
	f.Add("commit "+id+"\n\x00"+id+" "+id+" \nsubject\n\x00\n", 1)
	f.Add("0\x00"+id+"\x00f\x00\x001\x00f\x00CONFLICT (contents)\x00text\x00\x00", 1)
	f.Fuzz(func(t *testing.T, out string, count int) {
		messages, err := parseConflictMessages(out)
		equal(t, len(messages) > 0, err == nil)
		if trials, err := parseTrials(out, count); err == nil {
			equal(t, len(trials), count)
			for _, trial := range trials {
				equal(t, trial.Tree == "" || IsID(trial.Tree) && len(trial.Conflicts) == 0, true)
			}
		}
		commits, _ := parseIncoming(out, id)
		for key, c := range commits {
			equal(t, key == c.ID && IsID(c.ID) && IsID(c.Tree), true)
		}
	})
}
