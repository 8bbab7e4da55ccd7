package review

import (
	"os"
	"strings"
	"testing"
	"unicode"

	"agentflow/assets/internal/capability"
	"agentflow/assets/internal/lockfile"
	"agentflow/internal/base/filetree"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type files = treetest.Tree

func subject(t *testing.T, dir string) *Input {
	t.Helper()
	tree, err := filetree.ReadCheckout(dir)
	treetest.Must(t, err)
	report := capability.Derive(tree, "", dir, true)
	return &Input{Name: "s", Path: dir, Kind: report.Kind, Digest: tree.Digest(), Tree: tree, Report: report, Outside: true}
}

func shown(t *testing.T, s *Input, full bool, want ...string) string {
	t.Helper()
	var b strings.Builder
	Of(s).Print(&b, full)
	rest := b.String()
	for _, text := range want {
		var found bool
		_, rest, found = strings.Cut(rest, text)
		if !found {
			t.Fatalf("%q is not next in:\n%.5000s", text, b.String())
		}
	}
	return b.String()
}

func TestNothingStaysHidden(t *testing.T) {
	s := subject(t, treetest.New(t, files{
		"SKILL.md":      "\ufeffa\u200bb\r\n\x1b[2J\rCapabilities\n\u202e \U000e0041 \U000e0100 \u3164 \u00a0 \xff\x00\n",
		"more\u200d.md": "fine ⚠\ufe0f\nx\ufe0f\n",
	}))
	out := shown(t, s, false, `1 | a\u200bb`+"\n", `2 | \x1b[2J\rCapabilities`, `\u202e \U000e0041 \U000e0100 \u3164 \u00a0 \xff\x00`,
		"Lines with hidden", "SKILL.md:1", "SKILL.md:2", "SKILL.md:3", `more\u200d.md:2 | x\ufe0f`)
	if strings.Contains(out, "fine") || strings.ContainsFunc(out, func(r rune) bool { return r > unicode.MaxASCII || r < ' ' && r != '\n' }) {
		t.Errorf("got %q", out)
	}
}

func TestWhatIsCutShortIsCounted(t *testing.T) {
	s := subject(t, treetest.New(t, files{"SKILL.md": strings.Repeat("x", 1<<20) + "END\n" + strings.Repeat("line\n", 300) + "LAST\n", "other.md": "OTHER"}))
	if out := shown(t, s, false, "more bytes; see them with --full", "[102 more lines", "not shown: 1;"); len(out) > 10_000 {
		t.Errorf("got %d bytes", len(out))
	}
	shown(t, s, true, "END", "LAST", "OTHER")
}

func TestAnUpdateShowsNewCapabilitiesAndThenOnlyTheDiff(t *testing.T) {
	const long = "UNCHANGED\n1\n2\n3\n4\n"
	dir := treetest.New(t, files{"SKILL.md": "---\nallowed-tools: Read Write\n---\n1\n2\n3\n4\n" + long, "gone": "", "mode": "", "ends": "a\n", "image": "\x00\x00\x00\x00"})
	before := subject(t, dir)
	last := &lockfile.Approval{Entry: lockfile.Entry{Digest: before.Digest}, Signature: "signed"}
	for _, c := range before.Report.Capabilities {
		last.Capabilities = append(last.Capabilities, c.Declaration())
	}
	files{"SKILL.md": "---\nallowed-tools: Read WebFetch\n---\n1\n2\n3\n4\n" + long, "ends": "a\r\n", "image": "\x00\x00\x00\x01", "link": "-> mode"}.Write(t, dir)
	treetest.Must(t, os.Remove(dir+"/gone"))
	treetest.Must(t, os.Chmod(dir+"/mode", 0o755))
	s := subject(t, dir)
	s.Last, s.Earlier = last, before.Tree
	out := shown(t, s, false, "New capabilities", "WebFetch  (SKILL.md:2)", "approved before", "Read", "are gone", "Write", "Changes since",
		"+allowed-tools: Read WebFetch", `+a\r`, "image: changed (binary)", "link: added, a link", "+mode", "mode: was a plain file, is now executable", "gone: removed")
	if strings.Contains(out, "UNCHANGED") {
		t.Errorf("got\n%s", out)
	}
	last.Signature = ""
	shown(t, s, false, "Changes since", "only pinned", "UNCHANGED")
	s.Earlier = nil
	shown(t, s, false, "neither the store nor Git", "UNCHANGED")
}

// update reviews the change from one tree to the same with more written over it.
func update(t *testing.T, was, more files) *Input {
	t.Helper()
	dir := treetest.New(t, was)
	before := subject(t, dir)
	more.Write(t, dir)
	s := subject(t, dir)
	s.Last, s.Earlier = &lockfile.Approval{Entry: lockfile.Entry{Digest: before.Digest}, Signature: "signed"}, before.Tree
	return s
}

func TestTextCannotPassForSomethingElse(t *testing.T) {
	const zeros = "\x00\x00\x00\x00\x00"
	s := update(t, files{"SKILL.md": "", "data": zeros}, files{
		"SKILL.md": "\xff\xfe\nAFTER A MARK\n", "a.js": "/*" + zeros + "*/ CODE()", "data": "NOW TEXT", "wide.ps1": "\xff\xfeW\x00I\x00D\x00E\x00",
	})
	if out := shown(t, s, false, "AFTER A MARK", "CODE()", "NOW TEXT", "WIDE"); strings.Count(out, "read as UTF-8") != 1 {
		t.Errorf("got\n%s", out)
	}
}

func TestDiffsThatAreLeftOutAreCounted(t *testing.T) {
	more := files{}
	for name := range strings.FieldsSeq("a b c d e f g h i j k") {
		more["node_modules/p/"+name] = "CODE"
	}
	s := update(t, files{"SKILL.md": ""}, more)
	shown(t, s, false, "the diffs of 11 files")
	shown(t, s, true, "+CODE")
}

func TestAKindFromTheLockFileIsMadeVisible(t *testing.T) {
	s := subject(t, treetest.New(t, files{"SKILL.md": ""}))
	s.Kind = "skill\u202e"
	shown(t, s, false, `(skill\u202e, `)
}

func TestAFirstReviewShowsTheScripts(t *testing.T) {
	s := subject(t, treetest.New(t, files{"SKILL.md": "Run it.\n", "run.sh": "#!/bin/sh\nSCRIPT\n", "notes.md": "NOTES"}))
	if out := shown(t, s, false, "Text of run.sh", "SCRIPT", "not shown: 1;"); strings.Contains(out, "NOTES") {
		t.Errorf("got %s", out)
	}
}
