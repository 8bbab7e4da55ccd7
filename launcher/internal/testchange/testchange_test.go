package testchange

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workspace/diff"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// change returns a changed file. An empty version does not exist.
func change(rel, old, now string) diff.File {
	side := func(text string) diff.Side {
		if text == "" {
			return diff.Side{}
		}
		return diff.Side{Mode: diff.ModeFile, Content: []byte(text)}
	}
	return diff.File{Path: rel, Old: side(old), New: side(now)}
}

func describe(files ...diff.File) string {
	return strings.Join(Compare(files, func(name string) string { return strings.ReplaceAll(name, "SECRET", "*") }).Lines(maxFiles), "\n")
}

func TestWhichFilesAreTests(t *testing.T) {
	for want, rels := range map[bool]string{
		true:  "a_test.go test_a.py tests.py a_test.py a.test.ts a.spec.js __tests__/a.js src/Test/a.c LoginTest.java a_spec.rb t/a.t a.bats test.sh a/testdata/in App.Tests/A.cs",
		false: "test.go testing.go latest.py contest.c api-spec.md test.json src/a.rs attestation/a.js testimony.js .test",
	} {
		for rel := range strings.FieldsSeq(rels) {
			if IsTest(rel) != want {
				t.Errorf("%s: want %v", rel, want)
			}
		}
	}
}

func TestWhatBecameOfEachTest(t *testing.T) {
	const rust = "fn a() {}\n#[cfg(test)]\nmod tests {\n#[test]\nfn one() {}\nfn helper() {}\n}\n"
	for _, c := range []struct{ rel, old, now, want string }{
		{"a.go", "func TestA(", "x", ""},
		{"a_test.go", "", "func TestA(", ""},
		{"a_test.go", "func TestA(\n1", "func TestA(\n2\nfunc TestB(", "changed"},
		{"a_test.go", "func TestA(\nfunc TestB(", "", "deleted; removed TestA, TestB"},
		{"a_test.go", "func TestA(\nfunc TestB(\nfunc TestC(", "// func TestA(\n/*\nfunc TestB(\n*/\nfunc TestC(\nt.Skip()", "changed; removed TestA, TestB; skipped TestC"},
		{"a_test.go", "//go:build linux\n", "//go:build never\n", "changed; skipped by //go:build never"},
		{"test_a.py", "def test_a():\ndef test_b():", "\ufeffdef test_a():\r\n@pytest.mark.skip\r\ndef test_b():", "changed; skipped test_b"},
		{"test_a.py", "@skip\ndef test_a():", "@skip\ndef test_a():\n pass", "changed"},
		{"test_a.py", "def test_a():", "def test_a():\n@skip\ndef test_new():", "changed"},
		{"test_a.py", "@parametrize('x', [\n1])\ndef test_a(x):", "@parametrize('x', [\nparam(1, marks=pytest.mark.xfail)])\ndef test_a(x):", "changed; skipped test_a"},
		{"test_a.py", "pytestmark = [\n]", "pytestmark = [\npytest.mark.skip,\n]", "changed; skipped by pytest.mark.skip,"},
		{"a.test.js", "test('a', f)\ntest('b', f)", "test.only('a', f)\ntest('b', f)", "changed; skipped by test.only('a', f)"},
		{"a.test.js", "test.serial('a', f)", "test.serial.skip('a', f)", "changed; skipped a"},
		{"a.test.js", "it('a', f)\ntest(\"b SECRET\", f)", "it.skip('a', f)", "changed; removed b *; skipped a"},
		{"src/a.rs", rust, strings.Replace(rust, "fn a", "fn b", 1), ""},
		{"src/a.rs", rust, strings.Replace(rust, "fn helper", "fn other", 1), "changed"},
		{"src/a.rs", rust, strings.Replace(rust, "#[test]\n", "", 1), "changed; removed one"},
		{"src/a.rs", rust, strings.Replace(rust, "#[test]\n", "#[test]\n#[ignore]\n", 1), "changed; skipped one"},
		{"src/a.rs", "#[cfg(test)]\nuse x;\n" + rust, "#[cfg(test)]\nuse x;\n" + strings.Replace(rust, "fn a", "fn b", 1), ""},
		{"src/a.rs", "fn a() {}", "", ""},
		{"ATest.java", "@Test\nvoid a() {}", "@Test\n@Disabled\nvoid a() {}", "changed; skipped a"},
		{"a_spec.rb", "it 'a' do", "xit 'a' do", "changed; skipped a"},
		{"a_test.cc", "TEST(S, A) {", "TEST(S, DISABLED_A) {", "changed; skipped A"},
	} {
		want := c.want
		if want != "" {
			want = c.rel + " (" + want + ")"
		}
		if got := describe(change(c.rel, c.old, c.now)); got != want {
			t.Errorf("%q: got %q, want %q", c.now, got, want)
		}
	}
	unknown := change("test_a.py", "def test_a():", "x")
	unknown.New = diff.Side{Mode: diff.ModeFile, Omitted: diff.TooLarge}
	if got := describe(unknown); got != "test_a.py (changed)" {
		t.Errorf("got %q", got)
	}
}

func TestARenamedFileIsFollowed(t *testing.T) {
	const old = "import a\ndef test_a():\ndef test_b():\ndef test_c():"
	for _, c := range []struct{ rel, now, want string }{
		{"a.bak", old, "renamed to a.bak"},
		{"a.bak", old + " 1", "deleted; removed test_a, test_b, test_c"},
		{"tests/test_a.py", strings.Replace(old, "import a", "import b", 1), "renamed to tests/test_a.py"},
		{"tests/test_a.py", "def test_a():\n@skip\ndef test_b():", "renamed to tests/test_a.py; removed test_c; skipped test_b"},
		{"tests/test_a.py", "def test_a():", "deleted; removed test_a, test_b, test_c"},
	} {
		if got := describe(change("test_a.py", old, ""), change(c.rel, "", c.now)); got != "test_a.py ("+c.want+")" {
			t.Errorf("%q: got %q, want %q", c.now, got, c.want)
		}
	}
}

func TestTheResultIsBoundedAndLossesComeFirst(t *testing.T) {
	var files []diff.File
	var tests strings.Builder
	for i := range 100 {
		files = append(files, change(fmt.Sprintf("tests/%d", i), "a", "b"))
		fmt.Fprintf(&tests, "def test_%d%s():\n", i, strings.Repeat("x", 500))
	}
	got := Compare(append(files, change("test_z.py", tests.String(), "")), strings.Clone)
	if first := got.Files[0]; len(got.Files) != maxFiles || got.More != 51 || len(first.Removed) != maxTests || len(first.Removed[0]) > maxName {
		t.Errorf("got %d files and %d more, the first being %v", len(got.Files), got.More, first)
	}
	if lines := got.Lines(2); len(lines) != 3 || lines[2] != "and 99 more" {
		t.Errorf("got %q", lines)
	}
}

func TestTestsAreRunAgainIfSkippedOrIfRemovingThemIsAllTheWork(t *testing.T) {
	deleted, code := change("test_a.py", "def test_a():", ""), change("a.py", "1", "2")
	for want, files := range map[string][]diff.File{
		"test_a.py":       {deleted, change("README.md", "a", "b"), change("Makefile", "a", "b")},
		"a.bak test_a.py": {deleted, change("a.bak", "", "def test_a():")},
		"src/a.rs":        {change("src/a.rs", "fn a() {}\n#[test]\nfn b() {}", "fn a() {}\n")},
		"main_test.go":    {change("main_test.go", "", "package a\nfunc TestMain(m *testing.M) {}")},
		"test_b.py":       {deleted, code, change("test_b.py", "def test_b():", "@skip\ndef test_b():")},
		"test_c.py":       {code, change("test_c.py", "def test_c():", ""), change("test_d.py", "", "@skip\ndef test_c():")},
		"  ":              {change("main_test.go", "", "package a\nfunc TestMain(m *testing.M) { env.Main(m) }")},
		"":                {deleted, code},
		" ":               {change("test_a.py", "def test_a(): 1", "def test_a(): 2")},
	} {
		got := Dropped(files, func(rel string) bool { return rel == "Makefile" })
		if !slices.Equal(slices.Sorted(maps.Keys(got)), strings.Fields(want)) {
			t.Errorf("got %v, want %q", got, want)
		}
	}
}

func TestASkippedTestInRustIsRunOnTheWorksCode(t *testing.T) {
	f := change("src/a.rs", "fn old() {}\n#[test]\nfn b() {}", "fn new() {}\n#[test]\n#[ignore]\nfn b() {}")
	if got := Dropped([]diff.File{f}, IsTest)[f.Path]; string(got.Content) != "fn new() {}\n#[test]\nfn b() {}" {
		t.Errorf("got %q", got.Content)
	}
}

// A file that keeps its text and only gains some loses no test.
func FuzzCompare(f *testing.F) {
	f.Add(uint8(0), "func TestA(\nt.Skip()", "/*")
	f.Add(uint8(3), "#[test]\nfn a() {}", "#[ignore]")
	f.Fuzz(func(t *testing.T, which uint8, old, more string) {
		l := languages()[int(which)%len(languages())]
		for _, c := range Compare([]diff.File{change("tests/a"+l.extensions[0], old, old+"\n"+more)}, strings.Clone).Files {
			if len(c.Removed) > 0 {
				t.Errorf("got %v", c)
			}
		}
	})
}
